"""Getting a model to workers that share no file system with its owner: one tuned .weft file, in an actor."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from weft._arrays import Port
from weft.engine import Engine
from weft.errors import ArgumentError, GraphError, OutOfMemoryError
from weft.graph import load
from weft.options import EngineOptions
from weft.serve.batching import Arrays, has_batch, padded_sizes

# With no samples, each open dimension but the batch is tried at these sizes.
# Tuning serves sizes within 4 times of each.
GUESSED_SIZES = (16, 128)


class Store:
    """Outlives the program that deployed the model, so that a replica can be replaced at any time."""

    def __init__(self) -> None:
        self._contents = (b"", False)

    def keep(self, model: bytes, is_tuned: bool) -> None:
        self._contents = (model, is_tuned)

    def fetch(self) -> tuple[bytes, bool]:
        return self._contents


def saved(save: Callable[[Path], None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder, "model.weft"))
        return Path(folder, "model.weft").read_bytes()


def _guess(engine: Engine, size: int) -> Arrays:
    rows = 1 if has_batch(engine.inputs, engine.outputs) else size

    def shape(port: Port) -> list[int]:
        return [
            dim if isinstance(dim, int) else size if axis else rows
            for axis, dim in enumerate(port.shape or ())
        ]

    return {port.name: np.ones(shape(port), port.dtype) for port in engine.inputs}


def _with_each_batch(sample: Arrays, max_batch_size: int) -> Iterator[Arrays]:
    if not max_batch_size:
        yield sample
        return
    for rows in padded_sizes(max_batch_size):
        yield {name: np.repeat(np.asarray(x)[:1], rows, axis=0) for name, x in sample.items()}


def tune(model: bytes, samples: Sequence[Arrays], max_batch_size: int, options: EngineOptions) -> bytes:
    """The model with the tuning of this machine's GPU. It need not take a size that is only a guess."""
    engine = Engine(load(model), **options)
    for sample in samples or [_guess(engine, size) for size in GUESSED_SIZES]:
        with contextlib.suppress(*(() if samples else (ArgumentError, GraphError, OutOfMemoryError))):
            for feeds in _with_each_batch(sample, max_batch_size):
                engine.session().add_bucket(feeds)
    return saved(engine.save)
