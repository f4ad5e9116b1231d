"""RNN, GRU and LSTM beside ONNX Runtime."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from command import Weft, WeftError

STEPS, WIDTH, HIDDEN = 6, 5, 21
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(op, lengths, **attributes):
    """A model with every input that the operator has, and values for those that are no weights."""
    generator = np.random.default_rng(3)

    def draw(*shape):
        return generator.uniform(-0.5, 0.5, shape).astype(np.float32)

    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    columns, state = GATES[op] * HIDDEN, (directions, len(lengths), HIDDEN)
    weights = {
        "w": draw(directions, columns, WIDTH),
        "r": draw(directions, columns, HIDDEN),
        "b": draw(directions, 2 * columns),
    }
    inputs = {
        "x": draw(STEPS, len(lengths), WIDTH),
        "lengths": np.array(lengths, np.int32),
        "h": draw(*state),
    }
    names, outputs = ["x", "w", "r", "b", "lengths", "h"], ["y", "last_h"]
    if op == "LSTM":
        inputs["c"], weights["p"] = draw(*state), draw(directions, 3 * HIDDEN)
        names, outputs = [*names, "c", "p"], [*outputs, "last_c"]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, hidden_size=HIDDEN, **attributes)],
        "layer",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
            for name, x in inputs.items()
        ],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(x, name) for name, x in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), inputs


CASES = [
    ("RNN", {"direction": "bidirectional"}),
    ("RNN", {"direction": "reverse", "clip": 0.4, "activations": ["Softplus"]}),
    ("GRU", {"direction": "bidirectional"}),
    ("GRU", {"direction": "bidirectional", "linear_before_reset": 1, "clip": 0.6}),
    (
        "GRU",
        {
            "activations": ["HardSigmoid", "ScaledTanh"],
            "activation_alpha": [0.3, 0.8],
            "activation_beta": [0.4, 2.0],
        },
    ),
    ("LSTM", {"direction": "bidirectional"}),
    ("LSTM", {"direction": "reverse", "input_forget": 1, "clip": 0.3}),
    (
        "LSTM",
        {
            "direction": "bidirectional",
            "activations": ["Sigmoid", "LeakyRelu", "Softsign", "HardSigmoid", "Elu", "Affine"],
            "activation_alpha": [0.1, 0.25, 0.7, 0.5],
            "activation_beta": [0.45, 0.1],
        },
    ),
]


@pytest.mark.parametrize(("op", "attributes"), CASES)
def test_a_layer_agrees_with_onnx_runtime(expect_agreement, op, attributes):
    expect_agreement(*layer(op, [6, 3, 0, 1, 6], **attributes))


@pytest.mark.parametrize(("weights", "per_channel"), [(QuantType.QInt8, True), (QuantType.QUInt8, False)])
def test_a_quantised_lstm_agrees_with_onnx_runtime(expect_agreement, tmp_path, weights, per_channel):
    """The weights take 7 bits, with which no processor saturates ONNX Runtime's sums."""
    model, inputs = layer("LSTM", [STEPS], direction="bidirectional")
    quantize_dynamic(
        model, tmp_path / "bytes.onnx", weight_type=weights, per_channel=per_channel, reduce_range=True
    )
    model = onnx.load(tmp_path / "bytes.onnx")
    assert [node.op_type for node in model.graph.node] == ["DynamicQuantizeLSTM"]
    expect_agreement(model, inputs)


def test_a_plan_does_not_grow_with_the_length(program, tmp_path):
    onnx.save(layer("LSTM", [1], direction="bidirectional")[0], tmp_path / "model.onnx")

    def step_count(length):
        shapes = [f"x={length}x1x{WIDTH}", f"h=2x1x{HIDDEN}", f"c=2x1x{HIDDEN}"]
        command = [
            program,
            "inspect",
            tmp_path / "model.onnx",
            "--plan",
            "--json",
            *(f"--shape={s}" for s in shapes),
        ]
        return len(json.loads(subprocess.check_output(command))["plan"])

    assert step_count(10) == step_count(1000) <= 3


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_length_past_the_end_is_a_fault(program, tmp_path, device):
    model, inputs = layer("GRU", [2, STEPS + 1])
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(WeftError, match="length is 7, outside 0 to 6"):
        Weft(program, tmp_path, ("--device", device)).run(tmp_path / "model.onnx", inputs)
