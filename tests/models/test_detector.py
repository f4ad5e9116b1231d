"""torchvision's SSDlite, with its post-processing, finds what ONNX Runtime does."""

import numpy as np
import onnxruntime
import pytest

from published import blotches, export_detector


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return export_detector(tmp_path_factory.mktemp("detector") / "ssdlite.onnx", classes=21)


@pytest.mark.parametrize("seed", [0, 2])
def test_detections_match(weft_at, model, seed):
    inputs = {"image": blotches(seed).numpy()}
    boxes, scores, labels = onnxruntime.InferenceSession(model).run(None, inputs)
    got = weft_at("model").outputs(model, inputs, 3)
    assert len(set(labels)) > 1
    np.testing.assert_allclose(got[1], scores, atol=1e-4)
    # Detections whose scores differ only by rounding may change places, or fall on either side of the last.
    clear = scores > scores[-1] + 2e-4
    assert clear.sum() > len(scores) / 2
    for box, label in zip(boxes[clear], labels[clear], strict=True):
        assert np.abs(got[0][got[2] == label] - box).max(axis=1).min() < 0.05
