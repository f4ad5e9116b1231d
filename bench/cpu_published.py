#!/usr/bin/env python3
"""Compares weft on the CPU with ONNX Runtime on quantised, speaking and detecting models.

Each request has a length, or an image, that its session has not seen. The model tests check the answers.
Exits with 3 for a missed target. docs/reference/benchmarks.md gives the method.
"""

import argparse
import multiprocessing
import os
import random
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import report
from cpu import hardware
from cpu_groups import BASELINE
from cpu_models import Inputs
from cpu_runtimes import open_runtime
from cpu_summary import verdict

LEAST_MEAN, LEAST = 1.0, 0.7
ROUNDS = 3


def in_new_process(function: Any, *arguments: Any) -> Any:
    """So that no other runtime's threads are left while one is timed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def shuffled(sizes: range) -> list[int]:
    return random.Random(0).sample(sizes, len(sizes))


def prepare(folder: Path, names: list[str]) -> dict[str, tuple[Path, list[Inputs]]]:
    from published import MODELS

    folder.mkdir(parents=True, exist_ok=True)
    return {
        name: (model.obtain(folder / f"{name}.onnx"), [model.request(size) for size in shuffled(model.sizes)])
        for name, model in MODELS.items()
        if name in names or not names
    }


def milliseconds(contender: str, library: Path, model: Path, requests: list[Inputs]) -> float:
    """The mean of all requests but the first."""
    run = open_runtime(contender, library, model, 0).run
    run(requests[0])
    began = time.perf_counter()
    for request in requests[1:]:
        run(request)
    return (time.perf_counter() - began) * 1e3 / (len(requests) - 1)


def compare(library: Path, model: Path, requests: list[Inputs]) -> dict[str, float]:
    rounds: dict[str, list[float]] = {"weft": [], BASELINE: []}
    for index in range(ROUNDS):
        for contender in sorted(rounds, reverse=index % 2 == 1):
            rounds[contender].append(in_new_process(milliseconds, contender, library, model, requests))
    times = {f"{contender}_ms": statistics.median(each) for contender, each in rounds.items()}
    return times | {"speedup": times[f"{BASELINE}_ms"] / times["weft_ms"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="model", help="such as piper (default: all)")
    parser.add_argument("--library", type=Path, default="build/shared/libweft.so")
    parser.add_argument("--models", type=Path, default="build/cpu-models", metavar="DIR")
    arguments = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's own threads would spin beside the runtime's.
    models = in_new_process(prepare, arguments.models, arguments.names)
    if unknown := [name for name in arguments.names if name not in models]:
        parser.error(f"no model is named {', '.join(unknown)}")
    results = {}
    for name, (model, requests) in models.items():
        results[name] = compare(arguments.library.resolve(), model, requests)
        print(name, *(f"{key} {value:.2f}" for key, value in results[name].items()), sep="  ", flush=True)
    mean = statistics.geometric_mean(each["speedup"] for each in results.values())
    print(f"geometric mean {mean:.2f}")
    verdicts = [
        verdict("speed-up", {name: each["speedup"] for name, each in results.items()}, "at least", LEAST)
    ]
    if not arguments.names:
        verdicts.append(verdict("mean speed-up", {"the mean": mean}, "at least", LEAST_MEAN))
    missed = [f"{each['target']}: {', '.join(each['missed_by'])}" for each in verdicts if not each["met"]]
    summary = {"hardware": hardware(), "models": results, "mean_speedup": mean, "missed": missed}
    report.finish(summary, report.folder(not arguments.names) / "cpu-published.json", False)


if __name__ == "__main__":
    main()
