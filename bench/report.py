"""Turns the trials' measurements into the report and its table."""

import argparse
import json
import math
import os
import statistics
import sys
from pathlib import Path
from typing import Any, NoReturn

TOLERANCE = 1e-2
QUANTIZED_TOLERANCE = 2e-2  # As much again for rounding the weights to 8 bits.
EXIT_MISSED = 3

# On a GPU, the planner's lanes must make these workloads this many times faster than one lane does.
BRANCHED = ("towers", "googlenet")
LEAST_LANE_GAIN = 1.5

Result = dict[str, Any]


def positive(text: str) -> int:
    if (count := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return count


def summarise(
    result: Result, failures: list[str], unfinished: list[str], judges_lanes: bool = True
) -> Result:
    """Adds the headline figures. A speed-up is stated only for a right answer."""
    summary = {**result, "failures": list(failures), "unfinished": unfinished}
    error = result.get("relative_error")
    tolerance = result.get("tolerance", TOLERANCE)
    is_right = error is not None and error < tolerance
    if error is not None and not is_right:
        summary["failures"].append(f"the relative error is {error:.3g}, not under {tolerance}")
    if "weft" in result:
        summary["weft_us"] = result["weft"]["p50_us"]
    if "library" in result:
        summary["library_us"] = result["library"]["p50_us"]
    if "weft" in result and "one_lane" in result:
        gain = summary["lane_gain"] = result["one_lane"]["p50_us"] / summary["weft_us"]
        if judges_lanes and gain < LEAST_LANE_GAIN:
            summary["failures"].append(f"lanes gain {gain:.3g} times, not {LEAST_LANE_GAIN}")
    if peers := result["peers"]:
        summary["best_peer"] = min(peers, key=lambda variant: peers[variant]["p50_us"])
        summary["best_peer_us"] = peers[summary["best_peer"]]["p50_us"]
    if is_right and "weft" in result and peers:
        summary["speedup"] = summary["best_peer_us"] / summary["weft_us"]
    return summary


def mean_speedup(workloads: dict[str, Result]) -> float | None:
    """The geometric mean, or None unless every workload has a speed-up."""
    if not workloads or any("speedup" not in summary for summary in workloads.values()):
        return None
    return statistics.geometric_mean(summary["speedup"] for summary in workloads.values())


def as_json(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def folder(is_publishable: bool) -> Path:
    """Where a report goes by default. Only one that speaks for the project goes among its results."""
    return Path(os.getenv("OUT") or ("profiles" if is_publishable else "build"))


def finish(report: Result, output: Path, has_failed: bool) -> NoReturn:
    """Writes a report, names the targets that it missed, and exits."""
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(json.dumps(as_json(report), indent=2) + "\n")
    print(*(f"MISSED {line}" for line in report["missed"]), f"Wrote {output}", sep="\n")
    sys.exit(1 if has_failed else EXIT_MISSED if report["missed"] else 0)


def table(report: Result) -> str:
    extras = report.get("extras", {})
    workloads = report["workloads"] | extras
    variants = list(dict.fromkeys(variant for summary in workloads.values() for variant in summary["peers"]))
    rows = [
        ["workload", "weft", "weft p99", "library", "--lanes 1", "lane gain", *variants, "speed-up", "error"]
    ]
    for name, summary in workloads.items():
        weft = summary.get("weft", {})
        times = [timing(summary["peers"].get(variant, {})) for variant in variants]
        verdict = [figure(summary.get("speedup"), ".2f"), figure(summary.get("relative_error"), ".1e")]
        library = timing(summary.get("library", {}))
        lanes = [timing(summary.get("one_lane", {})), figure(summary.get("lane_gain"), ".2f")]
        rows.append(
            [name, timing(weft), figure(weft.get("p99_us"), ".1f"), library, *lanes, *times, *verdict]
        )
    lines = [f"Median microseconds from launch to sync (between CUDA events) on {report['gpu'] or 'the CPU'}"]
    lines += aligned(rows)
    if report["workloads"]:
        without = f", without {' and '.join(extras)}" if extras else ""
        mean = figure(report["mean_speedup"], ".2f")
        lines.append(f"Geometric mean speed-up over the best peer{without}: {mean}")
    for name, summary in workloads.items():
        lines += [f"{name}: {stage} ran out of time" for stage in summary["unfinished"]]
        lines += [f"FAILED {name}: {failure}" for failure in summary["failures"]]
    return "\n".join(lines)


def aligned(rows: list[list[str]]) -> list[str]:
    """The first column is set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for label, *cells in rows]


def timing(times: Result) -> str:
    between_events = f" ({times['gpu_us']:.1f})" if times.get("gpu_us") else ""
    return figure(times.get("p50_us"), ".1f") + between_events


def figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
