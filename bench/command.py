"""Drives the weft command, with tensors passed as .npy files."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class WeftError(Exception):
    """The command failed; the text is what it printed."""


@dataclass(frozen=True)
class Weft:
    """The command, a folder for its files, and the options that all its calls share."""

    program: Path
    folder: Path
    options: tuple[str, ...] = ()

    def run(self, model: Path, inputs: dict[str, Array]) -> Array:
        """The model's first output."""
        return self.outputs(model, inputs, 1)[0]

    def outputs(self, model: Path, inputs: dict[str, Array], count: int) -> list[Array]:
        """The model's first `count` outputs."""
        self._call("run", model, inputs, "--output-dir", str(self.folder))
        return [np.load(self.folder / f"output_{index}.npy") for index in range(count)]

    def bench(
        self, model: Path, inputs: dict[str, Array], iterations: int, warmup: int, *options: str
    ) -> dict[str, Any]:
        counts = ("--iterations", str(iterations), "--warmup", str(warmup))
        return dict(json.loads(self._call("bench", model, inputs, *counts, *options, "--json")))

    def convert(self, model: Path, inputs: dict[str, Array], result: Path, *options: str) -> str:
        """What the command reports."""
        return self._call("convert", model, inputs, str(result), *options)

    def _call(self, verb: str, model: Path, inputs: dict[str, Array], *options: str) -> str:
        command = [str(self.program), verb, str(model), *self.options, *options]
        for index, (name, array) in enumerate(inputs.items()):
            path = self.folder / f"input_{index}.npy"
            np.save(path, array)
            command += ["--input", f"{name}={path}"]
        uncached = os.environ | {"WEFT_CACHE_DIR": "off"}
        result = subprocess.run(command, capture_output=True, text=True, check=False, env=uncached)
        if result.returncode != 0:
            raise WeftError(f"weft {verb} ended with status {result.returncode}: {result.stderr.strip()}")
        return result.stdout


def relative_error(got: Array, want: Array) -> float:
    """The norm of the difference over the norm of `want`. Nothing is broadcast."""
    if got.shape != want.shape:
        raise ValueError(f"the output has shape {got.shape}, not {want.shape}")
    exact = want.astype(np.float64)
    return float(np.linalg.norm(got - exact) / np.linalg.norm(exact))
