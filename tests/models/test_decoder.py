"""A small Llama with its cache as inputs under Optimum's names: steps, padding and tying."""

import warnings

import numpy as np
import onnxruntime
import pytest
import torch
import transformers

from command import WeftError, relative_error
from libweft import Session

LAYERS, KEY_HEADS, HEAD, VOCABULARY = 2, 2, 16, 64
CACHE = [f"past_key_values.{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]


class Decoder(torch.nn.Module):
    """Gives the hidden states, then the cache."""

    def __init__(self, attention):
        super().__init__()
        torch.manual_seed(0)
        config = transformers.LlamaConfig(
            vocab_size=VOCABULARY,
            hidden_size=2 * KEY_HEADS * HEAD,
            intermediate_size=64,
            num_hidden_layers=LAYERS,
            num_attention_heads=2 * KEY_HEADS,
            num_key_value_heads=KEY_HEADS,
            # Large enough for positions to decide where a token attends.
            initializer_range=0.2,
            attn_implementation=attention,
        )
        self.model = transformers.LlamaModel(config)

    def forward(self, tokens, mask, positions, past):
        cache = transformers.DynamicCache()
        for layer in range(LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        states = self.model(tokens, mask, positions, cache).last_hidden_state
        return states, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def request_for(mask, start=0, cache=None):
    """The inputs for the tokens from `start` to the end of `mask`."""
    batch, end = mask.shape
    tokens = np.random.default_rng(0).integers(0, VOCABULARY, (end, batch)).T
    positions = np.maximum(mask.cumsum(1) - 1, 0)
    cache = cache or [np.zeros((batch, KEY_HEADS, start, HEAD), np.float32) for _ in CACHE]
    inputs = {"input_ids": tokens[:, start:], "attention_mask": mask, "position_ids": positions[:, start:]}
    return {
        name: np.array(x, order="C") for name, x in (inputs | dict(zip(CACHE, cache, strict=True))).items()
    }


def left_padded(length, padding):
    """Two sequences, of which the second is padded."""
    return (np.arange(length) >= np.array([[0], [padding]])).astype(np.int64)


# sdpa masks with -inf, or from opset 23 on with booleans in ONNX's Attention; eager with the lowest float.
@pytest.fixture(
    scope="module",
    params=[("sdpa", False, 17), ("eager", False, 17), ("sdpa", True, 18), ("sdpa", True, 23)],
    ids=["sdpa-script", "eager-script", "sdpa-dynamo", "attention-dynamo"],
)
def model(request, tmp_path_factory):
    attention, dynamo, opset = request.param
    inputs = request_for(left_padded(7, 1), start=4)
    tensors = [torch.from_numpy(x) for x in inputs.values()]
    axes = {name: {0: "batch", 1: "tokens"} for name in ("input_ids", "position_ids")}
    axes |= {"attention_mask": {0: "batch", 1: "keys"}} | {name: {0: "batch", 2: "past"} for name in CACHE}
    shapes = [dict.fromkeys(axes[name], torch.export.Dim.DYNAMIC) for name in inputs]
    path = tmp_path_factory.mktemp("decoder") / ("dynamo.onnx" if dynamo else "script.onnx")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Decoder(attention).eval(),
            (*tensors[:3], tensors[3:]),
            path,
            input_names=list(inputs),
            output_names=["states", *(name.replace("past_key_values", "present") for name in CACHE)],
            opset_version=opset,
            dynamo=dynamo,
            verbose=False,
            **({"dynamic_shapes": (*shapes[:3], shapes[3:])} if dynamo else {"dynamic_axes": axes}),
        )
    return path


def expected_states(model, inputs):
    return onnxruntime.InferenceSession(model).run(None, inputs)[0]


def test_steps_give_what_one_pass_gives(weft_at, model):
    weft = weft_at("model")
    mask = left_padded(6, 2)
    whole, *whole_cache = weft.outputs(model, request_for(mask), 1 + len(CACHE))
    assert relative_error(whole[mask == 1], expected_states(model, request_for(mask))[mask == 1]) < 1e-5

    steps, cache = [], None
    for start, end in [(0, 3), (3, 4), (4, 6)]:
        states, *cache = weft.outputs(model, request_for(mask[:, :end], start, cache), 1 + len(CACHE))
        steps.append(states)
    assert relative_error(np.concatenate(steps, 1)[mask == 1], whole[mask == 1]) < 1e-5
    assert relative_error(np.stack(cache)[..., 2:, :], np.stack(whole_cache)[..., 2:, :]) < 1e-5


def test_left_padding_stays_right_in_fp16(weft_at, model):
    inputs = request_for(left_padded(12, 7))
    states = weft_at("fp16").run(model, inputs)
    is_token = inputs["attention_mask"] == 1
    assert np.isfinite(states).all()
    assert relative_error(states[is_token], expected_states(model, inputs)[is_token]) < 1e-2


def test_late_positions_stay_right_in_fp16(weft_at, model):
    inputs = request_for(np.ones((1, 600), np.int64))
    states = weft_at("fp16").run(model, inputs)
    assert relative_error(states[:, -50:], expected_states(model, inputs)[:, -50:]) < 1e-2


def test_a_tied_cache_generates_the_same_tokens(check_tied_decoder, model):
    """There are as many hidden states as words, so they serve as logits."""
    tokens = [5, 17, 3]
    for _ in range(8):
        inputs = request_for(np.ones((1, len(tokens)), np.int64)) | {"input_ids": np.array([tokens])}
        tokens.append(int(expected_states(model, inputs)[0, -1].argmax()))
    check_tied_decoder(model, tokens[:3], tokens[3:], LAYERS)


def test_a_tied_cache_of_padded_sequences(program, model):
    library = program.parent / "shared/libweft.so"
    # The older exporter flattens a batch's mask, so a token's place in it depends on the past's length.
    if model.stem == "script":
        with pytest.raises(WeftError, match=r"Flatten.*its shape depends on the past's length"):
            Session(library, model, threads=1, capacity=9, batch=2)
        return
    mask = left_padded(6, 2)
    inputs = request_for(mask)
    session = Session(library, model, threads=1, capacity=9, batch=2)
    steps = [
        session.run({name: inputs[name][:, start:end] for name in ("input_ids", "attention_mask")})
        for start, end in [(0, 3), (3, 4), (4, 6)]
    ]
    assert (
        relative_error(np.concatenate(steps, 1)[mask == 1], expected_states(model, inputs)[mask == 1]) < 1e-5
    )
