"""The published ONNX file of all-MiniLM-L6-v2 gives ONNX Runtime's embeddings."""

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model

import embed_sentences
from command import relative_error

SENTENCES = [
    "A cat sleeps on the warm windowsill.",
    "The kitten is napping in the sun by the window, and has been since breakfast.",
    "Interest rates rose again.",
    "Où est la gare ?",
]


@pytest.fixture(scope="module")
def model():
    return hf_hub_download(embed_sentences.REPOSITORY, "onnx/model.onnx")


@pytest.fixture(scope="module")
def inputs():
    batch = embed_sentences.tokenise(SENTENCES)
    assert not batch["attention_mask"].all(), "the batch must have padding"
    return batch


@pytest.fixture(scope="module")
def expected(model, inputs):
    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs)[0]


def test_token_states_match(weft_at, model, inputs, expected):
    np.testing.assert_allclose(weft_at("model").run(model, inputs), expected, rtol=1e-3, atol=1e-4)


def test_token_states_are_close_in_fp16(weft_at, model, inputs, expected):
    assert relative_error(weft_at("fp16").run(model, inputs), expected) < 1e-2


def test_the_file_from_onnx_runtimes_optimiser_matches(weft_at, tmp_path, model, inputs, expected):
    optimised = optimize_model(model, "bert", num_heads=12, hidden_size=384, opt_level=0)
    written = {node.op_type for node in optimised.nodes()}
    assert written >= {"Attention", "EmbedLayerNormalization", "SkipLayerNormalization", "BiasGelu"}
    path = tmp_path / "optimised.onnx"
    optimised.save_model_to_file(str(path))
    assert relative_error(weft_at("model").run(path, inputs), expected) < 1e-4
    assert relative_error(weft_at("fp16").run(path, inputs), expected) < 1e-2


def test_the_example_finds_the_paraphrase(program, inputs, expected):
    embeddings = embed_sentences.embed(SENTENCES)
    assert relative_error(embeddings, embed_sentences.pool(expected, inputs["attention_mask"])) < 1e-4
    assert np.argmax(embeddings[1:] @ embeddings[0]) == 0
