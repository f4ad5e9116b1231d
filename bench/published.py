"""Models as people publish them, with requests for each. The benchmark and the model tests share them."""

import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import speak
from cpu_models import Inputs

KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PHONEMES = (
    "ðə wˈiːvə sˈat dˌaʊn at hɜː lˈuːm, and bɪɡˈan tə wˈɜːk ɒnðə blˈuː klˈɒθ"  # noqa: RUF001
    " ðat ʃiː hɐd pɹˈɒmɪst hɜː sˈɪstə bɪfˌɔː ðə wˈɪntə kˈeɪm."  # noqa: RUF001
)


def piper_request(length: int) -> Inputs:
    """With no noise, so that two runtimes can agree."""
    request = speak.request_for(PHONEMES[:length], speak.load_settings())
    return request | {"scales": np.array([0, 1, 0], np.float32)}


def kokoro_request(length: int) -> Inputs:
    """The voice is a seeded draw."""
    vocabulary = json.loads(Path(hf_hub_download(KOKORO, "tokenizer.json")).read_bytes())["model"]["vocab"]
    ids = [vocabulary[sound] for sound in f"${PHONEMES[:length]}$"]
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return {"input_ids": np.array([ids], np.int64), "style": style, "speed": np.ones(1, np.float32)}
