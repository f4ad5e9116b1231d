"""The comparison on the CPU: its verdicts and chart from made-up figures, and one real run."""

import json
import math
import os
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

import chart
import cpu_rounds
import cpu_summary
import report
import workloads
from cpu_groups import EIGHT, OTHERS
from cpu_models import Model
from cpu_table import table
from cpu_worker import Worker

WORK = {"flops": 4e7, "weight_bytes": 8e7}


def contenders(speedup, **weft):
    peer = {"ms": 8, "peak_mb": 100, "relative_error": 0}
    return {"weft": peer | {"ms": 8 / speedup} | weft, "onnxruntime": peer, "openvino": peer | {"ms": 16}}


def groups(name, measured):
    work = dict.fromkeys(measured, WORK)
    return {name: cpu_summary.summarise_group(name, measured, work, {"peak": {"gflops": 100}})}


def eight(speedup, **others):
    return {name: contenders(speedup) for name in EIGHT} | others


@pytest.mark.parametrize(
    ("name", "measured", "missed"),
    [
        ("batch1", eight(2, mlp=contenders(0.86)), []),
        ("batch1", eight(2, mlp=contenders(0.84)), ["speed-up at least 0.85: mlp"]),
        ("batch1", eight(1.19), ["mean speed-up at least 1.2: the mean"]),
        ("batch1", {"mlp": contenders(1.19)}, []),
        ("batch8", eight(2, mlp=contenders(0.1)), []),
        ("thread1", eight(0.99), ["mean speed-up at least 1: the mean"]),
        ("others", {"vit_b_32": contenders(0.69)}, ["speed-up at least 0.7: vit_b_32"]),
        ("traffic", {"minilm": contenders(1)}, []),
        ("traffic", {"minilm": contenders(0.99)}, ["speed-up at least 1: minilm"]),
        ("startup", {"mlp": contenders(2, peak_mb=101)}, ["memory ratio at most 1: mlp"]),
    ],
)
def test_each_target_is_judged(name, measured, missed):
    judged = groups(name, measured)
    assert cpu_summary.missed(judged) == [f"{name}: {line}" for line in missed]
    assert table(name, judged[name]).count("MISSED") == len(missed)


@pytest.mark.parametrize(
    "weft", [{"ms": 1, "relative_error": 1e-4}, {"ms": 1, "relative_error": math.nan}, {"failure": "no"}]
)
def test_a_wrong_or_absent_answer_meets_no_target(weft):
    judged = groups("batch1", eight(2, bert=contenders(2) | {"weft": weft}))
    assert not any(each["met"] for each in judged["batch1"]["targets"])
    assert len(cpu_summary.failures(judged)) == 1
    assert table("batch1", judged["batch1"]).count("MISSED") == 3
    json.dumps(report.as_json(judged), allow_nan=False)
    with pytest.raises(ValueError, match="bert has no speed-up"):
        chart.draw_cpu({"complete": True, "groups": judged})


def test_rates_are_shares_of_the_best_right_round():
    right, wrong = {"rounds_ms": [2, 0.4], "relative_error": 0}, {"rounds_ms": [0.1], "relative_error": 1}
    peak = cpu_summary.peak_of({"weft": wrong, "openvino": right}, WORK)
    assert peak == {"gflops": 100, "contender": "openvino"}
    weft = cpu_summary.summarise_workload(contenders(2), WORK, peak)["contenders"]["weft"]
    assert (weft["gflops"], weft["share_of_peak"], weft["weight_gb_per_s"]) == (10, 0.1, 20)
    dense = cpu_summary.summarise_workload(contenders(2), WORK | {"flops": 4e9}, peak)
    assert "weight_gb_per_s" not in dense["contenders"]["weft"]


def test_turns_rotate_and_give_the_median_time_but_the_worst_error():
    assert "".join(cpu_rounds.turns({"a": [], "b": [], "c": [{"failure": "no"}]}, 2)) == "abba"
    samples = [{"version": "1", "ms": ms, "relative_error": 1 / ms} for ms in (9, 1, 2)]
    combined = cpu_rounds.combine(samples)
    assert (combined["ms"], combined["relative_error"]) == (2, 1)


def test_the_chart_is_to_scale_and_only_of_a_whole_run():
    judged = groups("batch1", {"mlp": contenders(4), "bert": contenders(1)})
    results = {"complete": True, "hardware": {"cpu": "<CPU>", "cores": 2}, "groups": judged}
    bars = ElementTree.fromstring(chart.draw_cpu(results)).findall("{*}rect")[4:]
    assert [float(bar.get("width")) for bar in bars] == [440, 110, 55, 110, 110, 55, 220, 110, 55]
    with pytest.raises(ValueError, match="partial"):
        chart.draw_cpu(results | {"complete": False})


def test_the_groups_name_every_workload():
    assert tuple(workloads.ARCHITECTURES) == EIGHT
    assert tuple(workloads.OTHER_ARCHITECTURES) == (*OTHERS, "square")


@pytest.fixture
def library(program):
    return program.parent / "shared/libweft.so"


def test_a_model_that_weft_refuses_is_reported(library, tmp_path):
    model = Model(tmp_path, "damaged")
    model.file("onnx").write_text("not a model")
    model.file("json").write_text('{"inputs": []}')
    with closing(Worker("weft", library, model, 0)) as worker:
        assert worker.measure("start")["failure"].startswith("WeftError")


def test_every_contender_runs_mlp(pytestconfig, library, tmp_path):
    command = [sys.executable, pytestconfig.rootpath / "bench/cpu.py", "mlp", "--library", library]
    options = ["--groups", "batch1", "startup", "--rounds", "1", "--seconds", "0"]
    environment = {**os.environ, "OUT": ""}
    status = subprocess.run([*command, *options], cwd=tmp_path, env=environment, check=False).returncode
    assert status in (0, report.EXIT_MISSED)
    assert not (tmp_path / "profiles").exists()
    written = (tmp_path / "build/cpu-partial.json").read_text()
    assert str(tmp_path) not in written
    results = json.loads(written)
    assert {"weft", "onnxruntime", "openvino"} <= set(results["versions"])
    assert results["groups"]["batch1"]["workloads"]["mlp"]["flops"] == 2 * np.dot(
        [784, 512, 512], [512, 512, 10]
    )
    for group in results["groups"].values():
        figures = group["workloads"]["mlp"]["contenders"].values()
        assert [each["relative_error"] < 1e-4 for each in figures] == [True] * 3
