"""Rare operators match ONNX Runtime, NumPy or PyTorch, in the forms that ONNX's node tests leave out."""

import itertools

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from onnx import helper, numpy_helper

from command import relative_error

ML = "ai.onnx.ml"
generator = np.random.default_rng(0)


def floats(*shape):
    return generator.standard_normal(shape, np.float32)


def listed(*values):
    return np.array(values, np.int64)


class Nodes:
    """Unconnected nodes in one model, so that one run checks them all."""

    def __init__(self, opset=22, ml_opset=4):
        self.opsets = [helper.make_opsetid("", opset), helper.make_opsetid(ML, ml_opset)]
        self.nodes, self.inputs = [], {}

    def add(self, op, *inputs, outputs=1, **attributes):
        """None leaves an input out."""
        prefix = f"n{len(self.nodes)}"
        names = ["" if x is None else f"{prefix}x{index}" for index, x in enumerate(inputs)]
        self.inputs |= {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
        self.nodes.append(
            helper.make_node(op, names, [f"{prefix}y{index}" for index in range(outputs)], **attributes)
        )

    def run(self, weft):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for node in self.nodes for name in node.output]
        graph = helper.make_graph(self.nodes, "nodes", inputs, outputs)
        path = weft.folder / "nodes.onnx"
        path.write_bytes(
            helper.make_model(graph, opset_imports=self.opsets, ir_version=10).SerializeToString()
        )
        return weft.outputs(path, self.inputs, len(outputs))

    def check(self, weft):
        results = self.run(weft)
        session = onnxruntime.InferenceSession(weft.folder / "nodes.onnx", providers=["CPUExecutionProvider"])
        sources = [node for node in self.nodes for _ in node.output]
        for node, got, want in zip(sources, results, session.run(None, self.inputs), strict=True):
            np.testing.assert_allclose(
                got, want, 1e-4, 2e-5, err_msg=helper.printable_node(node), strict=True
            )


@pytest.fixture
def weft(weft_at):
    return weft_at("model")


# One product; factors; factors of factors; a prime; a prime among the factors.
@pytest.mark.parametrize("length", [400, 2048, 48000, 1009, 6 * 521])
@pytest.mark.parametrize("precision", ["model", "fp16"])
def test_transforms_are_accurate_in_float32(weft_at, length, precision):
    x = floats(2, length, 2)
    numbers = x.astype(np.float64).view(np.complex128)[..., 0]
    nodes = Nodes()
    nodes.add("DFT", x)
    nodes.add("DFT", x, inverse=1)
    nodes.add("DFT", x[..., :1], onesided=1)
    nodes.add("DFT", x, np.int64(length), inverse=1, onesided=1)
    expected = [
        np.fft.fft(numbers),
        np.fft.ifft(numbers),
        np.fft.rfft(numbers.real),
        np.fft.irfft(numbers, length),
    ]
    for got, want in zip(nodes.run(weft_at(precision)), expected, strict=True):
        assert relative_error(got, np.ascontiguousarray(want)[..., None].view(np.float64)) < 1e-6


@pytest.mark.parametrize(("length", "step"), [(20, 5), (400, 160), (1024, 255)])
def test_spectrograms_match_pytorch(weft, length, step):
    signal, window = floats(2, 5000), floats(length)
    nodes = Nodes()
    nodes.add("STFT", signal[..., None], np.int64(step), window, np.int64(length))
    exact = [torch.tensor(x, dtype=torch.float64) for x in (signal, window)]
    want = torch.stft(exact[0], length, step, window=exact[1], center=False, return_complex=True)
    assert relative_error(nodes.run(weft)[0], torch.view_as_real(want.mT).numpy()) < 1e-6


def test_windows_and_mel_filters(weft):
    nodes = Nodes()
    for op, periodic in itertools.product(["HannWindow", "HammingWindow", "BlackmanWindow"], [0, 1]):
        nodes.add(op, np.int64(401), periodic=periodic)
    nodes.add(
        "MelWeightMatrix", np.int64(80), np.int64(400), np.int64(16000), np.float32(20), np.float32(7600)
    )
    nodes.check(weft)


