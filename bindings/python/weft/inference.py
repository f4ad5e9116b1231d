"""ONNX Runtime's interface, so that a script switches with `import weft as ort`."""

import enum
import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from weft._arrays import Array, Port
from weft._library import decode, lib
from weft.engine import Engine
from weft.errors import ArgumentError, NoDeviceError
from weft.graph import Graph, Model, as_graph
from weft.options import EngineOptions
from weft.session import Feeds, Session

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
GPU_PROVIDERS = (CUDA, "TensorrtExecutionProvider", "NvTensorRTRTXExecutionProvider")

# ONNX's names, where they are not NumPy's less any "_".
ONNX_DTYPES = {None: "undefined", "float32": "float", "float64": "double"} | {
    "float8_e8m0fnu": "float8e8m0",
    "float4_e2m1fn": "float4e2m1",
}

# What the loader adds to a model's own metadata.
OWN_KEYS = ("loose-symbols", "default_dim.")

Provider = str | tuple[str, Mapping[str, Any]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class RunOptions:
    """None of ONNX Runtime's has a meaning here."""


class SessionOptions:
    """`intra_op_num_threads` and ORT_DISABLE_ALL act. Others may be set, and change nothing."""

    intra_op_num_threads = 0
    inter_op_num_threads = 0
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL

    def add_session_config_entry(self, key: str, value: str) -> None:
        """These tune ONNX Runtime's own workings, so they are dropped."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@functools.cache
def get_device() -> str:
    """Gives "GPU" if one is usable, and else "CPU"."""
    graph = Graph()
    graph.output("y", -graph.input("x", [1]))
    try:
        Engine(graph, device="cuda", cache="off")
    except NoDeviceError:
        return "CPU"
    return "GPU"


def get_available_providers() -> list[str]:
    return [CUDA, CPU] if get_device() == "GPU" else [CPU]


def set_default_logger_severity(severity: int) -> None:
    """From 0 for everything to 4 for nothing. It sets the level of the logger "weft"."""
    logging.getLogger("weft").setLevel(logging.DEBUG + 10 * severity)


def _choose_device(providers: Sequence[Provider], settings: Sequence[Mapping[str, Any]]) -> str:
    """The first that weft has. As in ONNX Runtime, the CPU stands in for a GPU that is missing."""
    for index, provider in enumerate(providers):
        name, options = (
            (provider, settings[index] if settings else {}) if isinstance(provider, str) else provider
        )
        if name == CPU:
            return "cpu"
        if name in GPU_PROVIDERS:
            number = int(options.get("device_id", 0))
            return f"cuda:{number}" if number and get_device() == "GPU" else "auto"
    raise ArgumentError(f"weft has none of the providers {list(providers)}; it has {CUDA} and {CPU}")


def _node_arg(port: Port) -> NodeArg:
    dtype = ONNX_DTYPES.get(port.dtype) or str(port.dtype).replace("_", "")
    return NodeArg(port.name, f"tensor({dtype})", list(port.shape or ()))


def _read_metadata(graph: Graph) -> ModelMetadata:
    info = lib.graph_model_info(graph._handle).contents
    return ModelMetadata(
        producer_name=decode(info.producer),
        graph_name=decode(info.graph_name),
        domain=decode(info.domain),
        description=decode(info.description),
        graph_description=decode(info.graph_description),
        version=info.version,
        custom_metadata_map={
            key: text for key, text in graph.metadata.items() if not key.startswith(OWN_KEYS)
        },
    )


class InferenceSession:
    """Runs a model as onnxruntime.InferenceSession does. By default it takes the GPU if there is one.

    It also takes an Engine's options, which override the others, and has that engine as `engine`.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Unpack[EngineOptions],
    ) -> None:
        if providers:
            providers = [providers] if isinstance(providers, str) else providers
            if provider_options and len(provider_options) != len(providers):
                raise ArgumentError("provider_options must have one entry for each provider")
            options.setdefault("device", _choose_device(providers, provider_options or ()))
        if sess_options:
            options.setdefault("threads", sess_options.intra_op_num_threads)
            options.setdefault("optimize", int(sess_options.graph_optimization_level) != 0)
        graph = as_graph(path_or_bytes)
        self.engine = Engine(graph, **options)
        self._metadata = _read_metadata(graph)
        self._positions = {port.name: index for index, port in enumerate(self.engine.outputs)}
        self._idle: list[Session] = []
        self._only = self.engine.session() if self.engine.has_state else None  # All must see one state.

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feeds, run_options: RunOptions | None = None
    ) -> list[Array]:
        """The named outputs, or all of them. Several threads may call it at once."""
        for name in output_names or ():
            if name not in self._positions:
                raise ArgumentError(f'there is no output "{name}"; there are {", ".join(self._positions)}')
        if self._only:
            outputs = self._only._run(input_feed)
        else:
            try:
                session = self._idle.pop()
            except IndexError:
                session = self.engine.session()
            try:
                outputs = session._run(input_feed)
            finally:
                self._idle.append(session)
        return [outputs[self._positions[name]] for name in output_names] if output_names else outputs

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self.engine.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self.engine.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return [CUDA, CPU] if self.engine.device == "cuda" else [CPU]
