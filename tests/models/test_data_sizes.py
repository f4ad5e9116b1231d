"""Small models whose sizes depend on their data, as PyTorch exports them, match ONNX Runtime."""

import json
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision


def assign(x):
    y = x * 2
    y[y < 0] = torch.exp(y[y < 0]) - 1
    return y


def assign_from_two(x):
    y, mask = torch.zeros_like(x), x > 0
    y[mask] = x[mask].sqrt() * (x + 1)[mask]
    y[~mask] = -x[~mask]
    return y


def assign_shares(x):
    y, mask = x.clone(), x > 0
    y[mask] = x[mask] / x[mask].sum()
    return y


def assign_rows(x):
    y, mask = x.clone(), x[:, 0] > 0
    y[mask] = x[mask].softmax(-1)
    return y


def select(x):
    return x[x > 0], torch.nonzero(x > 0.5), x[x[:, 0] > 0].sum(0), torch.masked_select(x, x < 0)


def distinct(x):
    whole = x.round().long()
    return *torch.unique(whole, return_inverse=True, return_counts=True), torch.unique(whole[:, :2], dim=0)


def by_count(x):
    count = (x > 0).sum()
    flat = x.flatten()
    return torch.arange(count) * 2, flat[:count], flat.topk(count).values, x[0].expand(count, -1)


def repeat_by_duration(x):
    ends = (x[:, 0].abs() * 2).ceil().long().cumsum(0)
    return x[(torch.arange(ends[-1])[:, None] >= ends).sum(1)].tanh()


def suppress(x):
    boxes = torch.cat([x[:, :2], x[:, :2] + x[:, 2:4].abs() + 2], 1)
    return boxes[torchvision.ops.nms(boxes, x[:, 4], 0.2)]


@torch.jit.script
def pick_a_shape(x):
    return x[:, ::2] + 1 if bool(x.sum() > 0) else x.flatten()


@torch.jit.script
def append(x):
    for _ in range(x.size(0) - 2):
        x = torch.cat([x, x.mean(1, keepdim=True).tanh()], 1)
    return x


@torch.jit.script
def shrink(x):
    values = x.flatten()
    while bool(values.max() - values.min() > 1.0):
        values = values[values > values.min()]
    return values


# With the stages that each takes for the first input. None: more than one.
CASES = [
    (assign, 1),
    (assign_from_two, 1),
    (assign_shares, 2),
    (assign_rows, 2),
    (select, 2),
    (distinct, 2),
    (by_count, 2),
    (repeat_by_duration, 2),
    (suppress, 2),
    (pick_a_shape, None),
    (append, 1),
    (shrink, None),
]


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def export(function, path, inputs):
    """Every input's first axis is called "rows"."""
    axes = {name: {0: "rows"} for name in inputs}
    tensors = tuple(map(torch.from_numpy, inputs.values()))
    options = {"input_names": list(inputs), "dynamic_axes": axes, "opset_version": 17, "dynamo": False}
    torch.onnx.export(Function(function), tensors, path, **options)


def expect_match(weft, model, original, inputs):
    expected = onnxruntime.InferenceSession(original).run(None, inputs)
    for got, want in zip(weft.outputs(model, inputs, len(expected)), expected, strict=True):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def plan(weft, model, x):
    np.save(weft.folder / "x.npy", x)
    command = [weft.program, "inspect", model, "--plan", "--json", "--input", weft.folder / "x.npy"]
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize(("function", "stages"), CASES)
def test_outputs_and_cuts(weft_at, tmp_path, function, stages):
    weft, model, saved = weft_at("model"), tmp_path / "model.onnx", tmp_path / "model.weft"
    x = np.random.default_rng(0).standard_normal((6, 5), np.float32)
    export(function, model, {"x": x})
    weft.convert(model, {}, saved)
    for path, given in (model, x), (saved, -x[:4]), (model, -abs(x) - 1):
        expect_match(weft, path, model, {"x": given})
    earlier = plan(weft, model, x).get("earlier_stages", [])
    assert all(stage["cut"] for stage in earlier)
    assert len(earlier) + 1 == stages if stages else earlier


@pytest.mark.parametrize("dynamo", [False, True])
def test_a_masked_assignment_is_one_kernel(weft_at, tmp_path, dynamo):
    weft, model = weft_at("model"), tmp_path / "model.onnx"
    x = np.random.default_rng(0).standard_normal((6, 5), np.float32)
    torch.onnx.export(
        Function(assign).eval(), (torch.from_numpy(x),), model, input_names=["x"], dynamo=dynamo
    )
    expect_match(weft, model, model, {"x": x})
    report = plan(weft, model, x)
    assert report["steps"] == 1
    assert "earlier_stages" not in report


def test_a_run_in_stages_is_recorded_and_verified(program, tmp_path):
    model, record = tmp_path / "model.onnx", tmp_path / "run.car"
    export(by_count, model, {"x": np.ones((3, 5), np.float32)})
    subprocess.run([program, "run", model, "--dim", "rows=3", "--record", record], check=True)
    subprocess.run([program, "verify", record], check=True)


def test_one_name_may_stand_for_two_lengths(weft_at, tmp_path):
    weft, model, saved = weft_at("model"), tmp_path / "model.onnx", tmp_path / "model.weft"
    generator = np.random.default_rng(0)
    inputs = {"x": generator.random((3, 4), np.float32), "y": generator.random((5, 4), np.float32)}
    export(lambda x, y: ((x @ y.T).softmax(-1) @ y, torch.arange(y.size(0)) + x.size(0)), model, inputs)
    assert {port.type.tensor_type.shape.dim[0].dim_param for port in onnx.load(model).graph.input} == {"rows"}
    weft.convert(model, {}, saved)
    expect_match(weft, model, model, inputs)
    expect_match(weft, saved, model, inputs)
