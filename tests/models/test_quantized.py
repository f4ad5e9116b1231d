"""Files from ONNX Runtime's quantiser give its results, as integer products.

One step of difference in a quantised activation grows from layer to layer, so whole models are held to a
share of the error that quantising them caused, and single operators to one step.
"""

import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from onnxruntime import quantization

import embed_sentences
from command import Weft, WeftError, relative_error
from published import Samples


def onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry(
        "session.x64quantprecision", "1"
    )  # Its sums saturate on plain AVX2 otherwise.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"]).run(None, inputs)[
        0
    ]


def plan_of(program, model, device):
    return json.loads(
        subprocess.check_output([program, "inspect", model, "--plan", "--json", "--device", device])
    )


def planned_ops(program, model, device):
    return [step["op"] for step in plan_of(program, model, device)["plan"]]


def test_minilm_matches_and_survives_saving(program, weft_at, tmp_path):
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    inputs = embed_sentences.tokenise(["A cat sleeps on the warm windowsill.", "Interest rates rose again."])
    expected = onnx_runtime(model, inputs)
    floats = onnx_runtime(hf_hub_download(embed_sentences.REPOSITORY, "onnx/model.onnx"), inputs)
    states = weft_at("model").run(model, inputs)
    assert relative_error(states, expected) < relative_error(expected, floats) / 2
    assert relative_error(weft_at("fp16").run(model, inputs), expected) < relative_error(expected, floats) / 2
    assert planned_ops(program, model, "cpu").count("integer_product") == 36
    assert len(planned_ops(program, model, "reference")) <= 90  # The GPU's plan.

    saved = tmp_path / "quantized.weft"
    weft_at("model").convert(model, {}, saved)
    assert saved.stat().st_size < 24e6
    np.testing.assert_array_equal(weft_at("model").run(saved, inputs), states)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    torch.manual_seed(0)
    pixels = torch.randn(1, 3, 64, 64)
    path = tmp_path_factory.mktemp("resnet") / "resnet18.onnx"
    network = torchvision.models.resnet18().eval()
    for name, parameter in network.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.1)
    torch.onnx.export(network, (pixels,), path, input_names=["pixels"], dynamo=False)
    return path, {"pixels": pixels.numpy()}


@pytest.mark.parametrize(
    ("form", "activations", "per_channel"), [("QDQ", "QInt8", True), ("QOperator", "QUInt8", False)]
)
def test_resnet_matches(program, tmp_path, resnet, form, activations, per_channel):
    floats, inputs = resnet
    model = tmp_path / "quantized.onnx"
    quantization.quantize_static(
        floats,
        model,
        Samples(inputs),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        per_channel=per_channel,
    )
    expected = onnx_runtime(model, inputs)
    loss = relative_error(expected, onnx_runtime(floats, inputs))
    for device in ("cpu", "reference"):
        assert (
            relative_error(Weft(program, tmp_path, ("--device", device)).run(model, inputs), expected) < loss
        )
        assert planned_ops(program, model, device).count("integer_product") == 21


RANDOM = np.random.default_rng(0)


def save_model(path, nodes, inputs, initializers):
    graph = helper.make_graph(
        nodes,
        path.stem,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(tensor, name) for name, tensor in initializers.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def test_a_table_of_four_bits_stays_packed(program, weft_at, tmp_path):
    codes = RANDOM.integers(-8, 8, (1001, 255)).astype(helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4))
    scales = RANDOM.uniform(1, 2, (1001, 2)).astype(np.float32)
    nodes = [
        helper.make_node("DequantizeLinear", ["codes", "scales"], ["table"], axis=1, block_size=128),
        helper.make_node("Gather", ["table", "ids"], ["y"]),
    ]
    inputs = {"ids": np.array([[3, 1000, -2]])}
    model = save_model(tmp_path / "table.onnx", nodes, inputs, {"codes": codes, "scales": scales})
    saved = tmp_path / "table.weft"
    weft_at("model").convert(model, {}, saved)
    np.testing.assert_array_equal(weft_at("model").run(saved, inputs), onnx_runtime(model, inputs))
    plan = plan_of(program, saved, "cpu")
    assert max(saved.stat().st_size, plan["constant_bytes"] + plan["arena_bytes"]) < 0.6 * codes.size
    with pytest.raises(WeftError, match="index"):
        weft_at("model").run(saved, {"ids": np.array([[3, 1001, 0]])})


def activation(*shape):
    return [RANDOM.integers(0, 256, shape, np.uint8), np.float32(0.03), np.uint8(120)]


def weights(shape, channels):
    scales = RANDOM.uniform(0.001, 0.002, channels).astype(np.float32)
    return [RANDOM.integers(-64, 64, shape, np.int8), scales, np.zeros(channels, np.int8)]


OUTPUT = [np.float32(0.04), np.uint8(100)]
BIAS = RANDOM.integers(-9000, 9000, 6, np.int32)
FLOAT_BIAS = RANDOM.normal(size=6).astype(np.float32)
A, B = activation(3, 8), weights((8, 6), 6)
OPERATORS = [
    ("QLinearAdd", [*activation(3, 8), *activation(8), *OUTPUT], {}),
    ("QLinearMul", [*activation(3, 8), *activation(3, 1), *OUTPUT], {}),
    ("QLinearSigmoid", [*A, np.float32(1 / 256), np.uint8(0)], {}),
    ("QLinearLeakyRelu", [*A, *OUTPUT], {"alpha": 0.2}),
    ("QLinearSoftmax", [*activation(2, 3, 4), np.float32(1 / 256), np.uint8(0)], {"axis": 1, "opset": 13}),
    ("QLinearAveragePool", [*activation(1, 3, 6, 6), *OUTPUT], {"kernel_shape": [3, 2], "strides": [2, 2]}),
    ("QLinearGlobalAveragePool", [*activation(1, 3, 4, 5), *OUTPUT], {"channels_last": 1}),
    ("QLinearConcat", [*OUTPUT, *A, *activation(3, 2)], {"axis": 1}),
    ("QLinearWhere", [RANDOM.random((3, 8)) < 0.5, *A, *activation(3, 8), *OUTPUT], {}),
    ("QGemm", [*A, *weights((6, 8), 6), BIAS, *OUTPUT], {"transB": 1}),
    ("QGemm", [*A, *B, BIAS], {"alpha": 0.5}),
    ("DynamicQuantizeMatMul", [RANDOM.normal(size=(2, 3, 8)).astype(np.float32), *B, FLOAT_BIAS], {}),
    ("MatMulIntegerToFloat", [A[0], B[0], A[1], B[1], A[2], B[2], FLOAT_BIAS], {}),
]


@pytest.mark.parametrize(
    ("operator", "operands", "attributes"), OPERATORS, ids=[entry[0] for entry in OPERATORS]
)
def test_operator_matches(weft_at, tmp_path, operator, operands, attributes):
    """The first operand that is no scalar is the model's input, and the rest are initialisers."""
    tensors = {f"operand_{index}": np.asarray(operand) for index, operand in enumerate(operands)}
    node = helper.make_node(operator, list(tensors), ["y"], domain="com.microsoft", **attributes)
    name = next(name for name, tensor in tensors.items() if tensor.ndim)
    x = tensors.pop(name)
    model = save_model(tmp_path / "operator.onnx", [node], {name: x}, tensors)
    expected = onnx_runtime(model, {name: x})
    got = weft_at("model").run(model, {name: x})
    assert got.dtype == expected.dtype
    np.testing.assert_allclose(
        got.astype(float), expected, rtol=1e-5, atol=1 if got.dtype == np.uint8 else 1e-5
    )
