"""The layout of ONNX's own tests: test_data_set_N/ beside model.onnx."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

Arrays = Sequence[NDArray[Any]]


def model_path(case: Path) -> Path:
    case.mkdir(parents=True, exist_ok=True)
    return case / "model.onnx"


def write_data_sets(case: Path, sets: Sequence[tuple[Arrays, Arrays]]) -> None:
    """Each set is its inputs and its outputs, which take their names from the case's model."""
    graph = onnx.load(model_path(case), load_external_data=False).graph
    for number, (inputs, outputs) in enumerate(sets):
        folder = case / f"test_data_set_{number}"
        folder.mkdir()
        for side, values, arrays in (("input", graph.input, inputs), ("output", graph.output, outputs)):
            for index, (value, array) in enumerate(zip(values, arrays, strict=True)):
                tensor = onnx.numpy_helper.from_array(array, value.name)
                onnx.save_tensor(tensor, folder / f"{side}_{index}.pb")
