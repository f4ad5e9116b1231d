"""The compiled part of the package."""

from typing import final

@final
class Tensor:
    """A weft_tensor_t, which keeps its memory alive. One that `submit` made is a buffer."""

    @property
    def address(self) -> int:
        """Of the weft_tensor_t."""
    @property
    def dtype(self) -> int: ...
    @property
    def gpu(self) -> int:
        """Which GPU has the memory, or -1."""

def view(value: object, /) -> Tensor | None:
    """None unless it is a dense, row-major buffer of a type that weft has."""

def view_bytes(type: bytes, data: object, /) -> Tensor:
    """`type` is a weft_type_t."""

def view_capsule(capsule: object, /) -> Tensor | int:
    """A DLPack capsule's tensor, or the status of a failure."""

def submit(
    session: int, feeds: dict[str, Tensor], outputs: list[Tensor | None], stream: int, action: int, /
) -> int:
    """Prepares (0), launches (1) or runs (2), and gives the status. A run fills in the outputs."""
