#!/usr/bin/env python3
"""Times weft's way to a first result: with an empty cache, with a full one, and at new sequence lengths.

Exits with 3 if a target is missed on a GPU. docs/reference/benchmarks.md gives the method.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

import options
import report
import targets
import workloads

NEW_LENGTHS = (96, 57, 200)
SECONDS_A_RUN = 150


def laps(program: Path, device: str, model: Path, cache: str, *lengths: int) -> list[float]:
    """Milliseconds: CUDA's own start, and then each length."""
    result = subprocess.run(
        [str(program), device, str(model), *map(str, lengths)],
        env={**os.environ, "WEFT_CACHE_DIR": cache, "CUDA_CACHE_PATH": f"{cache}/driver"},
        stdout=subprocess.PIPE,
        timeout=SECONDS_A_RUN,
        check=True,
    )
    return list(json.loads(result.stdout))


def measure(program: Path, device: str, model: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="weft-cache-") as cache:
        _, cold = laps(program, device, model, cache, targets.TOKENS)
        cuda, warm, *new = laps(program, device, model, cache, targets.TOKENS, *NEW_LENGTHS)
    return {"cuda_ms": cuda, "cold_ms": cold, "warm_ms": warm, "new_length_ms": max(new)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="?", choices=workloads.OF_TOKENS, default="bert")
    arguments = options.parse(parser, "startup")
    on_gpu = arguments.device == "cuda"
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as scratch:
        model = Path(scratch) / "model.onnx"
        workloads.build(arguments.workload).with_half_boundary().export(model, any_length=True)
        try:
            times = measure(arguments.program.resolve(), arguments.device, model)
        except subprocess.SubprocessError as error:
            sys.exit(str(error))
    missed = targets.missed_at_start_up(times) if on_gpu else []
    gpu = torch.cuda.get_device_name() if on_gpu else None
    print(*(f"{key:14}{value:10.1f}" for key, value in times.items()), sep="\n")
    output = arguments.output or report.folder(on_gpu and arguments.workload == "bert") / "startup.json"
    report.finish({"gpu": gpu, "workload": arguments.workload, **times, "missed": missed}, output, False)


if __name__ == "__main__":
    main()
