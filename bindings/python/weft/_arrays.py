"""Between Python's arrays and weft's tensors."""

import ctypes as c
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from weft import _native
from weft import _structures as s
from weft._library import decode, encode, failure, lib
from weft.errors import ArgumentError

Array = NDArray[Any]
Shape = tuple[int | str | None, ...]

# By weft_dtype_t. The names are NumPy's, or else those of ml_dtypes.
DTYPES = (
    None, "float16", "bfloat16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16",
    "uint32", "uint64", "bool", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
    "float8_e8m0fnu", "float4_e2m1fn", "int4", "uint4", "int2", "uint2",
)  # fmt: skip
NOT_IN_NUMPY = frozenset([DTYPES.index("bfloat16"), *range(DTYPES.index("bool") + 1, len(DTYPES))])
PACKED_BITS = {"float4_e2m1fn": 4, "int4": 4, "uint4": 4, "int2": 2, "uint2": 2}

DLPACK_HOST, DLPACK_GPU = (1, 3), (2, 13)  # Pageable and pinned; on a GPU and managed.
LEGACY_STREAM = 1


@dataclass(frozen=True)
class Port:
    """An input or an output. What is not known before a run is None, and a symbolic dimension is its name."""

    name: str
    dtype: str | None
    shape: Shape | None


def read_port(name: str, port: s.PortType) -> Port:
    dims = zip(port.type.dims, port.symbols[: port.type.rank], strict=False)
    shape = tuple(size if size >= 0 else decode(symbol) or None for size, symbol in dims)
    return Port(name, DTYPES[port.type.dtype], shape if port.type.rank >= 0 else None)


def dtype_code(dtype: DTypeLike) -> int:
    name = dtype if isinstance(dtype, str) and dtype in DTYPES else np.dtype(dtype).name
    if name not in DTYPES:
        raise ArgumentError(f"weft has no element type {name}")
    return DTYPES.index(name)


def make_type(dtype: DTypeLike, dims: Sequence[int]) -> s.Type:
    if len(dims) > s.MAX_RANK:
        raise ArgumentError(f"it has {len(dims)} dimensions, and the most is {s.MAX_RANK}")
    return s.Type(dtype_code(dtype), len(dims), tuple(dims))


def _numpy_dtype(name: str) -> np.dtype[Any]:
    if DTYPES.index(name) not in NOT_IN_NUMPY:
        return np.dtype(name)
    import ml_dtypes  # Only a model with such a type needs it.

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def _from_bytes(kind: s.Type, data: Array) -> Array:
    name, shape = str(DTYPES[kind.dtype]), kind.dims[: kind.rank]
    if bits := PACKED_BITS.get(name):
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        data = (data[:, None] >> shifts & (1 << bits) - 1).ravel()[: math.prod(shape)]
    return data.view(_numpy_dtype(name)).reshape(shape)


