#!/usr/bin/env python3
"""Serves MiniLM with mixed lengths from Triton and from Ray Serve, with weft and with ONNX Runtime in each.

Exits with 1 for a wrong answer, and with 3 for a missed target.
docs/reference/benchmarks.md gives the method.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

import report
from command import relative_error
from cpu import hardware
from report import positive
from served import CONTENDERS, Arrays, Served, in_ray, in_triton

CLIENTS = (1, 8, 32)
LENGTHS = range(5, 129)
ROUNDS = 3
MOST_ERROR, MOST_ADDED_US, MOST_GROWTH = 1e-4, 50, 0.05


def draw_requests(count: int) -> list[Arrays]:
    """Every length comes as often as any other, in a seeded order."""
    random = np.random.default_rng(0)
    lengths = random.permutation(np.resize(LENGTHS, count))
    rows = (random.integers(1000, 30000, (1, length)) for length in lengths)
    return [{"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0} for ids in rows]


def drive(served: Served, requests: list[Arrays], count: int, clients: int) -> dict[str, float]:
    """Each client sends its next request when it has the last one's answer."""
    numbers = itertools.count()

    def work(ask: Callable[[Arrays], object]) -> list[float]:
        seconds = []
        while (number := next(numbers)) < count:
            start = time.perf_counter()
            ask(requests[number % len(requests)])
            seconds.append(time.perf_counter() - start)
        return seconds

    connections = [served.connect() for _ in range(clients)]
    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        seconds = np.concatenate(list(pool.map(work, connections)))
    p50, p99 = np.percentile(seconds, [50, 99]) * 1e3
    return {"p50_ms": float(p50), "p99_ms": float(p99), "per_second": count / (time.perf_counter() - began)}


def compare(both: dict[str, Served], requests: list[Arrays], clients: int) -> report.Result:
    rounds: dict[str, list[dict[str, float]]] = {name: [] for name in both}
    for index in range(ROUNDS):
        for name in sorted(both, reverse=index % 2 == 1):
            rounds[name].append(drive(both[name], requests, len(requests), clients))
    return {
        name: {key: statistics.median(r[key] for r in each) for key in each[0]}
        for name, each in rounds.items()
    }


def soak(served: Served, requests: list[Arrays], count: int) -> list[float]:
    """The resident megabytes after each tenth of the requests."""
    megabytes = []
    for _ in range(10):
        drive(served, requests, count // 10, CLIENTS[1])
        megabytes.append(served.resident_bytes() / 1e6)
    return megabytes


def measure(both: dict[str, Served], model: Path, arguments: argparse.Namespace) -> report.Result:
    requests, ours = draw_requests(arguments.requests), both["weft"]
    alone = onnxruntime.InferenceSession(model)
    for name, served in both.items():
        if max(relative_error(served.connect()(x), alone.run(None, x)[0]) for x in requests[:5]) > MOST_ERROR:
            sys.exit(f"{name} gives a wrong answer")
        drive(served, requests, len(requests), 1)
    result: report.Result = {}
    if ours.added_us:
        ours.added_us()
        drive(ours, requests, len(requests), 1)
        result["added_us"] = ours.added_us()
    result["clients"] = {clients: compare(both, requests, clients) for clients in CLIENTS}
    if arguments.soak:
        result["resident_mb"] = soak(ours, requests, arguments.soak)
    return result


def judge(server: str, result: report.Result) -> list[str]:
    missed = []
    for clients, both in result["clients"].items():
        ours, theirs = (both[name] for name in CONTENDERS)
        for key, mine in ours.items():
            lead = mine / theirs[key] if key == "per_second" else theirs[key] / mine
            print(
                f"{server:6} {clients:2} clients  {key:10} {mine:8.2f} {theirs[key]:8.2f}  {lead:.2f} times"
            )
            if lead <= 1:
                missed.append(f"{server}: weft is not ahead in {key} at {clients} clients")
    if (added := result.get("added_us")) is not None:
        print(f"{server:6} the back end adds {added:.1f} us")
        missed += [f"{server}: the back end adds {MOST_ADDED_US} us or more"] * (added >= MOST_ADDED_US)
    if megabytes := result.get("resident_mb"):
        print(f"{server:6} resident MB:", *(f"{each:.0f}" for each in megabytes))
        missed += [f"{server}: memory grows"] * (max(megabytes) > (1 + MOST_GROWTH) * megabytes[0])
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--servers", nargs="+", choices=["triton", "ray"], default=["triton", "ray"])
    add("--backends", type=Path, default="build/triton", help="the folder that holds weft/libtriton_weft.so")
    add("--requests", type=positive, default=8 * len(LENGTHS), help="in each round (default: %(default)s)")
    add(
        "--soak", type=int, default=100_000, help="requests over which to watch memory (default: %(default)s)"
    )
    add("--output", type=Path, help="the report (default: profiles/servers.json, for a whole run)")
    arguments = parser.parse_args()
    model = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    results: dict[str, Any] = {"hardware": hardware(), "onnxruntime": onnxruntime.__version__, "missed": []}
    results |= {"requests": arguments.requests, "soak": arguments.soak}
    for server in arguments.servers:
        with in_triton(model, arguments.backends) if server == "triton" else in_ray(model) as both:
            results[server] = measure(both, model, arguments)
        results["missed"] += judge(server, results[server])
    is_whole = all(
        getattr(arguments, key) == parser.get_default(key) for key in ("servers", "requests", "soak")
    )
    report.finish(results, arguments.output or report.folder(is_whole) / "servers.json", False)


if __name__ == "__main__":
    main()
