"""Models as people publish them, and requests for each. The benchmark and the model tests share them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
import torchvision
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

import speak
import workloads
from cpu_models import Inputs

MINILM = "Xenova/all-MiniLM-L6-v2"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PHONEMES = "ðə wˈiːvə sˈat dˌaʊn at hɜː lˈuːm, and bɪɡˈan tə wˈɜːk ɒnðə blˈuː klˈɒθ ðat ʃiː hɐd."  # noqa: RUF001


def download(repository: str, name: str) -> Path:
    return Path(hf_hub_download(repository, name))


def sentence(length: int) -> Inputs:
    ids = np.random.default_rng(length).integers(1000, 30000, (1, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def piper_request(length: int) -> Inputs:
    """With no noise, so that two runtimes can agree."""
    request = speak.request_for(PHONEMES[:length], speak.load_settings())
    return request | {"scales": np.array([0, 1, 0], np.float32)}


def kokoro_request(length: int) -> Inputs:
    """The voice is a seeded draw."""
    vocabulary = json.loads(download(KOKORO, "tokenizer.json").read_bytes())["model"]["vocab"]
    ids = [vocabulary[sound] for sound in f"${PHONEMES[:length]}$"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return {"input_ids": np.array([ids], np.int64), "style": style, "speed": np.ones(1, np.float32)}


def blotches(seed: int) -> torch.Tensor:
    """The places in such an image differ in their scores."""
    coarse = torch.rand(1, 3, 10, 10, generator=torch.Generator().manual_seed(seed))
    return torch.nn.functional.interpolate(coarse, size=(320, 320), mode="bilinear")


def export_detector(path: Path, classes: int = 91) -> Path:
    torch.manual_seed(0)
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights=None, weights_backbone=None, num_classes=classes, score_thresh=0.3
    ).requires_grad_(False)
    # With the statistics of real batches, values keep their size through the random layers.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    batch = torch.cat([blotches(seed) for seed in range(4)]) * 2 - 1
    network.head(list(network.backbone(batch).values()))
    for head in network.head.classification_head.module_list:
        head[-1].weight *= 3
    torch.onnx.export(
        network.eval(),
        (blotches(0),),
        path,
        input_names=["image"],
        output_names=["boxes", "scores", "labels"],
        opset_version=17,
        dynamo=False,
    )
    return path


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, inputs: Inputs) -> None:
        self.rest = iter([inputs])

    def get_next(self) -> Inputs | None:
        return next(self.rest, None)


def picture(seed: int) -> Inputs:
    return {"x": np.random.default_rng(seed).normal(size=(1, *workloads.IMAGE)).astype(np.float32)}


def export_qdq_resnet(path: Path) -> Path:
    workloads.build("resnet50").export(path, always_optimize=True)
    quantization.quantize_static(
        path, path, Samples(picture(0)), activation_type=quantization.QuantType.QUInt8, per_channel=True
    )
    return path


def export_int4_minilm(path: Path) -> Path:
    quantizer = MatMulNBitsQuantizer(onnx.load(download(MINILM, "onnx/model.onnx")))
    quantizer.process()
    onnx.save(quantizer.model.model, path)
    return path


@dataclass(frozen=True)
class Published:
    obtain: Callable[[Path], Path]  # It may write to the path that it is given.
    request: Callable[[int], Inputs]
    sizes: range  # Lengths, or seeds for a model of one shape.


LENGTHS = range(8, 129, 3)
MODELS = {
    "minilm_int8": Published(lambda _: download(MINILM, "onnx/model_quantized.onnx"), sentence, LENGTHS),
    "minilm_int4": Published(export_int4_minilm, sentence, LENGTHS),
    "resnet50_qdq": Published(export_qdq_resnet, picture, range(31)),
    "ssdlite": Published(export_detector, lambda seed: {"image": blotches(seed).numpy()}, range(31)),
    "piper": Published(lambda _: download(speak.REPOSITORY, speak.VOICE), piper_request, range(30, 81, 5)),
    "kokoro": Published(lambda _: download(KOKORO, "onnx/model.onnx"), kokoro_request, range(20, 51, 10)),
}
