"""The benchmark runs from end to end on the CPU, and never credits a wrong answer."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

import compare as comparison
import llama
import report
import targets
import trial
import workloads
from command import relative_error


def compare(pytestconfig, program, output):
    script = pytestconfig.rootpath / "bench/compare.py"
    options = ["--weft", program, "--device", "cpu", "--compile", "none", "--batch", "2", "--output", output]
    status = subprocess.run([sys.executable, script, "mlp", *options], check=False).returncode
    return status, json.loads(output.read_text())["workloads"]["mlp"]


def test_a_workload_is_checked_and_timed(pytestconfig, program, tmp_path):
    status, mlp = compare(pytestconfig, program, tmp_path / "latency.json")
    assert (status, mlp["failures"]) == (0, [])
    assert mlp["library_us"] == mlp["library"]["p50_us"]
    assert mlp["weft"]["shapes"] == {"x": [2, 784]}
    assert 0 < mlp["relative_error"] < 1e-2
    assert mlp["speedup"] == mlp["peers"]["eager"]["p50_us"] / mlp["weft"]["p50_us"]


def test_a_failing_command_fails_the_run_but_keeps_the_peers(pytestconfig, tmp_path):
    status, mlp = compare(pytestconfig, "/bin/false", tmp_path / "latency.json")
    assert status == 1
    assert "weft bench ended with status 1" in mlp["failures"][0]
    assert mlp["best_peer"] == "eager"
    assert "speedup" not in mlp


def summary(error):
    peers = {"eager": {"p50_us": 90}, "compile-default": {"p50_us": 30}}
    return report.summarise({"weft": {"p50_us": 10}, "peers": peers, "relative_error": error}, [], [])


def test_the_speedup_is_over_the_fastest_peer():
    assert (summary(1e-3)["best_peer"], summary(1e-3)["speedup"]) == ("compile-default", 3)


@pytest.mark.parametrize("error", [1e-2, math.inf, math.nan])
def test_a_wrong_answer_has_no_speedup(error):
    wrong = summary(error)
    assert wrong["failures"]
    assert report.mean_speedup({"right": summary(1e-3), "wrong": wrong}) is None
    json.dumps(report.as_json(wrong), allow_nan=False)


@pytest.mark.parametrize(("one_lane_us", "failures"), [(15, []), (14, ["lanes gain 1.4 times, not 1.5"])])
def test_lanes_must_gain_enough(one_lane_us, failures):
    result = {"weft": {"p50_us": 10}, "one_lane": {"p50_us": one_lane_us}, "peers": {}}
    workloads = {"towers": report.summarise(result, [], [])}
    assert workloads["towers"]["failures"] == failures
    assert f"{one_lane_us / 10:.2f}" in report.table(
        {"workloads": workloads, "gpu": "", "mean_speedup": None}
    )


def test_an_output_of_another_shape_is_not_broadcast():
    with pytest.raises(ValueError, match="shape"):
        relative_error(np.ones(4), np.ones((1, 4)))


def run_stages(name, program, folder):
    settings = trial.Settings(program, folder, "cpu", "auto", 1, 128, iterations=3, warmup=1, threads=1)
    with torch.no_grad():
        stages = trial.EXTRAS[name](name, settings)
        for stage in (stages.export, stages.time_weft, stages.check_weft, stages.time_eager):
            stage()
    return stages, report.summarise(stages.result, [], [])


def test_a_decoder_is_timed_for_one_token_after_the_same_text(monkeypatch, program, tmp_path):
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=1 / 8,
    )
    monkeypatch.setattr(llama, "of_smollm2_size", lambda: config)
    _, result = run_stages("llama", program, tmp_path)
    assert result["weft"]["shapes"] == {"input_ids": [1, 1]}
    assert 0 < result["relative_error"] < result["tolerance"] == 1e-2
    assert 0 < result["peers"]["eager"]["relative_error"] < 1e-2


@pytest.mark.parametrize("iterations", [1, 3, 500, 2000])
def test_a_decoders_timed_launches_centre_on_the_peers_past(iterations):
    warmup = llama.centred_warmup(iterations, least=50)
    assert warmup >= 50
    assert abs(np.median((warmup + np.arange(iterations)) % llama.CAPACITY) - llama.PAST) <= 1


def test_a_quantised_encoder_is_checked_against_its_float_weights(monkeypatch, program, tmp_path):
    monkeypatch.setitem(workloads.ARCHITECTURES, "minilm", lambda: workloads.encoder(width=96, layers=1))
    stages, result = run_stages("minilm_int8", program, tmp_path)
    assert stages.model.stat().st_size < stages.model.with_suffix(".onnx").stat().st_size / 3
    assert result["peers"]["eager"]["relative_error"] < result["relative_error"] < result["tolerance"] == 2e-2
    for error, is_right in [(1.9e-2, True), (2e-2, False)]:
        assert ("speedup" in report.summarise(stages.result | {"relative_error": error}, [], [])) == is_right


def arguments_for(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["compare.py", "--device", "cpu", "--weft", sys.executable, *words])
    return comparison.parse_arguments()


def test_the_extras_run_last_and_stay_out_of_the_mean_and_the_targets(monkeypatch, tmp_path):
    turns = []

    def run_trials(names, *_):
        turns.append(names)
        times = {"weft": {"p50_us": 10, "p99_us": 10}, "relative_error": 0}
        peers = {"compile-default": {"p50_us": 1 if "llama" in names else 30}}
        return {name: report.summarise(times | {"peers": peers}, [], []) for name in names}

    monkeypatch.setattr(comparison, "run_trials", run_trials)
    results = comparison.compare(arguments_for(monkeypatch), tmp_path)
    assert turns == [list(workloads.ARCHITECTURES), ["llama", "minilm_int8"]]
    assert list(results["workloads"]) == list(workloads.ARCHITECTURES)
    assert results["extras"]["llama"]["speedup"] == 0.1
    assert targets.missed(results, is_complete=True) == []
    assert report.table(results).endswith("without llama and minilm_int8: 3.00")
    assert "\nllama " in report.table(results)
    assert comparison.compare(arguments_for(monkeypatch, "llama"), tmp_path)["mean_speedup"] is None


def test_the_decoder_has_one_size(monkeypatch, capsys):
    assert arguments_for(monkeypatch, "--batch", "8").workloads == list(workloads.ARCHITECTURES)
    with pytest.raises(SystemExit):
        arguments_for(monkeypatch, "llama", "--batch", "8")
    assert "llama takes one token" in capsys.readouterr().err