@pytest.mark.parametrize("axes", [2, 3])
def test_every_mode_of_grid_sample_matches_pytorch(weft, axes):
    x, grid = floats(2, 3, *(1, 5, 6)[-axes:]), 2 * floats(2, *(2, 3, 7)[-axes:], axes)
    modes = {"linear": "bilinear", "nearest": "nearest"} | ({"cubic": "bicubic"} if axes == 2 else {})
    nodes, expected = Nodes(), []
    for mode, padding, aligns in itertools.product(modes, ["zeros", "border", "reflection"], [False, True]):
        nodes.add("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=int(aligns))
        expected.append(
            torch.nn.functional.grid_sample(torch.tensor(x), torch.tensor(grid), modes[mode], padding, aligns)
        )
    for got, want in zip(nodes.run(weft), expected, strict=True):
        np.testing.assert_allclose(got, want.numpy(), 1e-4, 2e-5, strict=True)


@pytest.mark.parametrize("opset", [13, 16])
def test_roi_align(weft, opset):
    boxes = np.sort(generator.uniform(-8, 40, (9, 2, 2)), axis=1).reshape(9, 4).astype(np.float32)
    nodes = Nodes(opset)
    for mode, ratio in itertools.product(["avg", "max"], [0, 2]):
        sizes = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
        nodes.add(
            "RoiAlign",
            floats(2, 3, 13, 17),
            boxes,
            generator.integers(0, 2, 9),
            mode=mode,
            sampling_ratio=ratio,
            **sizes,
        )
    nodes.check(weft)


def test_deform_conv_matches_torchvision(weft):
    x, weight, offsets, bias, mask = (
        floats(2, 6, 7, 8),
        floats(4, 3, 3, 2),
        floats(2, 36, 4, 6),
        floats(4),
        floats(2, 18, 4, 6),
    )
    nodes = Nodes()
    window = {"strides": [2, 1], "pads": [1, 0, 1, 0], "dilations": [1, 2]}
    nodes.add("DeformConv", x, weight, offsets, bias, mask, group=2, offset_group=3, **window)
    tensors = map(torch.tensor, (x, offsets, weight, bias))
    want = torchvision.ops.deform_conv2d(*tensors, (2, 1), (1, 0), (1, 2), torch.tensor(mask))
    np.testing.assert_allclose(nodes.run(weft)[0], want.numpy(), 1e-4, 2e-5, strict=True)


def test_layers_and_rearrangements(weft):
    nodes = Nodes()
    nodes.add("AffineGrid", floats(2, 3, 4), listed(2, 1, 3, 2, 4), align_corners=1)
    nodes.add(
        "LpPool", floats(1, 2, 7, 6), kernel_shape=[3, 3], strides=[3, 2], pads=[0, 1, 0, 1], ceil_mode=1, p=3
    )
    nodes.add("Det", floats(3, 2, 7, 7) / 2)
    nodes.add("Shrink", np.arange(-4, 5, dtype=np.int32), lambd=1.5, bias=0.5)
    nodes.add("ReverseSequence", floats(3, 5, 2, 2), listed(5, 1, 3), batch_axis=0, time_axis=1)
    nodes.add("Col2Im", floats(2, 12, 12), listed(6, 5), listed(2, 3), strides=[2, 1], pads=[1, 0, 1, 0])
    grams = {
        "pool_int64s": [0, 1, 2, 0, 1, 2, 2, 1, 0, 2],
        "ngram_counts": [0, 3, 7],
        "ngram_indexes": [1, 0, 2, 3, 5, 4],
    }
    for mode in ["TF", "IDF", "TFIDF"]:
        lengths = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2}
        nodes.add(
            "TfIdfVectorizer",
            generator.integers(0, 4, (4, 6)),
            mode=mode,
            weights=[0.5] * 6,
            **grams,
            **lengths,
        )
    nodes.check(weft)
    nodes = Nodes(opset=11)
    nodes.add("Hardmax", floats(2, 3, 4))
    nodes.add("GlobalLpPool", floats(2, 3, 4, 5), p=3)
    nodes.check(weft)


