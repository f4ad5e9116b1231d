"""An engine: a graph compiled for a device."""

import ctypes as c
from collections.abc import Mapping
from typing import Any, Unpack

from weft._arrays import to_weights
from weft._library import Path, create, decode, destroy_with, encode_path, lib
from weft.graph import Model, as_graph
from weft.options import DEVICES, EngineOptions, to_structure
from weft.session import Session


class Engine:
    """The weights on the device, the tuning results and the plans. Threads share it, with a session each.

    Attributes:
        inputs, outputs: The model's ports.
        device: cuda, cpu or reference.
        device_name: Such as "NVIDIA H100 80GB HBM3".
    """

    def __init__(self, model: Model, **options: Unpack[EngineOptions]) -> None:
        structure = to_structure(options)
        graph = as_graph(model)
        self._handle = create(lib.engine_create, graph._handle, c.byref(structure))
        destroy_with(self, lib.engine_destroy, self._handle)
        self.inputs, self.outputs = graph.inputs, graph.outputs
        info = lib.engine_device(self._handle).contents
        self.device: str = DEVICES[info.device]
        self.device_name = decode(info.name)

    def __reduce__(self) -> Any:
        raise TypeError("an Engine cannot be copied or pickled: save it, and load the file")

    def __repr__(self) -> str:
        return f"<weft.Engine on {self.device_name}>"

    @property
    def has_state(self) -> bool:
        return bool(lib.graph_state_count(lib.engine_graph(self._handle)))

    def session(self) -> Session:
        handle = create(lib.session_create, self._handle)
        return Session(handle, lambda: lib.session_destroy(handle))

    def replace_weights(self, weights: Mapping[str, object] | Path) -> None:
        """Takes arrays by name, or a safetensors file. Each run sees all the old weights or all the new."""
        if isinstance(weights, Mapping):
            array, _memory = to_weights(weights)
            lib.engine_replace_weights(self._handle, array, len(array), None)
        else:
            lib.engine_load_weights(self._handle, encode_path(weights), None)

    def save(self, path: Path) -> None:
        """Writes a .weft file, with the tuning results of the shapes that have run so far."""
        lib.engine_save(self._handle, encode_path(path))
