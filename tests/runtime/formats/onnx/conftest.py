"""Running small ONNX models beside ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest

from command import Weft


@pytest.fixture
def expect_agreement(program, tmp_path):
    """Compares a model on the CPU, and its .weft file on the reference, with ONNX Runtime."""

    def expect(model, inputs, tolerance=1e-5):
        model.ir_version = 10
        path, converted = tmp_path / "model.onnx", tmp_path / "model.weft"
        onnx.save(model, path)
        wanted = onnxruntime.InferenceSession(path).run(None, inputs)
        Weft(program, tmp_path).convert(path, {}, converted)
        for device, file in (("cpu", path), ("reference", converted)):
            outputs = Weft(program, tmp_path, ("--device", device)).outputs(file, inputs, len(wanted))
            for got, want in zip(outputs, wanted, strict=True):
                np.testing.assert_allclose(
                    got, want, rtol=tolerance, atol=tolerance, strict=True, err_msg=device
                )

    return expect
