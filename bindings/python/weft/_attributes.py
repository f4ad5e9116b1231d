"""Python's values as a node's attributes."""

import ctypes as c
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from weft import _structures as s
from weft._arrays import dtype_code
from weft._library import encode
from weft.errors import ArgumentError

AttributeValue = bool | int | float | str | np.dtype[Any] | Sequence[int] | Sequence[float] | Sequence[str]

INT, FLOAT, BOOL, STRING, INTS, FLOATS, STRINGS = range(1, 8)


def _to_list(name: str, values: Sequence[Any]) -> tuple[int, Any]:
    if all(isinstance(value, numbers.Integral) for value in values):
        return INTS, (c.c_int64 * len(values))(*values)
    if all(isinstance(value, numbers.Real) for value in values):
        return FLOATS, (c.c_double * len(values))(*values)
    if all(isinstance(value, str) for value in values):
        return STRINGS, (c.c_char_p * len(values))(*map(encode, values))
    raise ArgumentError(f'attribute "{name}" must hold only numbers or only strings')


def to_attributes(attributes: Mapping[str, AttributeValue]) -> tuple[c.Array[s.Attribute], object]:
    """The second keeps the memory of the first."""
    array, memory = (s.Attribute * len(attributes))(), []
    for attribute, (name, value) in zip(array, attributes.items(), strict=True):
        attribute.name, union = encode(name), getattr(attribute, "as")
        if isinstance(value, bool):
            attribute.kind, union.boolean = BOOL, value
        elif isinstance(value, numbers.Integral | np.dtype):
            attribute.kind, union.integer = INT, dtype_code(value) if isinstance(value, np.dtype) else value
        elif isinstance(value, int | float | np.floating):
            attribute.kind, union.real = FLOAT, value
        else:
            attribute.kind, items = (
                (STRING, c.create_string_buffer(encode(value)))
                if isinstance(value, str)
                else _to_list(name, value)
            )
            attribute.count, union.address = 0 if isinstance(value, str) else len(value), c.addressof(items)
            memory.append(items)
    return array, memory
