"""Lets the contenders take turns at one model, and takes the median of their rounds."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cpu_groups import Group
from cpu_models import Model
from cpu_worker import Worker

Result = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    library: Path
    contenders: list[str]
    rounds: int
    fresh_rounds: int
    seconds: float


def turns(samples: dict[str, list[Result]], rounds: int) -> Iterator[str]:
    """Each round begins with another contender. One that has failed gets no more turns."""
    contenders = list(samples)
    for index in range(rounds):
        first = index % len(contenders)
        for contender in contenders[first:] + contenders[:first]:
            if not any("failure" in sample for sample in samples[contender]):
                yield contender


def combine(samples: list[Result]) -> Result:
    """The median of each figure, but the worst error."""
    if "failure" in samples[-1]:
        return samples[-1]
    figures = [key for key in ("ms", "peak_mb") if key in samples[0]]
    return {
        "version": samples[0]["version"],
        **{key: statistics.median(sample[key] for sample in samples) for key in figures},
        "rounds_ms": [sample["ms"] for sample in samples],
        "relative_error": float(np.max([sample["relative_error"] for sample in samples])),
    }


def in_warm_processes(model: Model, group: Group, settings: Settings) -> dict[str, Result]:
    """The first round loads the model and warms it up, and counts only if it fails."""
    samples: dict[str, list[Result]] = {contender: [] for contender in settings.contenders}
    workers: dict[str, Worker] = {}
    with ExitStack() as stack:
        for contender in turns(samples, 1 + settings.rounds):
            if contender not in workers:
                worker = Worker(contender, settings.library, model, group.threads)
                workers[contender] = stack.enter_context(closing(worker))
            samples[contender].append(workers[contender].measure(group.measurement, settings.seconds))
    return {contender: combine(each[1:] or each) for contender, each in samples.items()}


def in_fresh_processes(model: Model, group: Group, settings: Settings) -> dict[str, Result]:
    samples: dict[str, list[Result]] = {contender: [] for contender in settings.contenders}
    model.file("onnx").read_bytes()  # Otherwise the first contender alone would wait for the disk.
    for contender in turns(samples, settings.fresh_rounds):
        with closing(Worker(contender, settings.library, model, group.threads)) as worker:
            samples[contender].append(worker.measure(group.measurement))
    return {contender: combine(each) for contender, each in samples.items()}


def measure(model: Model, group: Group, settings: Settings) -> dict[str, Result]:
    """The figures of each contender."""
    method = in_warm_processes if group.measurement == "latency" else in_fresh_processes
    return method(model, group, settings)
