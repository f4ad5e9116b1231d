"""Decoders from onnxruntime-genai's builder generate ONNX Runtime's tokens, with a tied cache."""

import dataclasses
import shutil

import numpy as np
import onnx
import pytest
import torch
import transformers
from tokenizers import Tokenizer

import decoding
import generate_text
from command import relative_error


@pytest.fixture(scope="module")
def source():
    return generate_text.download()


def trial_of(program, model, prompt):
    return decoding.Trial(
        program.parent / "shared/libweft.so", model, prompt, tokens=12, capacity=40, threads=2
    )


def smollm2(program, source, precision, folder):
    prompt = generate_text.ask(
        Tokenizer.from_file(str(source / "tokenizer.json")), "Where is the Eiffel Tower?"
    )
    return trial_of(program, generate_text.export(source, precision, folder), prompt)


def expected_tokens(trial):
    return decoding.decode(decoding.open_onnxruntime(trial), trial.prompt, trial.tokens)[0]


def test_float32_gives_the_same_tokens(program, source, tmp_path):
    trial = smollm2(program, source, "fp32", tmp_path)
    tokens = list(generate_text.generate(trial.model, trial.prompt, trial.tokens))
    assert tokens == expected_tokens(trial)
    assert "Champ de Mars" in Tokenizer.from_file(str(source / "tokenizer.json")).decode(tokens)
    shutil.rmtree(tmp_path)


def without_rounding(trial):
    """The builder's int4 file lets a runtime round the activations to 8 bits. This one does not."""
    model = onnx.load(trial.model, load_external_data=False)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 1
    path = trial.model.with_name("exact.onnx")
    path.write_bytes(model.SerializeToString())
    return dataclasses.replace(trial, model=path)


def logits_along(step, trial, tokens):
    """The last logits after the prompt, and after each of the tokens."""
    rows = [step(0, trial.prompt)[0, -1].copy()]
    rows += [step(len(trial.prompt) + index, [token])[0, -1].copy() for index, token in enumerate(tokens)]
    return np.stack(rows)


def test_int4_is_as_accurate_as_onnx_runtime(program, source, tmp_path):
    trial = smollm2(program, source, "int4", tmp_path)
    exact = without_rounding(trial)
    tokens = expected_tokens(exact)
    expected = logits_along(decoding.open_onnxruntime(exact), trial, tokens)
    assert relative_error(logits_along(decoding.open_weft(exact), trial, tokens), expected) < 1e-4
    ours, theirs = (
        relative_error(logits_along(open_runtime(trial), trial, tokens), expected)
        for open_runtime in (decoding.open_weft, decoding.open_onnxruntime)
    )
    assert ours < 1.5 * theirs


def test_a_tiny_model_with_a_window(program, source, check_tied_decoder, tmp_path):
    torch.manual_seed(0)
    config = transformers.MistralConfig(
        vocab_size=50,
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=64,
        sliding_window=5,
        initializer_range=0.2,
    )
    transformers.MistralForCausalLM(config).save_pretrained(tmp_path)
    for path in source.glob("tokenizer*"):
        shutil.copy(path, tmp_path)
    trial = trial_of(program, generate_text.export(tmp_path, "fp32", tmp_path / "onnx"), [5, 17, 3])
    check_tied_decoder(trial.model, trial.prompt, expected_tokens(trial), config.num_hidden_layers)
