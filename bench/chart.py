#!/usr/bin/env python3
"""Draws the README's SVG charts from the reports in profiles/, or from the one report that is named.

The GPU's chart is also shown between the README's latency markers.
"""

import argparse
import html
import json
import os
import re
import statistics
import sys
from pathlib import Path
from typing import Any

from cpu_groups import CONTENDERS

Result = dict[str, Any]

MARKED = re.compile(r"(<!-- latency -->\n).*?(<!-- /latency -->)", re.DOTALL)
WIDTH, MARGIN, BARS_LEFT, BARS_WIDTH, TOP, ROW, BAR = 760, 16, 130, 440, 70, 44, 15
WEFT_COLOUR, PEER_COLOUR = "#1f6feb", "#8c959f"
CPU_COLOURS = dict(zip(CONTENDERS, (WEFT_COLOUR, PEER_COLOUR, "#d0d7de"), strict=True))
BOLD = 'font-weight="bold"'


def times_of(report: Result) -> dict[str, tuple[float, float]]:
    """weft's and the best peer's, by workload. Refuses a report that could mislead."""
    if not report.get("gpu") or not report.get("workloads"):
        raise ValueError("the report holds no measurement on a GPU")
    for name, summary in report["workloads"].items():
        if not summary.get("speedup"):
            raise ValueError(f"{name} has no speed-up: it failed, or its answer was wrong")
    return {name: (each["weft_us"], each["best_peer_us"]) for name, each in report["workloads"].items()}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {style}>{html.escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str, label: str) -> str:
    shape = f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR}" fill="{colour}"/>'
    return shape + text(x + width + 6, y + 12, label)


def svg(title: str, height: int, lines: list[str]) -> str:
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(MARGIN, 24, title, BOLD),
    ]
    return "\n".join([*opening, *lines, "</svg>\n"])


def draw(report: Result) -> str:
    times = times_of(report)
    scale = BARS_WIDTH / max(max(pair) for pair in times.values())
    lines = [
        bar(BARS_LEFT, 38, BAR, WEFT_COLOUR, "weft"),
        bar(BARS_LEFT + 80, 38, BAR, PEER_COLOUR, "PyTorch at its best"),
    ]
    for row, (name, (weft, peer)) in enumerate(times.items()):
        y = TOP + ROW * row
        lines += [
            text(MARGIN, y + 20, name),
            bar(BARS_LEFT, y, weft * scale, WEFT_COLOUR, f"{weft:.1f}"),
            bar(BARS_LEFT, y + BAR + 2, peer * scale, PEER_COLOUR, f"{peer:.1f}"),
            text(WIDTH - MARGIN, y + 20, f"{peer / weft:.2f} times", f'text-anchor="end" {BOLD}'),
        ]
    return svg(f"Median microseconds from launch to sync on {report['gpu']}", TOP + ROW * len(times), lines)


def speeds_of(report: Result) -> dict[str, list[tuple[float, str]]]:
    """Each contender's speed-up at batch 1 with its label, by row. Refuses a report that could mislead."""
    if not report["complete"]:
        raise ValueError("the report is of a partial run")
    group = report["groups"]["batch1"]
    rows = {}
    for name, summary in group["workloads"].items():
        figures = [summary["contenders"][contender] for contender in CONTENDERS]
        if not all(each.get("speedup") for each in figures):
            raise ValueError(f"{name} has no speed-up: a contender failed, or its answer was wrong")
        rows[name] = [(each["speedup"], f"{each['speedup']:.2f} ({each['ms']:.4g} ms)") for each in figures]
    means = [group["mean_speedup"][contender] for contender in CONTENDERS]
    return rows | {"geometric mean": [(mean, f"{mean:.2f}") for mean in means]}


def draw_cpu(report: Result) -> str:
    """The bars are speeds, as the times differ ten thousand times over."""
    rows = speeds_of(report)
    scale = BARS_WIDTH / max(speed for speeds in rows.values() for speed, _ in speeds)
    pitch = ROW + BAR + 2
    lines = [
        bar(BARS_LEFT + 140 * index, 38, BAR, CPU_COLOURS[contender], title)
        for index, (contender, title) in enumerate(CONTENDERS.items())
    ]
    for row, (name, speeds) in enumerate(rows.items()):
        y = TOP + pitch * row
        lines.append(text(MARGIN, y + BAR + 14, name))
        for index, ((speed, label), colour) in enumerate(zip(speeds, CPU_COLOURS.values(), strict=True)):
            lines.append(bar(BARS_LEFT, y + (BAR + 2) * index, speed * scale, colour, label))
    machine = f"{report['hardware']['cores']} cores of {report['hardware']['cpu']}"
    return svg(f"Speed over ONNX Runtime's, float32, batch 1, {machine}", TOP + pitch * len(rows), lines)


def publish(report: Result, chart: Path, readme: Path) -> None:
    """Changes neither file unless it can change both."""
    picture = draw(report)
    mean = statistics.geometric_mean(peer / weft for weft, peer in times_of(report).values())
    section = (
        f"On {html.escape(report['gpu'])}, weft runs at {mean:.2f} times the speed of PyTorch's best "
        f"(the geometric mean; [method](docs/reference/benchmarks.md)).\n\n"
        f"![The latency of weft and PyTorch on each workload]({os.path.relpath(chart, readme.parent)})\n"
    )
    page, count = MARKED.subn(lambda match: match[1] + section + match[2], readme.read_text())
    if count != 1:
        raise ValueError(f"{readme} needs one <!-- latency --> line, and a <!-- /latency --> after it")
    chart.write_text(picture)
    readme.write_text(page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", nargs="?", type=Path)
    parser.add_argument("--chart", type=Path, default="profiles/latency.svg")
    parser.add_argument("--cpu-chart", type=Path, default="docs/images/cpu.svg")
    parser.add_argument("--readme", type=Path, default="README.md")
    arguments = parser.parse_args()
    usual = [path for path in (Path("profiles/cpu.json"), Path("profiles/latency.json")) if path.exists()]
    if not arguments.report and not usual:
        sys.exit("Cannot draw: there is no profiles/cpu.json or profiles/latency.json")
    for path in [arguments.report] if arguments.report else usual:
        try:
            report = json.loads(path.read_text())
            if "groups" in report:
                arguments.cpu_chart.write_text(draw_cpu(report))
            else:
                publish(report, arguments.chart, arguments.readme)
        except (OSError, ValueError) as error:
            sys.exit(f"Cannot draw {path}: {error}")


if __name__ == "__main__":
    main()
