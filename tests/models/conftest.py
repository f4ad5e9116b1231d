"""What the tests of decoders share."""

import json
import subprocess
from collections import Counter

import pytest


@pytest.fixture
def example(program):
    return str(program.parent / "examples/generate_tokens")


@pytest.fixture
def check_tied_decoder(program, example, tmp_path):
    """Checks a small decoder's plan, its timing, and its tokens on the CPU and on the simulated GPU."""

    def weft(*arguments):
        return subprocess.run([program, *arguments], check=True, capture_output=True, text=True).stdout

    def check(model, prompt, expected, layers):
        assert len(set(expected)) > 3
        saved = tmp_path / "tied.weft"
        weft("convert", model, saved, "--kv-cache", "40")
        for arguments in ([saved], [model, "--kv-cache", "40", "--precision", "fp16"]):
            plan = json.loads(weft("inspect", *arguments, "--plan", "--json"))["plan"]
            steps = Counter(step["op"] for step in plan)
            assert (steps["attention"], steps["scatter"]) == (layers, 2 * layers)
            assert not [step for step in plan if step["op"] != "scatter" and ",40,16]" in json.dumps(step)]
        for path in (model, saved):
            assert (
                json.loads(weft("bench", path, "--device", "cpu", "--iterations", "50", "--json"))[
                    "iterations"
                ]
                == 50
            )

        commands = [[example, "-c", model]]
        simulator = program.parent / "tests/simulator/libweft_simulator.so"
        if simulator.exists():
            commands.append(["env", f"LD_PRELOAD={simulator}", example, "-g", saved])
        for command in commands:
            numbers = map(str, [len(expected), *prompt])
            result = subprocess.run([*command, *numbers], check=True, capture_output=True, text=True)
            assert "simulator-error:" not in result.stderr
            assert [int(word) for word in result.stdout.split()] == expected

    return check
