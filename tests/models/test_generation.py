"""Decoders from onnxruntime-genai's builder generate ONNX Runtime's tokens, with a tied cache."""

import shutil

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


def test_float32_gives_the_same_tokens(program, example, source, tmp_path):
    trial = smollm2(program, source, "fp32", tmp_path)
    tokens = list(generate_text.generate([example, "-c"], trial.model, trial.prompt, trial.tokens))
    assert tokens == expected_tokens(trial)
    assert "Paris" in Tokenizer.from_file(str(source / "tokenizer.json")).decode(tokens)
    shutil.rmtree(tmp_path)


def test_int4_gives_close_logits(program, source, tmp_path):
    """The file lets a runtime round the activations to 8 bits, which each does in its own way."""
    trial = smollm2(program, source, "int4", tmp_path)
    ours, theirs = decoding.open_weft(trial), decoding.open_onnxruntime(trial)
    past, tokens = 0, trial.prompt
    for _ in range(trial.tokens):
        expected = theirs(past, tokens)
        assert relative_error(ours(past, tokens), expected) < 0.1
        past, tokens = past + len(tokens), [int(expected[0, -1].argmax())]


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
