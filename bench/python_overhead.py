#!/usr/bin/env python3
"""Times what the Python package adds to a run of a small model, beside ONNX Runtime's whole call.

Exits with 3 if it adds 10 microseconds or more. docs/reference/benchmarks.md gives the method.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

import weft

MOST_ADDED_US = 10
MODEL = """
<ir_version: 10, opset_import: ["": 20]>
small (float[1, 64] x, float[64, 64] w) => (float[1, 64] y) { product = MatMul(x, w) y = Relu(product) }
"""


def median_us(call: Callable[[], object], count: int) -> float:
    samples = []
    for _ in range(count):
        start = time.perf_counter_ns()
        call()
        samples.append(time.perf_counter_ns() - start)
    return statistics.median(samples) / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=100_000)
    count = parser.parse_args().iterations
    random = np.random.default_rng(0)
    feeds = {"x": random.random((1, 64), np.float32), "w": random.random((64, 64), np.float32)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "small.onnx")
        onnx.save(onnx.parser.parse_model(MODEL), path)
        command = [sys.executable, "-m", "weft", "bench", str(path), "--device", "cpu", "--json"]
        report = subprocess.run([*command, f"--iterations={count}"], capture_output=True, check=True).stdout
        ours, theirs = (
            median_us(
                partial(runtime.InferenceSession(path, providers=["CPUExecutionProvider"]).run, None, feeds),
                count,
            )
            for runtime in (weft, onnxruntime)
        )
    from_c = json.loads(report)["p50_us"]
    print(f"weft from C       {from_c:6.2f} us")
    print(f"weft from Python  {ours:6.2f} us, which adds {ours - from_c:.2f}")
    print(f"ONNX Runtime      {theirs:6.2f} us, {theirs / ours:.2f} times weft's")
    sys.exit(3 if ours - from_c >= MOST_ADDED_US else 0)


if __name__ == "__main__":
    main()
