"""Attention, rotary positions and ONNX Runtime's own operators match ONNX Runtime, one node at a time."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper

MICROSOFT = "com.microsoft"
BATCH, TOKENS, HEADS, HEAD, PAST = 2, 3, 2, 8, 2
WIDTH, KEYS = HEADS * HEAD, PAST + TOKENS
generator = np.random.default_rng(0)


def floats(*shape):
    return generator.standard_normal(shape, np.float32)


def integers(limit, *shape, dtype=np.int32):
    return generator.integers(0, limit, shape, dtype)


def listed(*values):
    return np.array(values, np.int32)


def node(op, inputs, outputs="y", domain="", opset=23, **attributes):
    """None leaves an input out, and "-" an output."""
    feeds = {f"x{index}": x for index, x in enumerate(inputs) if x is not None}
    names = ["" if x is None else f"x{index}" for index, x in enumerate(inputs)]
    results = [name.strip("-") for name in outputs.split()]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return pytest.param(helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds, id=op)


def attention(*inputs, outputs="y", **attributes):
    heads = [floats(BATCH, count, TOKENS, HEAD) for count in (2 * HEADS, HEADS, HEADS)]
    return node("Attention", [*heads, *inputs], outputs, **attributes)


def packed(*inputs, outputs="y", width=3 * WIDTH, **attributes):
    projection = [floats(BATCH, TOKENS, 5), floats(5, width) / 2, floats(width)]
    return node("Attention", [*projection, *inputs], outputs, MICROSOFT, num_heads=HEADS, **attributes)


def multi_head(*inputs, outputs="y", **attributes):
    return node("MultiHeadAttention", inputs, outputs, MICROSOFT, num_heads=HEADS, **attributes)


def group_query(tokens, past, last_keys, *inputs, is_packed=False, **attributes):
    """Rotary heads need 16 elements. `past` is the length of the cache that is given."""
    batch = len(last_keys)
    parts = [floats(batch, tokens, 16 * heads) for heads in (2 * HEADS, HEADS, HEADS)]
    parts = [np.concatenate(parts, 2), None, None] if is_packed else parts
    cache = [None if past is None else floats(batch, HEADS, past, 16) for _ in range(2)]
    lengths = [listed(*last_keys), np.array(max(last_keys) + 1, np.int32)]
    attributes |= {"num_heads": 2 * HEADS, "kv_num_heads": HEADS}
    return node(
        "GroupQueryAttention", [*parts, *cache, *lengths, *inputs], "y keys values", MICROSOFT, **attributes
    )


def rotary(x, positions, pairs, **attributes):
    return node(
        "RotaryEmbedding", [x, positions, floats(9, pairs), floats(9, pairs)], "y", MICROSOFT, **attributes
    )


def embedding(segments, mask, positions, outputs):
    tables = [floats(9, WIDTH), floats(7, WIDTH), None if segments is None else floats(2, WIDTH)]
    inputs = [integers(9, BATCH, TOKENS), segments, *tables, floats(WIDTH), floats(WIDTH), mask, positions]
    return node("EmbedLayerNormalization", inputs, outputs, MICROSOFT)


X = floats(BATCH, TOKENS, WIDTH)
ROW, OTHER_ROW = floats(WIDTH), floats(WIDTH)
CACHE = floats(2, BATCH, HEADS, PAST, HEAD)
PADDING = listed([1, 1, 1], [1, 1, 0])
ANGLES = floats(9, HEAD // 2), floats(9, HEAD // 2), integers(9, BATCH, TOKENS, dtype=np.int64)

NODES = [
    attention(is_causal=1, scale=0.1),
    attention(np.tri(TOKENS, dtype=bool).T, softcap=1.5),
    attention(floats(BATCH, 1, TOKENS, KEYS), *CACHE, outputs="y keys values", is_causal=1),
    attention(None, *CACHE[:, :, :, :0], outputs="y keys values", is_causal=1),
    attention(None, None, None, np.array([3, 1]), opset=24),
    attention(None, None, None, np.array([3, 2]), opset=24, is_causal=1),
    attention(np.zeros((TOKENS, TOKENS), bool)),
    *(
        attention(
            floats(TOKENS, KEYS), *CACHE, outputs="y k v scores", softcap=2.0, qk_matmul_output_mode=mode
        )
        for mode in range(4)
    ),
    node("RotaryEmbedding", [X, *ANGLES], num_heads=HEADS, interleaved=1),
    node("RotaryEmbedding", [floats(BATCH, HEADS, TOKENS, 12), *ANGLES], rotary_embedding_dim=HEAD),
    packed(scale=0.2),
    packed(listed(3, 2)),
    packed(listed(3, 2, 1, 0)),
    packed(PADDING, mask_filter_value=-2.0),
    packed(listed([0, 0, 1], [0, 1, 1]), unidirectional=1, mask_filter_value=-100.0),
    packed(integers(2, BATCH, TOKENS, TOKENS), mask_filter_value=-100.0),
    packed(listed([1], [1])),
    packed(PADDING, None, floats(1, HEADS, TOKENS, TOKENS), width=40, qkv_hidden_sizes=[16, 16, 8]),
    packed(listed(5, 4), CACHE, outputs="y present", unidirectional=1),
    packed(outputs="y present"),
    embedding(integers(2, BATCH, TOKENS), PADDING, None, "y counts sum"),
    embedding(None, None, integers(7, 1, TOKENS), "y counts"),
    node(
        "SkipLayerNormalization",
        [X, X[::-1], ROW, OTHER_ROW, ROW],
        "y mean inverse sum",
        MICROSOFT,
        epsilon=0.1,
    ),
    node("SkipLayerNormalization", [X, X[1], ROW], domain=MICROSOFT),
    node(
        "SkipSimplifiedLayerNormalization", [X, X[::-1], ROW, OTHER_ROW], "y - - sum", MICROSOFT, epsilon=0.1
    ),
    node("SimplifiedLayerNormalization", [X, ROW], opset=14, epsilon=0.1),
    node("LayerNormalization", [X, ROW, OTHER_ROW], opset=12, axis=-1, epsilon=0.1, stash_type=1),
    *(node(op, [X], domain=MICROSOFT) for op in ("Gelu", "FastGelu", "QuickGelu")),
    *(node(op, [X, ROW], domain=MICROSOFT) for op in ("BiasGelu", "FastGelu")),
    node("FusedMatMul", [X, X[::-1]], domain=MICROSOFT, alpha=0.5, transB=1),
    node("FusedMatMul", [X, X[::-1]], domain=MICROSOFT, transA=1),
    rotary(X, integers(9, BATCH, TOKENS, dtype=np.int64), HEAD // 2),
    rotary(X, np.array([4]), HEAD // 2, interleaved=1),
    rotary(X, np.array([1]), 2, num_heads=HEADS, rotary_embedding_dim=4),
    rotary(floats(BATCH, HEADS, TOKENS, HEAD), integers(9, BATCH, TOKENS, dtype=np.int64), HEAD // 2),
    multi_head(X, X[::-1], floats(BATCH, TOKENS, 6), floats(2 * WIDTH + 6), scale=0.3),
    multi_head(X, floats(BATCH, KEYS, WIDTH), floats(BATCH, KEYS, WIDTH), None, listed(2, 4)),
    multi_head(X, X[::-1], -X, unidirectional=1),
    multi_head(X, X[::-1], -X, None, integers(2, BATCH, TOKENS, TOKENS), mask_filter_value=-2.0),
    multi_head(X, *floats(2, BATCH, HEADS, KEYS, HEAD), floats(3 * WIDTH), integers(2, BATCH, KEYS) | 1),
    multi_head(X, X[::-1], -X, None, None, floats(1, HEADS, TOKENS, KEYS), *CACHE, outputs="y keys values"),
    multi_head(
        X,
        X[::-1],
        -X,
        floats(3 * WIDTH),
        np.array([[1] * KEYS, [1, 0, 1, 1, 1]], np.int32),
        None,
        *CACHE,
        outputs="y keys values",
        unidirectional=1,
    ),
    group_query(TOKENS, None, [2, 2]),
    group_query(TOKENS, 0, [2, 2], *floats(2, 9, 8), is_packed=True, do_rotary=1),
    group_query(1, 4, [4, 2], *floats(2, 9, 8), do_rotary=1, rotary_interleaved=1),
    group_query(1, 9, [4, 2], softcap=1.5, scale=0.5),
    group_query(TOKENS, 4, [6], *floats(2, 9, 8), do_rotary=1, local_window_size=3),
    group_query(4, None, [3, 1], *floats(2, 9, 8), do_rotary=1),
    group_query(TOKENS, None, [2, 2], *floats(2, 9, 8), np.array([[4, 1, 7], [0, 2, 5]]), do_rotary=1),
    group_query(TOKENS, 2, [4], causal=0),
    group_query(TOKENS, 9, [2]),
    group_query(5, None, [4], local_window_size=2),
    group_query(1, 4, [4, 4], *floats(2, 9, 8), np.array([[7], [1]]), floats(2, 1, 1, 5), do_rotary=1),
    group_query(TOKENS, 2, [4], None, None, None, None, floats(2 * HEADS)),
    group_query(TOKENS, 2, [4], smooth_softmax=1),
]


@pytest.mark.parametrize(("model", "inputs"), NODES)
def test_a_node_matches(weft_at, tmp_path, model, inputs):
    path = tmp_path / "node.onnx"
    path.write_bytes(model.SerializeToString())
    expected = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)
    for got, want in zip(weft_at("model").outputs(path, inputs, len(expected)), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)
