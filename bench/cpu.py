#!/usr/bin/env python3
"""Compares weft on the CPU with ONNX Runtime and OpenVINO, in float32. Speed-ups are over ONNX Runtime.

Exits with 1 if weft's answer is wrong or a contender fails, and with 3 if all that went wrong is a missed
target. docs/reference/benchmarks.md gives the method.
"""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

import cpu_rounds
import cpu_summary
import report
import targets
from cpu_groups import BASELINE, CONTENDERS, EIGHT, GROUPS, OTHERS, TOLERANCE
from cpu_models import Model
from cpu_table import table

Result = dict[str, Any]

ROUNDS, FRESH_ROUNDS, SECONDS = 5, 3, 0.15


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", help=f"any of {', '.join(EIGHT + OTHERS)} (default: all)")
    add("--groups", nargs="+", choices=GROUPS, default=list(GROUPS), help="shares need a peak group")
    add("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    add("--rounds", type=report.positive, help=f"default: {ROUNDS}, or {FRESH_ROUNDS} of fresh processes")
    add("--seconds", type=float, default=SECONDS, help=f"of calls in each turn (default: {SECONDS})")
    add("--library", type=Path, default="build/shared/libweft.so")
    add("--models", type=Path, default="build/cpu-models", metavar="DIR", help="keeps the exported models")
    add("--output", type=Path, help="default: profiles/cpu.json, or cpu-partial.json in build/ for a part")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in EIGHT + OTHERS]:
        parser.error(f"no workload is named {', '.join(unknown)}; there are {', '.join(EIGHT + OTHERS)}")
    if "weft" in arguments.contenders and not arguments.library.is_file():
        parser.error(f"{arguments.library} does not exist; run make, or pass --library")
    if not 0 <= arguments.seconds <= 60:
        parser.error("--seconds must be from 0 to 60")
    if not chosen_models(arguments):
        parser.error("none of these groups has any of these workloads")
    return arguments


def chosen_models(arguments: argparse.Namespace) -> dict[str, dict[str, Model]]:
    """By group and workload. Naming workloads does not leave out the product that measures the peak."""
    wanted = {*(arguments.workloads or EIGHT + OTHERS), "square"}
    models = {
        name: {key: Model(arguments.models, key + group.variant) for key in group.workloads if key in wanted}
        for name, group in GROUPS.items()
        if name in arguments.groups
    }
    return {name: each for name, each in models.items() if each}


def is_complete(arguments: argparse.Namespace) -> bool:
    """Only a run of everything, for at least the usual time, may replace the project's results."""
    return (
        set(arguments.workloads or EIGHT + OTHERS) == set(EIGHT + OTHERS)
        and set(arguments.groups) == set(GROUPS)
        and set(arguments.contenders) == set(CONTENDERS)
        and (arguments.rounds or ROUNDS) >= ROUNDS
        and arguments.seconds >= SECONDS
    )


def export_missing(folder: Path, models: dict[str, dict[str, Model]]) -> None:
    """Exports in another process, so that PyTorch's threads and memory are gone before any timing."""
    stems = {model.stem for each in models.values() for model in each.values() if not model.is_exported}
    command = [sys.executable, str(Path(__file__).with_name("cpu_export.py")), str(folder), *sorted(stems)]
    if stems and subprocess.run(command, check=False).returncode != 0:
        sys.exit("The models could not be exported")


def hardware() -> Result:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    flags = fields.get("flags", fields.get("Features", "")).split()
    return {
        "cpu": fields.get("model name", platform.machine()),
        "architecture": platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "vector_extensions": [flag for flag in ("avx2", "fma", "avx512f", "asimd", "sve") if flag in flags],
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9, 1),
    }


def method(settings: cpu_rounds.Settings) -> Result:
    return {
        "precision": "float32",
        "baseline": BASELINE,
        "rounds": settings.rounds,
        "rounds_of_fresh_processes": settings.fresh_rounds,
        "seconds_a_turn": settings.seconds,
        "tolerance": TOLERANCE,
        "tokens": targets.TOKENS,
        "sentences": targets.SENTENCES,
        "sentence_tokens": targets.SENTENCE_TOKENS,
        "peak": f"the best round of any contender on a square product of side {targets.SQUARE}",
    }


def compare(models: dict[str, dict[str, Model]], settings: cpu_rounds.Settings) -> Result:
    """Prints each group as it ends."""
    versions = {"python": platform.python_version(), "numpy": np.__version__}
    peaks: Result = {}
    groups: Result = {}
    for name, chosen in models.items():
        measured = {key: cpu_rounds.measure(model, GROUPS[name], settings) for key, model in chosen.items()}
        for contenders in measured.values():
            versions |= {key: each.pop("version") for key, each in contenders.items() if "version" in each}
        work = {key: model.description()["work"] for key, model in chosen.items()}
        if name == GROUPS[name].peak:
            peaks[name] = cpu_summary.peak_of(measured["square"], work["square"])
        groups[name] = cpu_summary.summarise_group(name, measured, work, peaks)
        print(table(name, groups[name]), flush=True)
    return {"versions": versions, "method": method(settings), "peaks": peaks, "groups": groups}


def main() -> None:
    arguments = parse_arguments()
    models = chosen_models(arguments)
    export_missing(arguments.models, models)
    settings = cpu_rounds.Settings(
        library=arguments.library.resolve(),
        contenders=[name for name in CONTENDERS if name in arguments.contenders],
        rounds=arguments.rounds or ROUNDS,
        fresh_rounds=arguments.rounds or FRESH_ROUNDS,
        seconds=arguments.seconds,
    )
    complete = is_complete(arguments)
    results = {"complete": complete, "hardware": hardware(), **compare(models, settings)}
    results["missed"] = cpu_summary.missed(results["groups"])
    failures = cpu_summary.failures(results["groups"])
    for failure in failures:
        print(f"FAILED {failure}")
    # A failure's text may hold paths, and its run is no result to publish.
    is_publishable = complete and not failures
    default = report.folder(is_publishable) / ("cpu.json" if is_publishable else "cpu-partial.json")
    report.finish(results, arguments.output or default, bool(failures))


if __name__ == "__main__":
    main()
