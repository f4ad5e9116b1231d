"""Runs a model on the CPU through libweft.so. The structures mirror include/weft/."""

import math
from ctypes import (
    CDLL,
    Structure,
    byref,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
    string_at,
)
from pathlib import Path

import numpy as np

from command import Array, WeftError

DEVICE_CPU = 2
F32, I64 = 3, 8
DTYPES = {np.dtype(np.float32): F32, np.dtype(np.int64): I64}
FIRST_OUTPUT = c_size_t(0)


class Tensor(Structure):
    _fields_ = (("dtype", c_int32), ("rank", c_int32), ("dims", c_int64 * 8), ("data", c_void_p))


class EngineOptions(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("device", c_uint32),
        ("device_index", c_uint32),
        ("precision", c_uint32),
        ("kernels", c_uint32),
        ("max_lanes", c_uint32),
        ("unoptimized", c_uint32),
        ("shuffle_seed", c_uint32),
        ("plan_cache_bytes", c_uint64),
        ("cache_directory", c_char_p),
        ("tune_every_shape", c_uint64),
        ("buckets_only", c_uint64),
        ("threads", c_uint64),
    )


class CacheOptions(Structure):
    _fields_ = (("struct_size", c_uint32), ("dtype", c_int32), ("capacity", c_int64), ("batch", c_int64))


class Session:
    """Lasts as long as the process. It keeps nothing on disk between runs, as the peers keep nothing."""

    def __init__(self, library: Path, model: Path, threads: int, capacity: int = 0, batch: int = 1) -> None:
        """With a capacity, the model is a decoder, whose cache is tied."""
        weft = self._weft = CDLL(str(library))
        weft.weft_last_error.restype = weft.weft_version.restype = c_char_p
        self.version: str = weft.weft_version().decode()
        options = EngineOptions(sizeof(EngineOptions), DEVICE_CPU, cache_directory=b"off", threads=threads)
        graph, engine, self._session = c_void_p(), c_void_p(), c_void_p()
        self._check(weft.weft_graph_load(bytes(model), None, byref(graph)))
        if capacity:
            loaded, graph = graph, c_void_p()
            cache = CacheOptions(sizeof(CacheOptions), capacity=capacity, batch=batch)
            self._check(weft.weft_graph_tie_kv_cache(loaded, byref(cache), byref(graph)))
            weft.weft_graph_destroy(loaded)
        self._check(weft.weft_engine_create(graph, byref(options), byref(engine)))
        weft.weft_graph_destroy(graph)
        self._check(weft.weft_session_create(engine, byref(self._session)))
        self._tensor = Tensor()

    def run(self, inputs: dict[str, Array]) -> Array:
        """Copies the inputs in, and gives a copy of the first output, which must be float32."""
        weft, session, tensor = self._weft, self._session, self._tensor
        for name, array in inputs.items():
            dense = np.ascontiguousarray(array)
            tensor.dtype, tensor.rank, tensor.data = DTYPES[dense.dtype], dense.ndim, dense.ctypes.data
            tensor.dims[: dense.ndim] = dense.shape
            self._check(weft.weft_session_set_input(session, name.encode(), byref(tensor)))
        self._check(weft.weft_session_run(session))
        self._check(weft.weft_session_output(session, FIRST_OUTPUT, byref(tensor)))
        if tensor.dtype != F32:
            raise WeftError("the first output is not float32")
        shape = tensor.dims[: tensor.rank]
        return np.ndarray(shape, np.float32, string_at(tensor.data, 4 * math.prod(shape)))

    def empty_cache(self) -> None:
        self._check(self._weft.weft_session_reset_state(self._session, b"kv_cache.length"))

    def _check(self, status: int) -> None:
        if status != 0:
            raise WeftError(self._weft.weft_last_error().decode())
