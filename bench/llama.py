"""One token of a Llama with a filled cache: as a file whose cache weft ties, and as a step for PyTorch."""

from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

PAST = 256  # How many tokens the cache holds when the timed one comes.
CAPACITY = 2 * PAST


def of_smollm2_size() -> transformers.LlamaConfig:
    return transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
        initializer_range=576**-0.5,  # With less, attention is so even that positions hardly matter.
    )


def centred_warmup(iterations: int, least: int) -> int:
    """Each launch adds a token, and a full cache is emptied. After this many, the rest centre on PAST."""
    return least + (PAST - iterations // 2 - least) % CAPACITY


class WithPast(nn.Module):
    """The last position's logits in float16, then the longer cache."""

    def __init__(self, model: transformers.LlamaForCausalLM) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache: Any = transformers.DynamicCache()
        for index in range(len(past) // 2):
            cache.update(past[2 * index], past[2 * index + 1], index)
        states = self.model.model(ids, mask, positions, cache).last_hidden_state
        logits = self.model.lm_head(states[:, -1]).half()
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def export(model: transformers.LlamaForCausalLM, path: Path) -> None:
    """With Optimum's names and exporter. The dimension "tokens" counts the new ones."""
    config: Any = model.config
    past, count = 4, 3
    parts = [f"{index}.{kind}" for index in range(config.num_hidden_layers) for kind in ("key", "value")]
    shape = (1, config.num_key_value_heads, past, config.head_dim)
    cache = {f"past_key_values.{part}": torch.zeros(shape) for part in parts}
    inputs = {
        "input_ids": torch.ones(1, count, dtype=torch.int64),
        "attention_mask": torch.ones(1, past + count, dtype=torch.int64),
        "position_ids": torch.arange(past, past + count)[None],
    } | cache
    axes = {"attention_mask": {1: "keys"}} | {name: {2: "past"} for name in cache}
    axes |= {f"present.{part}": {2: "keys"} for part in parts}
    axes |= {name: {1: "tokens"} for name in ("input_ids", "position_ids")}
    torch.onnx.export(
        WithPast(model).eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


class CachedLayer(nn.Module):
    """A layer with a static cache, whose last row is the new token's. So attention needs no mask."""

    keys: Tensor
    values: Tensor

    def __init__(self, layer: nn.Module, keys: Tensor, values: Tensor) -> None:
        super().__init__()
        self.layer: Any = layer
        self.register_buffer("keys", nn.functional.pad(keys, (0, 0, 0, 1)))
        self.register_buffer("values", nn.functional.pad(values, (0, 0, 0, 1)))

    def forward(self, x: Tensor, position: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        layer, attention = self.layer, self.layer.self_attn
        normed = layer.input_layernorm(x)
        query, key, value = (
            project(normed).view(1, -1, 1, attention.head_dim)
            for project in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        query, key = apply_rotary_pos_emb(query, key, cos, sin)
        self.keys.index_copy_(2, position, key)
        self.values.index_copy_(2, position, value)
        mixed = nn.functional.scaled_dot_product_attention(query, self.keys, self.values, enable_gqa=True)
        x = x + attention.o_proj(mixed.reshape(x.shape))
        output: Tensor = x + layer.mlp(layer.post_attention_layernorm(x))
        return output


class Step(nn.Module):
    """The logits after the token that follows `prompt`. Its shapes are fixed, so it can be captured."""

    cos: Tensor
    sin: Tensor

    def __init__(self, model: transformers.LlamaForCausalLM, prompt: Tensor) -> None:
        super().__init__()
        self.model = model
        filled = model.model(prompt, use_cache=True, return_dict=True)
        self.layers = nn.ModuleList(
            CachedLayer(layer, past.keys, past.values)
            for layer, past in zip(model.model.layers, filled.past_key_values.layers, strict=True)
        )
        # Tables, because angles that were computed in float16 would be wrong at late positions.
        cos, sin = model.model.rotary_emb(filled.last_hidden_state, torch.arange(prompt.shape[1] + 1)[None])
        self.register_buffer("cos", cos)
        self.register_buffer("sin", sin)

    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        x = self.model.model.embed_tokens(token)
        cos, sin = self.cos[:, position], self.sin[:, position]
        for layer in self.layers:
            x = layer(x, position, cos, sin)
        logits: Tensor = self.model.lm_head(self.model.model.norm(x[:, -1]))
        return logits
