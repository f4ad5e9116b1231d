"""The weft command under test: $WEFT_COMMAND, or build/weft."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from command import Weft


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    """No test touches the user's cache, or depends on another through it."""
    monkeypatch.setenv("WEFT_CACHE_DIR", "off")


@pytest.fixture(scope="session")
def program(pytestconfig):
    return Path(os.getenv("WEFT_COMMAND", pytestconfig.rootpath / "build/weft")).resolve()


@pytest.fixture
def weft_at(program, tmp_path):
    """Gives the command at a precision."""
    return lambda precision: Weft(program, tmp_path, ("--precision", precision))


@pytest.fixture
def weight_gradients(program, tmp_path):
    """Gives the gradients of sum(a model's first output * seed), by the weights' names."""

    def differentiate(model, inputs, seed):
        np.save(tmp_path / "seed.npy", seed)
        for index, x in enumerate(inputs):
            np.save(tmp_path / f"input_{index}.npy", x)
        driver = program.parent / "tests/weft_model_gradients"
        names = subprocess.check_output([driver, model, tmp_path], text=True).splitlines()
        return {name: np.load(tmp_path / f"gradient_{index}.npy") for index, name in enumerate(names)}

    return differentiate
