"""A value in a graph that is being built. Its operators and methods add nodes."""

import ctypes as c
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeAlias, Union

from numpy.typing import ArrayLike, DTypeLike

from weft._arrays import DTYPES, Shape, dtype_code
from weft._library import choose, decode, encode, lib, natural
from weft.errors import ArgumentError

if TYPE_CHECKING:
    from weft.graph import Graph

Operand: TypeAlias = Union["Value", ArrayLike]
"""An array, a list or a number becomes a literal."""

HINTS = ("must_preserve", "in_place", "no_grad", "recompute")
NODE_PRECISIONS = {"model": 0, "fp16": 2, "bf16": 3, "fp32": 4}
LARGEST = (1 << 63) - 1


def _integers(values: Sequence[int]) -> tuple[Any, int]:
    return (c.c_int64 * len(values))(*values), len(values)


class Value:
    __array_ufunc__ = None  # So that `array + value` comes here.

    def __init__(self, graph: "Graph", id: int) -> None:
        self.graph, self.id = graph, id

    def __repr__(self) -> str:
        return f"<weft.Value {self.dtype} {self.shape}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Value has no contents until the graph runs")

    @property
    def dtype(self) -> str | None:
        """None if it is not known until the dimensions are bound, as the shape may be too."""
        return DTYPES[int(lib.value_type(self.graph._handle, self.id).dtype)]

    @property
    def shape(self) -> Shape | None:
        handle = self.graph._handle
        kind = lib.value_type(handle, self.id)
        dims = (dim if dim >= 0 else decode(lib.graph_symbol_name(handle, dim)) or None for dim in kind.dims)
        return tuple(dims)[: kind.rank] if kind.rank >= 0 else None

    def hint(
        self,
        *hints: str,
        name: str | None = None,
        stream: int | None = None,
        cost: float | None = None,
        precision: str | None = None,
    ) -> Self:
        """Marks the node that computes this value.

        Args:
            hints: Any of must_preserve, in_place, no_grad and recompute.
            stream: Nodes of one stream share a lane, and different streams get different lanes.
            cost: What the planner takes it to cost, in nanoseconds.
            precision: fp32, fp16 or bf16, in place of the engine's.
        """
        call, node = self.graph._call, lib.value_producer(self.graph._handle, self.id)
        if not node:
            raise ArgumentError("no node computes this value, so it takes no hint")
        for hint in hints:
            call(lib.node_set_hint, node, 1 << choose("a hint", hint, HINTS), True)
        if name is not None:
            call(lib.node_set_name, node, encode(name))
        if stream is not None:
            call(lib.node_set_stream, node, natural("stream", stream, 31))
        if cost is not None:
            call(lib.node_set_cost, node, cost)
        if precision is not None:
            choose("precision", precision, list(NODE_PRECISIONS))
            call(lib.node_set_precision, node, NODE_PRECISIONS[precision])
        return self

    def update(self, next: "Value") -> None:
        """Makes `next` this state's contents after each run."""
        self.graph._call(lib.update_state, self.id, self.graph._id(next))

    # Element-wise

    def _like(self, operand: Operand | None) -> int:
        """A number or a list takes this value's type."""
        return self.graph._id(operand, self.dtype)

    def _binary(self, op: str, other: Operand, is_reversed: bool = False) -> "Value":
        operands = (self, Value(self.graph, self._like(other)))
        return self.graph.op(op, *(reversed(operands) if is_reversed else operands))

    def __add__(self, other: Operand) -> "Value":
        return self._binary("add", other)

    def __radd__(self, other: Operand) -> "Value":
        return self._binary("add", other, True)

    def __sub__(self, other: Operand) -> "Value":
        return self._binary("sub", other)

    def __rsub__(self, other: Operand) -> "Value":
        return self._binary("sub", other, True)

    def __mul__(self, other: Operand) -> "Value":
        return self._binary("mul", other)

    def __rmul__(self, other: Operand) -> "Value":
        return self._binary("mul", other, True)

    def __truediv__(self, other: Operand) -> "Value":
        return self._binary("div", other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self._binary("div", other, True)

    def __pow__(self, other: Operand) -> "Value":
        return self._binary("pow", other)

    def __matmul__(self, other: Operand) -> "Value":
        return self._binary("matmul", other)

    def __rmatmul__(self, other: Operand) -> "Value":
        return self._binary("matmul", other, True)

    def __lt__(self, other: Operand) -> "Value":
        return self._binary("less", other)

    def __gt__(self, other: Operand) -> "Value":
        return self._binary("greater", other)

    def __le__(self, other: Operand) -> "Value":
        return self._binary("less_equal", other)

    def __ge__(self, other: Operand) -> "Value":
        return self._binary("greater_equal", other)

    def __neg__(self) -> "Value":
        return self.graph.op("neg", self)

    def __abs__(self) -> "Value":
        return self.graph.op("abs", self)

    def relu(self) -> "Value":
        return self.graph.op("relu", self)

    def gelu(self) -> "Value":
        return self.graph.op("gelu", self)

    def sigmoid(self) -> "Value":
        return self.graph.op("sigmoid", self)

    def tanh(self) -> "Value":
        return self.graph.op("tanh", self)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.graph._add(lib.cast, self.id, dtype_code(dtype))

    # Layers, as in weft/ops.h

    def linear(self, weight: Operand, bias: Operand | None = None) -> "Value":
        """With weight[out, in]."""
        return self.graph._add(lib.linear, self.id, self._like(weight), self._like(bias))

    def conv2d(
        self,
        weight: Operand,
        bias: Operand | None = None,
        *,
        stride: int = 1,
        padding: int = 0,
        groups: int = 1,
    ) -> "Value":
        return self.graph._add(
            lib.conv2d, self.id, self._like(weight), self._like(bias), stride, padding, groups
        )

    def max_pool2d(self, window: int, *, stride: int | None = None, padding: int = 0) -> "Value":
        return self.graph._add(lib.max_pool2d, self.id, window, window if stride is None else stride, padding)

    def softmax(self, axis: int = -1) -> "Value":
        return self.graph._add(lib.softmax, self.id, axis)

    def layer_norm(
        self, scale: Operand | None = None, bias: Operand | None = None, epsilon: float = 1e-5
    ) -> "Value":
        return self.graph._add(lib.layer_norm, self.id, self._like(scale), self._like(bias), epsilon)

    def attention(
        self, key: "Value", value: "Value", mask: Operand | None = None, *, heads: int, causal: bool = False
    ) -> "Value":
        """For this query[B, S, heads * D], and a key and value [B, T, heads * D]."""
        ids = (self.graph._id(operand) for operand in (self, key, value, mask))
        return self.graph._add(lib.multi_head_attention, *ids, heads, causal)

    def sum(self, axis: int, *, keepdims: bool = False) -> "Value":
        return self.graph._add(lib.sum, self.id, axis, keepdims)

    def mean(self, axis: int, *, keepdims: bool = False) -> "Value":
        return self.graph._add(lib.mean, self.id, axis, keepdims)

    # Moving elements

    def reshape(self, *dims: int) -> "Value":
        """0 keeps the size at that position, and -1 takes what is left."""
        return self.graph._add(lib.reshape, self.id, *_integers(dims))

    def transpose(self, *order: int) -> "Value":
        return self.graph._add(lib.transpose, self.id, *_integers(order))

    def slice(self, axis: int, start: int = 0, end: int = LARGEST) -> "Value":
        return self.graph._add(lib.slice, self.id, axis, start, end)

    def take(self, indices: Operand, axis: int = 0) -> "Value":
        return self.graph._add(lib.gather, self.id, self.graph._id(indices, "int64"), axis)


def concat(values: Sequence[Value], axis: int = 0) -> Value:
    if not values:
        raise ArgumentError("there is nothing to concatenate")
    graph = values[0].graph
    return graph._add(lib.concat, (c.c_uint32 * len(values))(*map(graph._id, values)), len(values), axis)
