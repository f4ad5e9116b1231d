"""What a model's folder must say, and what is refused."""

import numpy as np
import onnx
import pytest

import weft
from serving_models import assert_same, encoder, parse, sentence

WEFT = 'backend: "weft"\n'
FEEDS = sentence(np.random.default_rng(0), rows=3)


def parameter(key, value):
    return f'parameters {{ key: "{key}" value: {{ string_value: "{value}" }} }}\n'


def expected(feeds=FEEDS):
    return weft.Engine(encoder()).session().run(feeds)


def ports(config, side):
    return {port["name"]: (port["data_type"], port["dims"]) for port in config[side]}


@pytest.mark.parametrize("form", ["onnx", "weft", "folder"])
def test_a_file_and_one_line_are_enough(server, connect, name, form, tmp_path):
    weft.load(encoder()).save(tmp_path / "m.weft")
    onnx.save(
        onnx.load_from_string(encoder()), tmp_path / "m.onnx", save_as_external_data=True, location="w.bin"
    )
    files = {
        "onnx": {"1/model.onnx": encoder()},
        "weft": {"1/model.weft": tmp_path / "m.weft"},
        "folder": {"1/model.onnx/model.onnx": tmp_path / "m.onnx", "1/model.onnx/w.bin": tmp_path / "w.bin"},
    }
    server.load(name, WEFT, files[form])
    config = server.call(f"models/{name}/config")
    assert (config["max_batch_size"], "dynamic_batching" in config) == (4, True)
    assert ports(config, "input") == {"ids": ("TYPE_INT64", [-1]), "mask": ("TYPE_INT64", [-1])}
    assert ports(config, "output") == {"states": ("TYPE_FP32", [-1, 8]), "total": ("TYPE_FP32", [8])}
    for protocol in ("http", "grpc"):
        assert_same(connect(protocol).infer(name, FEEDS), expected())
        assert_same(connect(protocol).infer(name, FEEDS, ["total"]), {"total": expected()["total"]})


def test_a_repository_for_onnx_runtime_needs_only_that_line_changed(server, connect, name):
    config = """
    max_batch_size: 8
    default_model_filename: "encoder.onnx"
    input [{ name: "ids" data_type: TYPE_INT64 dims: [-1] },
           { name: "mask" data_type: TYPE_INT64 dims: [-1] }]
    output [{ name: "total" data_type: TYPE_FP32 dims: [2, 4] reshape: { shape: [8] } }]
    dynamic_batching { preferred_batch_size: [4] }
    instance_group [{ count: 2 kind: KIND_CPU }]
    optimization { graph: { level: 1 } }
    model_warmup [{ name: "first" batch_size: 2
      inputs { key: "ids" value: { data_type: TYPE_INT64 dims: [5] zero_data: true } }
      inputs { key: "mask" value: { data_type: TYPE_INT64 dims: [5] zero_data: true } } }]
    """
    settings = {
        "intra_op_thread_count": 1,
        "execution_mode": 0,
        "memory.enable_memory_arena_shrinkage": "cpu:0",
    }
    config += "".join(parameter(*setting) for setting in settings.items())
    server.load(name, WEFT + config, {"1/encoder.onnx": encoder()})
    assert_same(connect().infer(name, FEEDS), {"total": expected()["total"].reshape(3, 2, 4)})


def test_a_model_with_no_batch_may_have_scalars_and_sizes_that_depend_on_data(server, connect, name):
    text = """<ir_version: 10, opset_import: ["": 20]>
    above (float[n] x, float limit) => (float[m] kept, float most) {
      is_kept = Greater(x, limit)  kept = Compress(x, is_kept)  most = ReduceMax<keepdims = 0>(x) }"""
    server.load(name, WEFT, {"1/model.onnx": parse(text)})
    assert server.call(f"models/{name}/config")["max_batch_size"] == 0
    for limit, kept in ((1.5, [3, 2]), (9, [])):
        got = connect("http").infer(name, {"x": np.float32([1, 3, 2]), "limit": np.float32([limit])})
        assert_same(got, {"kept": np.float32(kept), "most": np.float32([3])})


def test_precision_acts(server, connect, name):
    graph = weft.Graph()
    graph.output("y", graph.input("x", ["batch", 16]) @ graph.weight("w", np.eye(16, dtype=np.float32)))
    path = server.repository.parent / "identity.weft"
    graph.save(path)
    settings = {"precision": "fp16", "threads": 1, "lanes": 1, "kernels": "auto", "cache": "off"}
    server.load(
        name, WEFT + "".join(parameter(*setting) for setting in settings.items()), {"1/model.weft": path}
    )
    assert (connect().infer(name, {"x": np.full((1, 16), 2049, np.float32)})["y"] == 2048).all()


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (parameter("precison", "fp16"), 'no parameter "precison"; there are precision'),
        (parameter("precision", "fp8"), '"precision" is "fp8"'),
        (parameter("threads", "-1"), '"threads" is "-1"'),
        (parameter("lanes", "99999999999999999999"), '"lanes" is'),
        (parameter("batch_buckets", "4,2"), "rising"),
        (parameter("shape_buckets", "length=8,"), "rising"),
        (parameter("shape_buckets", "tokens=8"), 'no input has the dimension "tokens"'),
        ("max_batch_size: 4\n" + parameter("shape_buckets", "batch=4"), '"batch" is the batch'),
        (parameter("kv_cache", "8"), "past_key_values"),
        ('default_model_filename: "other.onnx"', "has no other.onnx"),
        (
            'input [{ name: "x" data_type: TYPE_INT64 dims: [-1, -1] }]',
            'has the input "x", and the model does not',
        ),
        ('input [{ name: "ids" data_type: TYPE_INT32 dims: [-1, -1] }]', 'input "ids" does not fit'),
        ('output [{ name: "total" data_type: TYPE_FP32 dims: [-1, 9] }]', 'output "total" does not fit'),
    ],
    ids=range(13),
)
def test_a_mistake_is_refused_by_name(server, name, config, words):
    with pytest.raises(RuntimeError, match=words):
        server.load(name, WEFT + config, {"1/model.onnx": encoder()})


def test_a_damaged_file_is_refused(server, name):
    with pytest.raises(RuntimeError, match="damaged"):
        server.load(name, WEFT, {"1/model.onnx": encoder()[:-40]})
