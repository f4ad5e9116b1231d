"""The sequence batcher, with weft's state and with Triton's own."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

import weft
from serving_models import parse

WEFT = 'backend: "weft"\n'
SUMMING = """<ir_version: 10, opset_import: ["": 20]>
summing (float[batch, 2] x, float[batch, 2] before) => (float[batch, 2] y, float[batch, 2] after) {
  after = Add(x, before)  y = Identity(after) }"""
TRITONS_STATE = """max_batch_size: 4 sequence_batching { max_sequence_idle_microseconds: 60000000
  oldest { max_candidate_sequences: 8 }
  state [{ input_name: "before" output_name: "after" data_type: TYPE_FP32 dims: [2]
           initial_state: { name: "zeros" data_type: TYPE_FP32 dims: [2] zero_data: true } }] }"""
DIRECT = "max_batch_size: 4 sequence_batching { max_sequence_idle_microseconds: 60000000 direct {} }"


@pytest.fixture
def summing(tmp_path):
    """Gives the sum of its sequence's inputs so far."""
    graph = weft.Graph()
    total = graph.state("total", np.zeros((1, 2), np.float32))
    following = total + graph.input("x", ["batch", 2]).reshape(1, 2)
    total.update(following)
    graph.output("y", following)
    graph.save(tmp_path / "m.weft")
    return {"1/model.weft": tmp_path / "m.weft"}


def step(client, name, sequence, x, **flags):
    flags = {f"sequence_{flag}": is_set for flag, is_set in flags.items()}
    return client.infer(name, {"x": np.float32([[x, 1]])}, ["y"], sequence_id=sequence, **flags)["y"].tolist()


@pytest.mark.parametrize("config", ["", DIRECT, TRITONS_STATE], ids=["completed", "direct", "tritons"])
def test_each_stream_keeps_its_own_state(server, connect, name, summing, config):
    server.load(name, WEFT + config, {"1/model.onnx": parse(SUMMING)} if config == TRITONS_STATE else summing)

    def stream(number):
        client = connect("grpc" if number % 2 else "http")
        for sequence in (number, number + 100, number):
            for turn in range(1, 6):
                got = step(client, name, sequence, number, start=turn == 1, end=turn == 5)
                assert got == [[number * turn, turn]]

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(stream, range(1, 13)))


def test_abandoned_streams_give_way_to_new_ones(server, connect, name, summing):
    config = (
        "sequence_batching { max_sequence_idle_microseconds: 1000000 oldest { max_candidate_sequences: 2 } }"
    )
    server.load(name, WEFT + config, summing)
    client = connect()
    for pair in ((1, 2), (3, 4), (5, 6)):
        for number in pair:
            assert step(client, name, f"stream {number}", number, start=True) == [[number, 1]]
        for number in pair:
            assert step(client, name, f"stream {number}", 1) == [[number + 1, 2]]
        time.sleep(1.5)
    with pytest.raises(InferenceServerException, match="START"):
        step(client, name, "stream 1", 1)


def test_a_model_with_state_needs_the_sequence_batcher(server, name, summing):
    with pytest.raises(RuntimeError, match="needs sequence_batching"):
        server.load(name, WEFT + "max_batch_size: 4 dynamic_batching {}", summing)


def test_each_stream_keeps_its_own_key_value_cache(server, connect, name):
    text = """<ir_version: 10, opset_import: ["": 20, "com.microsoft": 1]>
    decoder (int64[batch, length] input_ids, int64[batch, total] attention_mask,
             float[batch, 2, past, 8] "past_key_values.0.key",
             float[batch, 2, past, 8] "past_key_values.0.value")
      => (float[batch, length, 16] logits,
          float[batch, 2, total, 8] "present.0.key", float[batch, 2, total, 8] "present.0.value")
    <int64[1] along = {1}, int64 one = {1}> {
      x = Gather(table, input_ids)
      count = ReduceSum(attention_mask, along)  last = Sub(count, one)  ends = Cast<to = 6>(last)
      shape = Shape(attention_mask)  all = Gather(shape, one)  total_length = Cast<to = 6>(all)
      logits, "present.0.key", "present.0.value" =
        com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(
        x, x, x, "past_key_values.0.key", "past_key_values.0.value", ends, total_length) }"""
    model = parse(text, table=np.random.default_rng(0).standard_normal((20, 16), np.float32))
    server.load(
        name, WEFT + 'parameters { key: "kv_cache" value: { string_value: "6" } }', {"1/model.onnx": model}
    )
    client, engine = connect(), weft.Engine(weft.load(model).tie_kv_cache(6))
    streams = {number: engine.session() for number in (1, 2, 3)}
    for turn, length in enumerate((3, 1, 1, 1)):
        for number, alone in streams.items():
            feeds = {"input_ids": np.arange(length)[None] + 4 * number + turn}
            got = client.infer(name, feeds, sequence_id=number, sequence_start=turn == 0)
            np.testing.assert_allclose(got["logits"], alone.run(feeds)["logits"], rtol=1e-5, atol=1e-6)
    with pytest.raises(InferenceServerException, match="cache"):
        client.infer(name, {"input_ids": np.int64([[1]])}, sequence_id=1, sequence_end=True)
