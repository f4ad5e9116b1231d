"""The files that hold one exported float32 model, which can be read without PyTorch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from command import Array

Inputs = dict[str, Array]


@dataclass(frozen=True)
class Model:
    """The stem is a workload's name, with "-b8" for batch 8 or "-any" for an open length."""

    folder: Path
    stem: str

    def file(self, suffix: str) -> Path:
        return self.folder / f"{self.stem}.{suffix}"

    @property
    def is_exported(self) -> bool:
        """The description is written last, so an interrupted export does not count."""
        return self.file("json").is_file()

    def description(self) -> dict[str, Any]:
        """The names of the "inputs", and the "work" of one call: its operations and its weights' bytes."""
        return dict(json.loads(self.file("json").read_text()))

    def inputs(self) -> Inputs:
        return {name: np.load(self.file(f"{name}.npy")) for name in self.description()["inputs"]}

    def expected(self) -> Array:
        """PyTorch's answer to the inputs."""
        return np.asarray(np.load(self.file("expected.npy")))

    def sentences(self) -> list[Inputs]:
        """The requests of a model with an open length. The file holds them joined along that axis."""
        with np.load(self.file("traffic.npz")) as traffic:
            cuts = np.cumsum(traffic["lengths"])[:-1]
            return [{"ids": ids, "mask": np.ones_like(ids)} for ids in np.split(traffic["ids"], cuts, axis=1)]

    def expected_of_sentences(self) -> list[Array]:
        with np.load(self.file("traffic.npz")) as traffic:
            return np.split(traffic["expected"], np.cumsum(traffic["lengths"])[:-1], axis=1)
