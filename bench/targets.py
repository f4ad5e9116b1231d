"""The speeds that weft aims at on a GPU, and which of them a report misses."""

from typing import Any

Result = dict[str, Any]

BATCH, TOKENS = 1, 128  # The size of the headline comparison.
SQUARE = 768  # The side of the product that measures a processor's peak.
SENTENCES, SENTENCE_TOKENS = 200, (5, 128)  # The traffic: how many, and the shortest and longest.

LEAST_MEAN_SPEEDUP = 2.0
LEAST_SPEEDUP = 1.25
LEAST_SPEEDUP_AT_OTHER_SIZES = 1.0
MOST_P99_OVER_P50 = 1.15
LEAST_TRAINING_SPEEDUP = 1.3

START_UP_LIMITS_MS = {"cold_ms": 20_000, "warm_ms": 1_500, "new_length_ms": 100}


def missed_by_workload(summary: Result, is_headline: bool) -> list[str]:
    if "speedup" not in summary:
        return ["there is no speed-up to judge"]
    missed = []
    if not any(peer.startswith("compile-") for peer in summary["peers"]):
        missed.append("torch.compile was not timed")
    least = LEAST_SPEEDUP if is_headline else LEAST_SPEEDUP_AT_OTHER_SIZES
    if summary["speedup"] < least:
        missed.append(f"the speed-up is {summary['speedup']:.3f}, under {least}")
    spread = summary["weft"]["p99_us"] / summary["weft"]["p50_us"]
    if is_headline and spread > MOST_P99_OVER_P50:
        missed.append(f"p99 is {spread:.3f} times p50, over {MOST_P99_OVER_P50}")
    return missed


def missed(report: Result, is_complete: bool) -> list[str]:
    """The mean is judged only if every workload ran."""
    is_headline = (report["batch"], report["tokens"]) == (BATCH, TOKENS)
    lines = [
        f"{name}: {line}"
        for name, summary in report["workloads"].items()
        for line in missed_by_workload(summary, is_headline)
    ]
    mean = report["mean_speedup"]
    if is_headline and is_complete and mean is not None and mean < LEAST_MEAN_SPEEDUP:
        lines.append(f"the geometric mean is {mean:.3f}, under {LEAST_MEAN_SPEEDUP}")
    return lines


def missed_at_start_up(times: dict[str, float]) -> list[str]:
    return [
        f"{key} is {times[key]:.0f}, not under {limit}"
        for key, limit in START_UP_LIMITS_MS.items()
        if times[key] >= limit
    ]


def missed_in_training(result: Result) -> list[str]:
    if "speedup" not in result:
        return ["there is no speed-up to judge"]
    if result["speedup"] < LEAST_TRAINING_SPEEDUP:
        return [f"the speed-up is {result['speedup']:.3f}, under {LEAST_TRAINING_SPEEDUP}"]
    return []