def _to_bytes(array: Array) -> Array:
    data = array.reshape(-1).view(np.uint8)
    if not (bits := PACKED_BITS.get(array.dtype.name)):
        return data
    groups = np.pad(data & (1 << bits) - 1, (0, -data.size % (8 // bits))).reshape(-1, 8 // bits)
    return np.asarray(np.bitwise_or.reduce(groups << np.arange(0, 8, bits, dtype=np.uint8), axis=1))


def to_array(tensor: Any) -> Array:
    """Of a tensor that a run made. The array shares its memory."""
    array = np.asarray(tensor)
    return _from_bytes(structure(tensor).type, array) if tensor.dtype in NOT_IN_NUMPY else array


def copy_out(tensor: s.Tensor) -> Array:
    data = np.empty(lib.type_bytes(c.byref(tensor.type)), np.uint8)
    c.memmove(data.ctypes.data, tensor.data, data.size)
    return _from_bytes(tensor.type, data)


def structure(tensor: _native.Tensor) -> s.Tensor:
    """It lasts only as long as `tensor` does."""
    return s.Tensor.from_address(tensor.address)


def _from_dlpack(value: Any, stream: int) -> _native.Tensor:
    device, _ = value.__dlpack_device__()
    if device not in DLPACK_HOST + DLPACK_GPU:
        raise ArgumentError(f"DLPack device type {int(device)} is neither the CPU nor CUDA")
    tensor = _native.view_capsule(
        value.__dlpack__(stream=stream) if device in DLPACK_GPU else value.__dlpack__()
    )
    if isinstance(tensor, int):
        raise failure(tensor)
    return tensor


def _is_torchs(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _from_torch(value: Any, stream: int, may_copy: bool) -> _native.Tensor:
    """PyTorch exports only what is outside its autograd, and on its current GPU."""
    cuda = sys.modules["torch"].cuda
    with cuda.device_of(value):
        if may_copy and not value.is_contiguous():
            value = value.detach().contiguous()
            if value.is_cuda:  # Or PyTorch could reuse the copy's memory while a launch still reads it.
                value.record_stream(
                    cuda.default_stream() if stream == LEGACY_STREAM else cuda.ExternalStream(stream)
                )
        return _from_dlpack(value.detach() if may_copy else value, stream)


def _from_list(value: object, dtype: str | None) -> Array:
    """Python's numbers have no width, so they take the one that is wanted. But a fraction is no integer."""
    array = np.asarray(value)
    if dtype is None:
        return array
    wanted = _numpy_dtype(dtype)
    kinds = "b" if dtype == "bool" else "biu" if "int" in dtype else "biuf"
    return np.asarray(value, wanted) if array.dtype.kind in kinds or not array.size else array


def _convert(value: Any, dtype: str | None, stream: int) -> _native.Tensor:
    if _is_torchs(value):
        return _from_torch(value, stream, may_copy=True)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        if value.__dlpack_device__()[0] not in DLPACK_HOST:
            return _from_dlpack(value, stream)
        value = np.from_dlpack(value)
    array = np.asarray(value) if isinstance(value, np.ndarray | np.generic) else _from_list(value, dtype)
    array = np.asarray(array, array.dtype.newbyteorder("=") if not array.dtype.isnative else None, order="C")
    return _native.view_bytes(bytes(make_type(array.dtype, array.shape)), _to_bytes(array))


def to_tensor(
    subject: str, value: object, dtype: str | None = None, stream: int = LEGACY_STREAM
) -> _native.Tensor:
    """Copies only what is not dense and row-major. A tensor on a GPU is made ready on `stream`."""
    try:
        return _native.view(value) or _convert(value, dtype, stream)
    except (ValueError, TypeError, OverflowError, BufferError, RuntimeError) as error:
        raise ArgumentError(f"{subject}: {error}") from None


def to_host_tensor(subject: str, value: object, dtype: str | None = None) -> _native.Tensor:
    tensor = to_tensor(subject, value, dtype)
    if tensor.gpu >= 0:
        raise ArgumentError(f"{subject}: it must be in host memory, and is on GPU {tensor.gpu}")
    return tensor


def to_destination(subject: str, value: Any, stream: int) -> _native.Tensor:
    """Memory to write to, of which a copy would be no use."""
    try:
        if _is_torchs(value):
            return _from_torch(value, stream, may_copy=False)
        if not isinstance(value, np.ndarray):
            return _from_dlpack(value, stream)
        if not (value.flags.c_contiguous and value.flags.writeable and value.dtype.isnative):
            raise ArgumentError("it must be writable, dense and row-major, in this machine's byte order")
        if value.dtype.name in PACKED_BITS:
            raise ArgumentError("weft packs this type, and NumPy does not")
        return _convert(value, None, stream)
    except (ValueError, AttributeError, BufferError, RuntimeError) as error:
        raise ArgumentError(f"{subject}: {error}") from None


def to_weights(weights: Mapping[str, object]) -> tuple[c.Array[s.Weight], object]:
    """The second keeps the memory of the first."""
    tensors = {encode(name): to_host_tensor(f'weight "{name}"', value) for name, value in weights.items()}
    return (s.Weight * len(tensors))(*(s.Weight(name, structure(x)) for name, x in tensors.items())), tensors
