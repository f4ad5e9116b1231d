"""Lays out one group of the comparison on the CPU as text."""

from typing import Any

from cpu_groups import BASELINE, CONTENDERS
from report import aligned, figure

Result = dict[str, Any]

# The heading, the figure and its format. A column is shown for each contender that has the figure.
COLUMNS = (
    ("ms", "ms", ".3f"),
    ("speed-up", "speedup", ".2f"),
    ("MB", "peak_mb", ".0f"),
    ("GFLOP/s", "gflops", ".1f"),
    ("of peak", "share_of_peak", ".0%"),
    ("GB/s", "weight_gb_per_s", ".1f"),
    ("error", "relative_error", ".1e"),
)
SHORT_NAMES = dict(zip(CONTENDERS, ("weft", "ORT", "OV"), strict=True))
OF_WEFT_ALONE = ("gflops", "weight_gb_per_s", "relative_error")  # The report has the others' too.


def table(name: str, group: Result) -> str:
    workloads = group["workloads"]
    columns = [["", "workload", *workloads, "geometric mean"]]
    for heading, key, style in COLUMNS:
        for contender, mean in group["mean_speedup"].items():
            values = [each["contenders"][contender].get(key) for each in workloads.values()]
            is_hidden = (key, contender) == ("speedup", BASELINE) or (
                key in OF_WEFT_ALONE and contender != "weft"
            )
            if not is_hidden and any(value is not None for value in values):
                last = figure(mean, style) if key == "speedup" else ""
                columns.append([SHORT_NAMES[contender], heading, *(figure(v, style) for v in values), last])
    rows = [list(row) for row in zip(*columns, strict=True)]
    lines = [f"{name}: {group['title']}", *aligned(rows if len(workloads) > 1 else rows[:-1])]
    for each in group["targets"]:
        verdict = "met" if each["met"] else f"MISSED by {', '.join(each['missed_by'])}"
        lines.append(f"{each['target']} (worst {figure(each['worst'], '.4g')}): {verdict}")
    return "\n".join(line.rstrip() for line in lines) + "\n"