def test_features_and_linear_models(weft):
    x = floats(6, 3)
    gaps = np.where(x > 0.5, np.nan, x)
    counts = generator.integers(0, 4, (6, 3))
    nodes = Nodes()
    nodes.add("Scaler", counts, offset=[1.5], scale=[2.0], domain=ML)
    for norm in ["MAX", "L1", "L2"]:
        nodes.add("Normalizer", np.vstack([x, 0 * x]), norm=norm, domain=ML)
    nodes.add("Imputer", gaps, imputed_value_floats=[1.0, 2.0, 3.0], replaced_value_float=np.nan, domain=ML)
    nodes.add("Imputer", counts, imputed_value_int64s=[9], replaced_value_int64=2, domain=ML)
    nodes.add("ArrayFeatureExtractor", x[0], listed(2, 0)[None], domain=ML)
    nodes.add(
        "LabelEncoder", counts, keys_int64s=[3, 1], values_floats=[0.5, 7.0], default_float=-2.0, domain=ML
    )
    nodes.add("LabelEncoder", gaps, keys_floats=[x.min(), np.nan], values_int64s=[4, 5], domain=ML)
    nodes.add("OneHotEncoder", counts, cats_int64s=[2, 0, 1], domain=ML)
    nodes.add(
        "LinearRegressor", x, coefficients=floats(6).tolist(), intercepts=[0.5, 1.0], targets=2, domain=ML
    )
    nodes.add("LinearRegressor", x[0], coefficients=floats(3).tolist(), domain=ML)
    for transform in ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]:
        rows = {
            "coefficients": [0.0] * 3 + (floats(6) / 20).tolist(),
            "intercepts": [0.3 * (transform == "PROBIT"), 0.5, 0.4],
        }
        nodes.add(
            "LinearClassifier",
            x,
            outputs=2,
            classlabels_ints=[7, 8, 9],
            post_transform=transform,
            **rows,
            domain=ML,
        )
    nodes.check(weft)


def test_trees_take_every_comparison_and_aggregate(weft):
    x = generator.choice(np.array([0, 1, 2, np.nan], np.float32), (64, 2))
    modes = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"] * 2
    trees = np.arange(len(modes))
    stumps = {
        "nodes_treeids": np.repeat(trees, 3),
        "nodes_nodeids": [0, 1, 2] * len(modes),
        "nodes_modes": [word for mode in modes for word in (f"BRANCH_{mode}", "LEAF", "LEAF")],
        "nodes_featureids": generator.integers(0, 2, 3 * len(modes)),
        "nodes_values": [1.0] * 3 * len(modes),
        "nodes_truenodeids": [1, 0, 0] * len(modes),
        "nodes_falsenodeids": [2, 0, 0] * len(modes),
        "nodes_missing_value_tracks_true": np.repeat([0, 1], 18),
        "target_treeids": np.repeat(trees, 2),
        "target_nodeids": [1, 2] * len(modes),
        "target_ids": generator.integers(0, 2, 2 * len(modes)),
        "target_weights": floats(2 * len(modes)),
    }
    nodes = Nodes()
    for aggregate in ["SUM", "AVERAGE", "MIN", "MAX"]:
        sums = {"n_targets": 3, "base_values": [1.0, 2.0, 0.0], "aggregate_function": aggregate}
        nodes.add("TreeEnsembleRegressor", x, **stumps, **sums, domain=ML)
    nodes.check(weft)


def test_a_branch_may_test_a_large_set(weft):
    members = generator.permutation(np.arange(0, 3000, 3, dtype=np.float32))
    x = np.arange(-5, 3005, dtype=np.float32)[:, None]
    tensors = {
        "nodes_modes": np.array([6], np.uint8),
        "nodes_splits": np.zeros(1, np.float32),
        "leaf_weights": np.array([1, 0], np.float32),
        "membership_values": np.append(members, np.float32("nan")),
    }
    lists = {"nodes_featureids": [0], "nodes_truenodeids": [0], "nodes_falsenodeids": [1], "tree_roots": [0]}
    lists |= {"nodes_trueleafs": [1], "nodes_falseleafs": [1], "leaf_targetids": [0, 0]}
    nodes = Nodes(ml_opset=5)
    nodes.add(
        "TreeEnsemble",
        x,
        n_targets=1,
        **lists,
        **{name: numpy_helper.from_array(y) for name, y in tensors.items()},
        domain=ML,
    )
    np.testing.assert_array_equal(nodes.run(weft)[0], np.isin(x, members))
