#!/usr/bin/env python3
"""Exports the workloads, checks weft against PyTorch in float32, and times both in float16.

Exits with 1 if an answer is wrong, a stage fails, or lanes gain too little on a GPU, and with 3 if all
that went wrong is a missed target. docs/reference/benchmarks.md gives the method.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import torch

import report
import targets
from report import positive
from trial import EXTRAS, Settings, Worker
from workloads import ARCHITECTURES, DECODERS, OF_TOKENS

NAMES = (*ARCHITECTURES, *EXTRAS)
COMPILE_MODES = {"none": [], "default": ["default"], "max-autotune": ["default", "max-autotune"]}
SECONDS_TO_TIME_COMPILED = 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help=f"any of {', '.join(NAMES)} (default: all)")
    add("--weft", type=Path, default=os.getenv("WEFT_COMMAND", "build/weft"), help="the weft command")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    add("--kernels", choices=["auto", "library"], default="auto", help="passed to weft")
    add("--skip-library", action="store_true", help="do not also time weft with --kernels library")
    add("--compile", choices=COMPILE_MODES, default="default", help="the highest torch.compile mode to try")
    add("--compile-limit", type=positive, default=240, metavar="SECONDS", help="for each mode (default: 240)")
    add("--time-limit", type=positive, default=440, metavar="SECONDS", help="for the run (default: 440)")
    add("--batch", type=positive, default=targets.BATCH)
    add("--tokens", type=positive, default=targets.TOKENS, help=f"for {', '.join(OF_TOKENS)}; at most 512")
    add("--iterations", type=positive, help="timed calls (default: 500, or 3 on the CPU)")
    add("--models", type=Path, metavar="DIR", help="keep the exported models here")
    add("--output", type=Path, help="the report (default: latency.json in $OUT, or else in profiles/)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in NAMES]:
        parser.error(f"no workload is named {', '.join(unknown)}; there are {', '.join(NAMES)}")
    if not arguments.weft.is_file():
        parser.error(f"{arguments.weft} does not exist; run make, or pass --weft")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --device cpu runs the comparison without one")
    if arguments.tokens > 512:
        parser.error("BERT has positions for at most 512 tokens")
    is_headline = (arguments.batch, arguments.tokens) == (targets.BATCH, targets.TOKENS)
    if not is_headline and (fixed := [name for name in arguments.workloads if name in DECODERS]):
        parser.error(f"{fixed[0]} takes one token of one text, so it has no other --batch or --tokens")
    every = list(ARCHITECTURES if arguments.tokens == targets.TOKENS else OF_TOKENS)
    arguments.workloads = list(dict.fromkeys(arguments.workloads or (NAMES if is_headline else every)))
    arguments.is_complete = set(every) <= set(arguments.workloads)
    arguments.iterations = arguments.iterations or (500 if arguments.device == "cuda" else 3)
    return arguments


def default_output(arguments: argparse.Namespace) -> Path:
    """Only the headline comparison is named latency.json, so no other run replaces it."""
    sizes = {"batch": targets.BATCH, "tokens": targets.TOKENS}
    words = [f"{key}{vars(arguments)[key]}" for key, usual in sizes.items() if vars(arguments)[key] != usual]
    limits = [] if arguments.is_complete else list(arguments.workloads)
    limits += [word for word in (arguments.kernels, arguments.device) if word in ("library", "cpu")]
    limits += ["eager"] if arguments.compile == "none" else []
    return report.folder(not limits) / ("-".join(["latency", *words, *limits]) + ".json")


def together(workers: list[Worker], deadline: float, *stage: str) -> None:
    print(f"{time.strftime('%X')} {' '.join(stage)}: {', '.join(w.name for w in workers)}", file=sys.stderr)
    for worker in workers:
        worker.begin(*stage)
    for worker in workers:
        worker.finish(deadline)


def in_turn(workers: list[Worker], deadline: float, *stage: str) -> None:
    for worker in workers:
        together([worker], deadline, *stage)


def run_stages(workers: list[Worker], arguments: argparse.Namespace, deadline: float) -> None:
    """Whatever is timed runs alone, and so does weft's and cuDNN's choice of algorithms.

    The headline's stages come first, so they are the last to be lost when time runs out.
    """

    def time_compiled(mode: str) -> None:
        limit = min(time.monotonic() + arguments.compile_limit, deadline - SECONDS_TO_TIME_COMPILED)
        together(workers, limit, "compile", mode)
        in_turn(workers, deadline, "time_compiled", mode)

    modes = COMPILE_MODES[arguments.compile]
    together(workers, deadline, "export")
    in_turn(workers, deadline, "time_weft")
    together(workers, deadline, "check_weft")
    in_turn(workers, deadline, "time_eager")
    for mode in modes[:1]:
        time_compiled(mode)
    if arguments.device == "cuda":
        in_turn([worker for worker in workers if worker.name in report.BRANCHED], deadline, "time_one_lane")
    if arguments.kernels == "auto" and not arguments.skip_library:
        in_turn(workers, deadline, "time_library")
    for mode in modes[1:]:
        time_compiled(mode)


def run_trials(
    names: list[str], arguments: argparse.Namespace, folder: Path, deadline: float
) -> report.Result:
    """Each workload's summary, by name."""
    if not names:
        return {}
    settings = Settings(
        program=arguments.weft.resolve(),
        folder=folder,
        device=arguments.device,
        kernels=arguments.kernels,
        batch=arguments.batch,
        tokens=arguments.tokens,
        iterations=arguments.iterations,
        warmup=max(1, arguments.iterations // 10),
        threads=max(1, len(os.sched_getaffinity(0)) // len(names)),
    )
    workers = [Worker(name, settings) for name in names]
    try:
        run_stages(workers, arguments, deadline)
    finally:
        for worker in workers:
            worker.stop()
    return {
        w.name: report.summarise(w.result, w.failures, w.unfinished, arguments.batch == targets.BATCH)
        for w in workers
    }


def compare(arguments: argparse.Namespace, folder: Path) -> report.Result:
    """The extras start when the others have ended, so they take none of their time or cores."""
    deadline = time.monotonic() + arguments.time_limit
    names = arguments.workloads
    workloads = run_trials([name for name in names if name not in EXTRAS], arguments, folder, deadline)
    extras = run_trials([name for name in names if name in EXTRAS], arguments, folder, deadline)
    return {
        "gpu": torch.cuda.get_device_name() if arguments.device == "cuda" else None,
        "torch": torch.__version__,
        "kernels": arguments.kernels,
        "batch": arguments.batch,
        "tokens": arguments.tokens,
        "iterations": arguments.iterations,
        "mean_speedup": report.mean_speedup(workloads),
        "workloads": workloads,
        "extras": extras,
    }


def main() -> None:
    arguments = parse_arguments()
    output = arguments.output or default_output(arguments)
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as scratch:
        results = compare(arguments, arguments.models or Path(scratch))
    has_targets = (arguments.device, arguments.kernels) == ("cuda", "auto")
    results["missed"] = targets.missed(results, arguments.is_complete) if has_targets else []
    print(report.table(results))
    summaries = results["workloads"] | results["extras"]
    report.finish(results, output, any(summary["failures"] for summary in summaries.values()))


if __name__ == "__main__":
    main()
