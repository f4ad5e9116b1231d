"""Training, at one launch a step."""

import ctypes as c
import os
from typing import Literal, Self, TypedDict, Unpack

from weft import _structures as s
from weft._library import choose, create, encode, lib, natural
from weft.graph import Graph, Model, as_graph, load
from weft.options import EngineOptions, to_structure
from weft.session import Feeds, Session

WORDS = {
    "loss": ("cross_entropy", "mse", "output"),
    "optimizer": ("sgd", "adam", "adamw"),
    "schedule": ("constant", "cosine"),
}

# Those of WEFT_TRAINING_OPTIONS_INIT that are not 0.
DEFAULTS = {
    "learning_rate": 1e-3,
    "beta1": 0.9,
    "beta2": 0.999,
    "epsilon": 1e-8,
    "weight_decay": -1,
    "accumulation_steps": 1,
}


class TrainingOptions(TypedDict, total=False):
    """Each means what it does in PyTorch. The model's metadata may give those that are left out."""

    loss: Literal["cross_entropy", "mse", "output"]
    output: str
    optimizer: Literal["sgd", "adam", "adamw"]
    learning_rate: float
    momentum: float
    beta1: float
    beta2: float
    epsilon: float
    weight_decay: float
    max_gradient_norm: float
    accumulation_steps: int
    schedule: Literal["constant", "cosine"]
    warmup_steps: int
    total_steps: int
    min_learning_rate: float
    seed: int


def _read_options(graph: Graph, options: TrainingOptions) -> s.TrainingOptions:
    structure = s.TrainingOptions(**DEFAULTS)
    lib.training_options_read(graph._handle, c.byref(structure))
    for name, value in options.items():
        if name not in TrainingOptions.__annotations__:
            raise TypeError(f"{name!r} is no option; there are {', '.join(TrainingOptions.__annotations__)}")
        if name in WORDS:
            value = choose(name, str(value), WORDS[name])
        elif TrainingOptions.__annotations__[name] is int:
            value = natural(name, value)  # type: ignore[arg-type]
        setattr(structure, name, encode(value) if isinstance(value, str) else value)
    return structure


class Trainer:
    """Trains every float weight that the loss depends on.

    Attributes:
        session: That of the step. Its states are the parameters and the optimiser's.
    """

    def __init__(
        self, model: Model, engine: EngineOptions | None = None, **options: Unpack[TrainingOptions]
    ) -> None:
        graph = load(model, for_training=True) if isinstance(model, str | os.PathLike | bytes) else model
        training = _read_options(graph, options)
        self._open(
            create(lib.trainer_create, graph._handle, c.byref(training), c.byref(to_structure(engine or {})))
        )

    @classmethod
    def resume(cls, checkpoint: Model, engine: EngineOptions | None = None) -> Self:
        """Goes on with the checkpoint's own options, to the same bits as a run that never stopped."""
        graph, trainer = as_graph(checkpoint), cls.__new__(cls)
        trainer._open(create(lib.trainer_resume, graph._handle, c.byref(to_structure(engine or {}))))
        return trainer

    def _open(self, handle: int) -> None:
        self._handle = handle
        self._session = Session(lib.trainer_session(handle), lambda: lib.trainer_destroy(handle))

    @property
    def session(self) -> Session:
        return self._session

    @property
    def steps(self) -> int:
        """So far, with those before a checkpoint."""
        steps = c.c_uint64()
        with self._session._lock:
            lib.trainer_steps(self._handle, c.byref(steps))
        return steps.value

    def step(self, feeds: Feeds, target: object = None) -> float:
        """Trains on one batch, and gives its loss. The loss "output" takes no target."""
        return float(self._session._run(feeds if target is None else {**feeds, "target": target})[0].item())

    def checkpoint(self) -> Graph:
        """The model with its present weights. It runs as any does, and once saved it can be resumed."""
        with self._session._lock:
            return Graph(create(lib.trainer_checkpoint, self._handle))
