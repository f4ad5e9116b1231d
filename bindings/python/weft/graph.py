"""Graphs: loading, building, reading and saving them."""

import ctypes as c
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, overload

from numpy.typing import ArrayLike, DTypeLike

from weft import _structures as s
from weft._arrays import (
    Array,
    Port,
    Shape,
    copy_out,
    dtype_code,
    make_type,
    read_port,
    to_host_tensor,
    to_weights,
)
from weft._attributes import AttributeValue, to_attributes
from weft._drawing import draw
from weft._library import (
    CONTEXT,
    Path,
    choose,
    create,
    decode,
    destroy_with,
    encode,
    encode_path,
    lib,
    list_names,
    natural,
    take_string,
)
from weft.errors import BY_STATUS, ArgumentError, Error
from weft.value import Operand, Value

INITIALIZERS = (
    "zeros",
    "ones",
    "normal",
    "uniform",
    "xavier_uniform",
    "xavier_normal",
    "kaiming_uniform",
    "kaiming_normal",
)


def input_ports(graph: int) -> list[Port]:
    names = list_names(lib.graph_input_name, graph)
    return [read_port(name, lib.graph_input_type(graph, index)) for index, name in enumerate(names)]


def output_ports(graph: int) -> list[Port]:
    names = list_names(lib.graph_output_name, graph)
    return [read_port(name, lib.graph_output_type(graph, index)) for index, name in enumerate(names)]


class Graph:
    """Typed values, and the nodes that compute them. One thread at a time may use it.

    A building call that fails raises, and the graph is then spoilt.
    """

    def __init__(self, _handle: int = 0) -> None:
        self._handle = _handle or create(lib.graph_create, CONTEXT)
        destroy_with(self, lib.graph_destroy, self._handle)

    def __reduce__(self) -> Any:
        raise TypeError("a Graph cannot be copied or pickled: save it, and load the file")

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(port.name for port in ports) for ports in (self.inputs, self.outputs))
        return f"<weft.Graph ({inputs}) -> ({outputs})>"

    def _repr_svg_(self) -> str | None:
        return draw(self.to_dot())

    # Reading

    @property
    def inputs(self) -> list[Port]:
        return input_ports(self._handle)

    @property
    def outputs(self) -> list[Port]:
        return output_ports(self._handle)

    @property
    def metadata(self) -> dict[str, str]:
        """A copy. Change it with `set_metadata`."""
        keys = list_names(lib.graph_metadata_key, self._handle)
        return {key: decode(lib.graph_metadata(self._handle, encode(key))) for key in keys}

    def weights(self) -> dict[str, Array]:
        """A copy of each named weight."""
        count = c.c_size_t()
        lib.graph_list_weights(self._handle, 0, None, c.byref(count))
        weights = (s.Weight * count.value)()
        lib.graph_list_weights(self._handle, len(weights), weights, c.byref(count))
        return {decode(weight.name): copy_out(weight.tensor) for weight in weights}

    def to_dot(self) -> str:
        return take_string(create(lib.graph_to_dot, self._handle))

    def save(self, path: Path) -> None:
        """Writes a .weft file, whole or not at all."""
        lib.graph_save(self._handle, encode_path(path))

    # Changing

    def set_metadata(self, key: str, value: str) -> None:
        self._call(lib.graph_set_metadata, encode(key), encode(value))

    def replace_weights(self, weights: Mapping[str, object] | Path) -> None:
        """Takes arrays by name, or a safetensors file. On failure nothing changes."""
        if isinstance(weights, Mapping):
            array, _memory = to_weights(weights)
            lib.graph_replace_weights(self._handle, array, len(array), None)
        else:
            lib.graph_load_weights(self._handle, encode_path(weights), None)

    def quantize(self, bits: Literal[4, 8] = 8, block_size: int = 0) -> "Graph":
        """A copy whose products and embedding tables have integer weights."""
        options = s.QuantizeOptions(
            bits=natural("bits", bits, 32), block_size=natural("block_size", block_size, 32)
        )
        handle = c.c_void_p()
        lib.graph_quantize(self._handle, c.byref(options), c.byref(handle), None)
        return Graph(handle.value or 0)

    def tie_kv_cache(self, capacity: int, *, batch: int = 1, dtype: DTypeLike | None = None) -> "Graph":
        """A copy of a decoder that keeps its key-value cache as state. Requests then give only new tokens."""
        options = s.KvCacheOptions(capacity=natural("capacity", capacity), batch=natural("batch", batch))
        options.dtype = 0 if dtype is None else dtype_code(dtype)
        return Graph(create(lib.graph_tie_kv_cache, self._handle, c.byref(options)))

    # Building

    def input(
        self, name: str, shape: Shape | Sequence[int | str | None], dtype: DTypeLike = "float32"
    ) -> Value:
        """A dimension is a size, the name of a symbol, or None for any size."""
        return self._add(lib.graph_input, encode(name), make_type(dtype, [self._dim(dim) for dim in shape]))

    def weight(self, name: str, array: ArrayLike) -> Value:
        """It is copied, and can later be replaced or trained."""
        tensor = to_host_tensor(f'weight "{name}"', array)
        return self._add(lib.graph_weight, encode(name), tensor.address)

    def parameter(
        self,
        name: str,
        shape: Sequence[int],
        init: str = "xavier_uniform",
        *,
        dtype: DTypeLike = "float32",
        arguments: tuple[float, float] = (0, 1),
        seed: int = 0,
    ) -> Value:
        """A weight that is drawn from the seed and its name. `arguments` are those of normal and uniform."""
        initializer = s.Initializer(choose("init", init, INITIALIZERS), *arguments)
        kind = make_type(dtype, [natural("a size", size) for size in shape])
        return self._add(lib.graph_parameter, encode(name), kind, initializer, natural("seed", seed, 64))

    def literal(self, array: ArrayLike, dtype: str | None = None) -> Value:
        """A constant that compiling may fold, such as a shape. `dtype` is for lists and numbers."""
        tensor = to_host_tensor("a literal", array, dtype)
        return self._add(lib.graph_literal, tensor.address)

    def state(self, name: str, initial: ArrayLike) -> Value:
        """A tensor that lives in each session. `Value.update` says what the next run finds there."""
        tensor = to_host_tensor(f'state "{name}"', initial)
        return self._add(lib.graph_state, encode(name), tensor.address)

    def output(self, name: str, value: Value) -> None:
        self._call(lib.graph_output, encode(name), self._id(value))

    @overload
    def op(
        self, op: str, /, *inputs: Operand | None, outputs: None = None, **attributes: AttributeValue
    ) -> Value: ...
    @overload
    def op(
        self, op: str, /, *inputs: Operand | None, outputs: int, **attributes: AttributeValue
    ) -> list[Value]: ...
    def op(
        self, op: str, /, *inputs: Operand | None, outputs: int | None = None, **attributes: AttributeValue
    ) -> Value | list[Value]:
        """Adds a node of any op. None leaves an optional input out, and `outputs=N` gives a list."""
        ids = (c.c_uint32 * len(inputs))(*(self._id(operand) for operand in inputs))
        array, _memory = to_attributes(attributes)
        results = (c.c_uint32 * (1 if outputs is None else natural("outputs", outputs, 20)))()
        spec = s.NodeSpec(
            op=encode(op),
            inputs=ids,
            input_count=len(ids),
            attributes=array,
            attribute_count=len(array),
            output_count=len(results),
        )
        self._call(lib.graph_add_node, c.byref(spec), results)
        values = [Value(self, result) for result in results]
        return values[0] if outputs is None else values

    def _dim(self, dim: int | str | None) -> int:
        if isinstance(dim, str):
            return int(self._call(lib.graph_symbol, encode(dim)))
        return -1 if dim is None else natural("a size", dim)

    def _id(self, operand: Operand | None, dtype: str | None = None) -> int:
        if operand is None:
            return 0
        value = operand if isinstance(operand, Value) else self.literal(operand, dtype)
        if value.graph is not self:
            raise ArgumentError("the value belongs to another graph")
        return value.id

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        result = function(self._handle, *arguments)
        if status := lib.graph_status(self._handle):
            raise BY_STATUS.get(status, Error)(decode(lib.graph_error(self._handle, 0)))
        return result

    def _add(self, function: Callable[..., int], *arguments: object) -> Value:
        return Value(self, self._call(function, *arguments))


