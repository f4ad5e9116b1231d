#!/usr/bin/env python3
"""Times a training step of mlp at batch 64 beside PyTorch's, which is captured in a CUDA graph.

Exits with 1 if the losses differ, and with 3 if the target is missed on a GPU. docs/reference/benchmarks.md
gives the method.
"""

import argparse
import copy
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import options
import peers
import report
import targets
import workloads
from report import Result
from workloads import Workload

BATCH = 64
TOLERANCE = 1e-4  # Of each loss, as a share of the first.
SECONDS_A_RUN = 300


def classifier() -> tuple[Workload, Tensor]:
    """mlp without its softmax, which the loss includes, and a class for each row."""
    workload = workloads.build("mlp", batch=BATCH)
    *layers, _softmax = workload.network.children()
    scores = Workload(nn.Sequential(*layers).eval(), workload.inputs)
    return scores, torch.randint(scores.run().shape[-1], (BATCH,))


def time_weft(program: Path, device: str, workload: Workload, classes: Tensor, iterations: int) -> Result:
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as scratch:
        model, x, y = (Path(scratch) / name for name in ("model.onnx", "x.npy", "y.npy"))
        workload.export(model)
        np.save(x, workload.inputs["x"].numpy())
        np.save(y, classes.numpy())
        printed = subprocess.run(
            [str(argument) for argument in (program, device, model, x, y, iterations)],
            env={**os.environ, "WEFT_CACHE_DIR": "off"},
            stdout=subprocess.PIPE,
            timeout=SECONDS_A_RUN,
            check=True,
        )
    steps = json.loads(printed.stdout)
    p50, p99 = np.percentile(steps["launch_to_sync_us"], [50, 99])
    times = {"p50_us": float(p50), "p99_us": float(p99)}
    if device == "cuda":
        times["gpu_us"] = float(np.median(steps["between_events_us"]))
    return times | {key: steps[key] for key in ("losses", "kernels", "plan")}


def pytorch_step(workload: Workload, classes: Tensor, device: str) -> peers.Launch:
    """Trains a copy of the network, with the settings of training.c."""
    network = copy.deepcopy(workload.network).to(device)
    x, y = workload.inputs["x"].to(device), classes.to(device)
    optimizer = torch.optim.AdamW(
        network.parameters(), lr=1e-3, weight_decay=1e-2, fused=True, capturable=device == "cuda"
    )

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(x), y)
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    return step


def measure(program: Path, device: str, iterations: int) -> Result:
    """A speed-up is stated only if the losses agree."""
    workload, classes = classifier()
    weft = time_weft(program, device, workload, classes, iterations)
    step = pytorch_step(workload, classes, device)  # It owns the memory that a captured graph uses.
    losses = [step().item() for _ in weft["losses"]]
    peer = peers.measure(
        peers.captured(step) if device == "cuda" else step, device, iterations, iterations // 10
    )
    error = float(np.abs(np.subtract(weft["losses"], losses)).max() / losses[0])
    result: Result = {"weft": weft, "pytorch": {**peer, "losses": losses}, "loss_error": error}
    if error < TOLERANCE:
        result["speedup"] = peer["p50_us"] / weft["p50_us"]
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, help="timed steps (default: 500, or 3 on the CPU)")
    arguments = options.parse(parser, "training")
    on_gpu = arguments.device == "cuda"
    iterations = arguments.iterations or (500 if on_gpu else 3)
    try:
        result = measure(arguments.program.resolve(), arguments.device, iterations)
    except subprocess.SubprocessError as error:
        sys.exit(str(error))
    print("Median microseconds from launch to sync (between CUDA events)")
    print(*(f"{name:9}{report.timing(result[name])}" for name in ("weft", "pytorch")), sep="\n")
    print(f"speed-up {report.figure(result.get('speedup'), '.2f')}")
    if has_failed := "speedup" not in result:
        print(f"FAILED the losses differ by {result['loss_error']:.3g}, not under {TOLERANCE}")
    setting = {"gpu": torch.cuda.get_device_name() if on_gpu else None, "torch": torch.__version__}
    missed = targets.missed_in_training(result) if on_gpu else []
    output = arguments.output or report.folder(on_gpu) / "training.json"
    report.finish({**setting, "iterations": iterations, **result, "missed": missed}, output, has_failed)


if __name__ == "__main__":
    main()
