"""ONNX Runtime as a model of Triton's Python back end, which joins a dynamic batch into one run."""

# ruff: noqa: E402
import os
import sys
from pathlib import Path
from typing import Any

sys.path[:0] = os.environ["PYTHONPATH"].split(os.pathsep)  # The back end's interpreter ignores it.

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        model = Path(arguments["model_repository"], arguments["model_version"], "model.onnx")
        self.session = onnxruntime.InferenceSession(model)
        self.inputs = [port.name for port in self.session.get_inputs()]
        self.output = self.session.get_outputs()[0].name

    def execute(self, requests: list[Any]) -> list[Any]:
        parts = {
            name: [triton.get_input_tensor_by_name(request, name).as_numpy() for request in requests]
            for name in self.inputs
        }
        (joined,) = self.session.run(
            [self.output], {name: np.concatenate(each) for name, each in parts.items()}
        )
        ends = np.cumsum([len(part) for part in parts[self.inputs[0]]])
        return [
            triton.InferenceResponse([triton.Tensor(self.output, y)]) for y in np.split(joined, ends[:-1])
        ]
