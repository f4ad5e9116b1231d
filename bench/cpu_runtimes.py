"""The contenders on the CPU, behind one interface. Each loads its library only when it is opened."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import libweft
from command import Array
from cpu_models import Inputs


class Runtime(NamedTuple):
    """`run` feeds the inputs, and gives the first output in memory of its own."""

    version: str
    run: Callable[[Inputs], Array]


def open_weft(library: Path, model: Path, threads: int) -> Runtime:
    session = libweft.Session(library, model, threads)
    return Runtime(session.version, session.run)


def open_onnxruntime(model: Path, threads: int) -> Runtime:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return Runtime(onnxruntime.__version__, lambda inputs: session.run(None, inputs)[0])


def open_openvino(model: Path, threads: int) -> Runtime:
    # The package imports its converter if it can, and that reports the import over the network.
    for name in ("openvino.tools", "openvino_telemetry"):
        sys.modules[name] = None  # type: ignore[assignment]
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    settings |= {"INFERENCE_NUM_THREADS": str(threads)} if threads else {}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return Runtime(openvino.__version__, lambda inputs: request.infer(inputs, share_inputs=True)[0])


def open_runtime(contender: str, library: Path, model: Path, threads: int) -> Runtime:
    """With 0 threads, the runtime chooses how many to use."""
    if contender == "weft":
        return open_weft(library, model, threads)
    return {"onnxruntime": open_onnxruntime, "openvino": open_openvino}[contender](model, threads)
