"""torchvision's SSDlite, with its post-processing, finds what ONNX Runtime does."""

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision

CLASSES = 21


def image(seed):
    """Coarse blotches, so that the places in an image differ in their scores."""
    coarse = torch.rand(1, 3, 10, 10, generator=torch.Generator().manual_seed(seed))
    return torch.nn.functional.interpolate(coarse, size=(320, 320), mode="bilinear")


def export(path, classes):
    torch.manual_seed(0)
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights=None, weights_backbone=None, num_classes=classes, score_thresh=0.3
    ).requires_grad_(False)
    # With the statistics of real batches, values keep their size through the random layers.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    batch = torch.cat([image(seed) for seed in range(4)]) * 2 - 1
    network.head(list(network.backbone(batch).values()))
    for head in network.head.classification_head.module_list:
        head[-1].weight *= 3
    torch.onnx.export(
        network.eval(),
        (image(0),),
        path,
        input_names=["image"],
        output_names=["boxes", "scores", "labels"],
        opset_version=17,
        dynamo=False,
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("detector") / "ssdlite.onnx"
    export(path, CLASSES)
    return path


@pytest.mark.parametrize("seed", [0, 2])
def test_detections_match(weft_at, model, seed):
    inputs = {"image": image(seed).numpy()}
    boxes, scores, labels = onnxruntime.InferenceSession(model).run(None, inputs)
    got = weft_at("model").outputs(model, inputs, 3)
    assert len(set(labels)) > 1
    np.testing.assert_allclose(got[1], scores, atol=1e-4)
    # Two detections whose scores differ only by rounding may change places.
    order, expected = (np.lexsort((s, kinds)) for s, kinds in ((got[1], got[2]), (scores, labels)))
    np.testing.assert_array_equal(got[2][order], labels[expected])
    np.testing.assert_allclose(got[0][order], boxes[expected], atol=0.05)
