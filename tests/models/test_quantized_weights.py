"""Models whose weights are quantised in blocks give ONNX Runtime's results, and their weights stay packed."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantFormat
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

import embed_sentences
from command import Weft, WeftError, relative_error

SENTENCES = ["A cat sleeps on the warm windowsill.", "Interest rates rose again."]


def run_in_onnx_runtime(model, inputs):
    """With no optimisation, which would round the inputs of a product with a dequantised weight."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"]).run(None, inputs)


@pytest.fixture(scope="module")
def minilm():
    return hf_hub_download(embed_sentences.REPOSITORY, "onnx/model.onnx")


@pytest.fixture(scope="module")
def inputs():
    return embed_sentences.tokenise(SENTENCES)


def quantize(source, path, **settings):
    model = onnx.load(source)
    if "quant_format" in settings or "op_types_to_quantize" in settings:
        # These need int4 tensors, for which the quantiser would raise the opset and convert no node.
        model = onnx.version_converter.convert_version(model, 21)
    quantizer = MatMulNBitsQuantizer(model, **settings)
    quantizer.process()
    onnx.save(quantizer.model.model, path)
    return path


def plan_of(program, model, device, tokens):
    options = ["--plan", "--json", "--device", device, "--shape", f"input_ids=1x{tokens}"]
    return json.loads(subprocess.check_output([program, "inspect", model, *options]))


def expect_packed_weights(program, model):
    """No plan holds more than the file does, and each of the six layers has four products that read codes."""
    for device, tokens in itertools.product(("cpu", "reference"), (4, 64)):
        plan = plan_of(program, model, device, tokens)
        assert plan["constant_bytes"] < 1.02 * model.stat().st_size
        if device == "cpu" or tokens == 4:
            assert sum(step["op"] == "block_product" for step in plan["plan"]) == 24


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"op_types_to_quantize": ("MatMul", "Gather"), "block_size": 32},
        {"quant_format": QuantFormat.QDQ, "is_symmetric": True},
        {"quant_format": QuantFormat.QDQ},
    ],
    ids=["defaults", "tables too", "signed dequantised", "unsigned dequantised"],
)
def test_minilm_in_four_bits_matches(program, weft_at, tmp_path, minilm, inputs, settings):
    path = quantize(minilm, tmp_path / "int4.onnx", **settings)
    expected = run_in_onnx_runtime(path, inputs)[0]
    assert relative_error(weft_at("model").run(path, inputs), expected) < 1e-4
    assert relative_error(weft_at("fp16").run(path, inputs), expected) < 1e-2
    expect_packed_weights(program, path)


def test_rounded_inputs_cost_what_they_do_in_onnx_runtime(weft_at, tmp_path, minilm, inputs):
    exact = run_in_onnx_runtime(quantize(minilm, tmp_path / "exact.onnx", block_size=32), inputs)[0]
    path = quantize(minilm, tmp_path / "rounded.onnx", block_size=32, accuracy_level=4)
    theirs = relative_error(run_in_onnx_runtime(path, inputs)[0], exact)
    assert relative_error(weft_at("model").run(path, inputs), exact) < 1.2 * theirs


@pytest.mark.parametrize(("word", "most_error", "most_size"), [("int8", 0.03, 0.28), ("int4", 0.4, 0.18)])
def test_convert_reports_the_error_of_what_it_saves(
    program, tmp_path, minilm, inputs, word, most_error, most_size
):
    path = tmp_path / "quantized.weft"
    said = Weft(program, tmp_path, ("--quantize", word)).convert(minilm, inputs, path)
    error = relative_error(Weft(program, tmp_path).run(path, inputs), run_in_onnx_runtime(minilm, inputs)[0])
    assert error < most_error
    assert float(re.search(r"last_hidden_state: relative error (\S+)", said)[1]) == pytest.approx(
        error, rel=0.01
    )
    assert path.stat().st_size < most_size * Path(minilm).stat().st_size
    expect_packed_weights(program, path)