def load(
    source: Path | bytes,
    *,
    keep: Sequence[str] = (),
    base_directory: Path | None = None,
    allow_device_code: bool = False,
    graph: str | None = None,
    for_training: bool = False,
    seed: int = 0,
) -> Graph:
    """Reads an ONNX, .weft or .sw file, or its bytes.

    Args:
        keep: Values that replace the outputs. What follows them is cut.
        base_directory: Where external weights lie, if not beside the file.
        allow_device_code: Lets the kernels in the file run.
        graph, for_training, seed: Which graph of a .sw file, and the seed of its parameters.
    """
    names = [encode(name) for name in ([keep] if isinstance(keep, str) else keep)]
    options = s.LoadOptions(
        context=CONTEXT,
        base_directory=encode_path(base_directory),
        keep=(c.c_char_p * len(names))(*names),
        keep_count=len(names),
        allow_device_code=allow_device_code,
        graph=None if graph is None else encode(graph),
        for_training=for_training,
        seed=natural("seed", seed, 64),
    )
    if isinstance(source, str | os.PathLike):
        return Graph(create(lib.graph_load, encode_path(source), c.byref(options)))
    data = source if isinstance(source, bytes) else bytes(memoryview(source))
    return Graph(create(lib.graph_load_memory, data, len(data), c.byref(options)))


Model = Graph | Path | bytes


def as_graph(model: Model) -> Graph:
    return model if isinstance(model, Graph) else load(model)
