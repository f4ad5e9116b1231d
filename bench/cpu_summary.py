"""Turns the measurements on the CPU into speed-ups, shares of the peak and a verdict on each target."""

import statistics
from typing import Any

from cpu_groups import BASELINE, GROUPS, TOLERANCE, Group

Result = dict[str, Any]

# A workload that does at most this many operations for each byte of its weights is bound by memory.
MEMORY_BOUND_FLOPS_PER_BYTE = 4


def is_right(figures: Result) -> bool:
    return "failure" not in figures and bool(figures["relative_error"] < TOLERANCE)


def summarise_workload(contenders: dict[str, Result], work: Result, peak: Result | None) -> Result:
    """`work` is that of one timed call, or empty. Only a right answer is given a speed-up."""
    summary: Result = {**work, "contenders": {name: dict(each) for name, each in contenders.items()}}
    baseline = contenders.get(BASELINE, {})
    for figures in filter(is_right, summary["contenders"].values()):
        if "ms" in baseline:
            figures["speedup"] = baseline["ms"] / figures["ms"]
        if "peak_mb" in baseline:
            figures["memory_ratio"] = figures["peak_mb"] / baseline["peak_mb"]
        if not work:
            continue
        figures["gflops"] = work["flops"] / figures["ms"] / 1e6
        if peak:
            figures["share_of_peak"] = figures["gflops"] / peak["gflops"]
        if work["flops"] <= MEMORY_BOUND_FLOPS_PER_BYTE * work["weight_bytes"]:
            figures["weight_gb_per_s"] = work["weight_bytes"] / figures["ms"] / 1e6
    return summary


def peak_of(contenders: dict[str, Result], work: Result) -> Result | None:
    """The best round of any contender that got the product right."""
    rounds = [(ms, name) for name, each in contenders.items() if is_right(each) for ms in each["rounds_ms"]]
    if not rounds:
        return None
    milliseconds, name = min(rounds)
    return {"gflops": work["flops"] / milliseconds / 1e6, "contender": name}


def figures_of(workloads: Result, contender: str, key: str) -> dict[str, float | None]:
    return {name: each["contenders"].get(contender, {}).get(key) for name, each in workloads.items()}


def mean_speedup(workloads: Result, contender: str) -> float | None:
    """The geometric mean, or None unless every workload has a speed-up."""
    speedups = [each for each in figures_of(workloads, contender, "speedup").values() if each is not None]
    return statistics.geometric_mean(speedups) if len(speedups) == len(workloads) else None


def verdict(target: str, values: dict[str, float | None], bound: str, limit: float) -> Result:
    """Judges the worst of the values. One that is absent, or not a number, misses."""
    sign = 1 if bound == "at least" else -1
    margins = {name: None if value is None else sign * (value - limit) for name, value in values.items()}
    missed = [
        name
        for name, margin in margins.items()
        if margin is None or not (margin > 0 if bound == "under" else margin >= 0)
    ]
    known = [value for value in values.values() if value is not None]
    worst = min(known, key=lambda value: sign * value, default=None)
    return {"target": f"{target} {bound} {limit:g}", "worst": worst, "met": not missed, "missed_by": missed}


def judge(group: Group, workloads: Result, contenders: list[str]) -> list[Result]:
    """A speed is judged only if the baseline took part, and a mean only if every workload did."""
    if "weft" not in contenders:
        return []
    verdicts = [
        verdict("relative error", figures_of(workloads, "weft", "relative_error"), "under", TOLERANCE)
    ]
    if BASELINE not in contenders:
        return verdicts
    if group.least_mean and set(workloads) == set(group.workloads):
        mean = {"the mean": mean_speedup(workloads, "weft")}
        verdicts.append(verdict("mean speed-up", mean, "at least", group.least_mean))
    if group.least:
        verdicts.append(
            verdict("speed-up", figures_of(workloads, "weft", "speedup"), "at least", group.least)
        )
    if group.measurement != "latency":
        verdicts.append(verdict("memory ratio", figures_of(workloads, "weft", "memory_ratio"), "at most", 1))
    return verdicts


def summarise_group(name: str, measured: Result, work: Result, peaks: Result) -> Result:
    """`measured` holds each workload's figures by contender, and `work` each one's operations and bytes."""
    group = GROUPS[name]
    contenders = list(next(iter(measured.values())))
    workloads = {
        key: summarise_workload(
            each, work[key] if group.measurement == "latency" else {}, peaks.get(group.peak)
        )
        for key, each in measured.items()
    }
    return {
        "title": group.title,
        "workloads": workloads,
        "mean_speedup": {contender: mean_speedup(workloads, contender) for contender in contenders},
        "targets": judge(group, workloads, contenders),
    }


def missed(groups: Result) -> list[str]:
    return [
        f"{name}: {each['target']}: {', '.join(each['missed_by'])}"
        for name, group in groups.items()
        for each in group["targets"]
        if not each["met"]
    ]


def failures(groups: Result) -> list[str]:
    """Any contender's failure to run, and weft's wrong answers."""
    return [
        f"{name} {workload} {contender}: {figures.get('failure', 'the answer is wrong')}"
        for name, group in groups.items()
        for workload, summary in group["workloads"].items()
        for contender, figures in summary["contenders"].items()
        if "failure" in figures or (contender == "weft" and not is_right(figures))
    ]