def save(path, nodes, inputs, weights):
    graph = helper.make_graph(
        nodes,
        "blocks",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_every_form_of_the_operators_matches(program, tmp_path, dtype, device):
    random = np.random.default_rng(0)
    columns, depth = 21, 160
    inputs = {"x": random.normal(size=(2, 3, depth)).astype(dtype), "ids": np.array([[3, 0], [20, -1]])}
    weights, nodes = {"bias": random.normal(size=columns).astype(dtype)}, []
    for bits, block_size, zeros in itertools.product((2, 4, 8), (16, 32, 128), ("", "packed", "float")):
        if zeros == "float" and bits != 4:
            continue  # ONNX Runtime has no such kernel.
        name, blocks = f"{bits}_{block_size}_{zeros}", -(-depth // block_size)
        parts = {
            "codes": random.integers(256, size=(columns, blocks, block_size * bits // 8), dtype=np.uint8),
            "scales": (random.normal(size=(columns, blocks)) / 2**bits).astype(dtype),
            "packed": random.integers(256, size=(columns, -(-blocks * bits // 8)), dtype=np.uint8),
            "float": random.uniform(0, 2**bits, size=(columns, blocks)).astype(dtype),
        }
        parts["table"] = parts["codes"].reshape(columns, -1)
        weights |= {name + part: array for part, array in parts.items()}
        common = {"domain": "com.microsoft", "bits": bits, "block_size": block_size}
        terms = [name + "scales", zeros and name + zeros]
        product = ["x", name + "codes", *terms, "", "bias"]
        nodes.append(helper.make_node("MatMulNBits", product, ["y" + name], K=depth, N=columns, **common))
        if zeros != "float":
            lookup = [name + "table", "ids", *terms]
            nodes.append(helper.make_node("GatherBlockQuantized", lookup, ["rows" + name], **common))
    path = save(tmp_path / "forms.onnx", nodes, inputs, weights)
    results = Weft(program, tmp_path, ("--device", device)).outputs(path, inputs, len(nodes))
    for node, got, want in zip(nodes, results, run_in_onnx_runtime(path, inputs), strict=True):
        assert got.dtype == dtype
        assert relative_error(got, want) < (1e-5 if dtype == np.float32 else 2e-3), node.output[0]


def test_tables_of_coded_types_match_along_any_axes(weft_at, tmp_path):
    random = np.random.default_rng(0)
    inputs = {"ids": np.array([2, -1, 0], np.int32)}
    weights, nodes = {}, []
    int4, float8 = map(
        helper.tensor_dtype_to_np_dtype, (onnx.TensorProto.INT4, onnx.TensorProto.FLOAT8E4M3FN)
    )
    for dtype, gather_axis, quantize_axis, block_size, scales in [
        (int4, 0, 1, 16, (20, 3)),
        (int4, 1, 0, 16, (2, 35)),
        (float8, 0, 1, 0, (1, 1)),
    ]:
        names = [f"{part}{len(nodes)}" for part in ("table", "scales", "rows")]
        weights[names[0]] = random.integers(-8, 8, size=(20, 35)).astype(dtype)
        weights[names[1]] = random.normal(size=scales).astype(np.float32)
        axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis, "block_size": block_size}
        lookup = [names[0], "ids", names[1]]
        nodes.append(
            helper.make_node("GatherBlockQuantized", lookup, names[2:], domain="com.microsoft", **axes)
        )
    path = save(tmp_path / "tables.onnx", nodes, inputs, weights)
    results = weft_at("model").outputs(path, inputs, len(nodes))
    for got, want in zip(results, run_in_onnx_runtime(path, inputs), strict=True):
        np.testing.assert_array_equal(got, want)


def test_reordered_channels_are_refused(weft_at, tmp_path):
    inputs = {"x": np.ones((1, 16), np.float32)}
    weights = {"b": np.ones((1, 1, 8), np.uint8), "s": np.ones(1, np.float32), "g": np.zeros(16, np.int32)}
    node = helper.make_node(
        "MatMulNBits", ["x", "b", "s", "", "g"], ["y"], domain="com.microsoft", K=16, N=1, block_size=16
    )
    with pytest.raises(WeftError, match="g_idx is not supported"):
        weft_at("model").run(save(tmp_path / "reordered.onnx", [node], inputs, weights), inputs)
