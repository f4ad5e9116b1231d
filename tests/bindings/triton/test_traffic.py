"""Batches, failures, statistics and new versions, under load."""

import re
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException, shared_memory

import weft
from serving_models import WORDS, assert_same, encoder, sentence
from waiting import wait_for

BATCHED = 'backend: "weft" max_batch_size: 16 dynamic_batching { max_queue_delay_microseconds: 2000 }\n'
BUCKETS = 'parameters { key: "shape_buckets" value: { string_value: "length=8,16" } }\n'
FULL_BATCHES = (
    'backend: "weft" max_batch_size: 7 dynamic_batching { max_queue_delay_microseconds: 20000000 }\n'
)


@pytest.mark.parametrize(
    "more", ["", BUCKETS, "instance_group [{ count: 3 }]"], ids=["plain", "padded", "instances"]
)
def test_32_clients_with_mixed_lengths_get_the_answers_of_single_runs(server, connect, name, more):
    server.load(name, BATCHED + more, {"1/model.onnx": encoder()})
    alone = weft.Engine(encoder()).session()

    def ask(seed):
        client, random = connect("grpc" if seed % 2 else "http"), np.random.default_rng(seed)
        for _ in range(15):
            feeds = sentence(random, random.integers(1, 4))
            assert_same(client.infer(name, feeds), alone.run(feeds))

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(ask, range(32)))
    statistics = server.statistics(name)
    assert statistics["inference_stats"]["success"]["count"] == 32 * 15
    assert statistics["execution_count"] < 32 * 15


def together(connect, name, requests):
    def ask(feeds):
        try:
            return connect().infer(name, feeds)
        except InferenceServerException as error:
            return error.message()

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(ask, requests))


def test_a_batch_of_mixed_lengths_is_one_launch(server, connect, name):
    server.load(name, FULL_BATCHES + BUCKETS, {"1/model.onnx": encoder()})
    random, alone = np.random.default_rng(0), weft.Engine(encoder()).session()
    requests = [sentence(random, length=length) for length in (1, 2, 3, 8, 9, 13, 16)]
    for feeds, got in zip(requests, together(connect, name, requests), strict=True):
        assert_same(got, alone.run(feeds))
    statistics = server.statistics(name)
    assert (statistics["execution_count"], statistics["inference_count"]) == (1, 7)


def test_a_bad_request_fails_alone_and_is_counted(server, connect, name):
    server.load(name, FULL_BATCHES + BUCKETS, {"1/model.onnx": encoder()})
    random, alone = np.random.default_rng(0), weft.Engine(encoder()).session()
    requests = [sentence(random, length=5) for _ in range(7)]
    requests[2]["ids"][0, 3] = WORDS
    requests[5]["mask"] = np.ones((1, 6), np.int64)
    answers = together(connect, name, requests)
    assert re.search("gather.*out of range", answers[2])
    assert 'input "mask": its length is 6, but that is 5 elsewhere' in answers[5]
    for index in (0, 1, 3, 4, 6):
        assert_same(answers[index], alone.run(requests[index]))
    with urllib.request.urlopen(f"http://{server.metrics}/metrics") as reply:
        rows = re.findall(
            rf'^nv_inference_(\w+){{model="{name}".*}} (\S+)', reply.read().decode(), re.MULTILINE
        )
    totals = {key: sum(float(value) for other, value in rows if other == key) for key, _ in rows}
    assert (totals["request_success"], totals["request_failure"], totals["count"]) == (5, 2, 5)
    assert totals["compute_infer_duration_us"] > 0


def test_a_large_input_that_comes_in_several_buffers_is_whole(server, connect, name):
    server.load(name, BATCHED, {"1/model.onnx": encoder()})
    feeds = sentence(np.random.default_rng(0), 2, 40000)
    assert_same(connect("http").infer(name, feeds), weft.Engine(encoder()).session().run(feeds))


def can_unregister(client, region):
    """Triton 2.51 holds a region for a moment after it has answered, whatever the back end."""
    try:
        client.native.unregister_system_shared_memory(region)
    except InferenceServerException as error:
        if "currently in use" in error.message():
            return False
        raise
    return True


def test_shared_memory_is_read_written_and_released(server, connect, name):
    server.load(name, BATCHED, {"1/model.onnx": encoder()})
    client, feeds = connect(), sentence(np.random.default_rng(0), 1, 4)
    key = f"/weft-test-{server.process.pid}"
    region = shared_memory.create_shared_memory_region(name, key, 96)
    try:
        shared_memory.set_shared_memory_region(region, list(feeds.values()))
        client.native.register_system_shared_memory(name, key, 96)
        inputs = [client.module.InferInput(port, [1, 4], "INT64") for port in feeds]
        output = client.module.InferRequestedOutput("total")
        for index, port in enumerate([*inputs, output]):
            port.set_shared_memory(name, 32, 32 * index)
        client.native.infer(name, inputs, outputs=[output])
        got = shared_memory.get_contents_as_numpy(region, np.float32, [1, 8], 64).copy()
        wait_for(lambda: can_unregister(client, name))
    finally:
        shared_memory.destroy_shared_memory_region(region)
    assert (got == weft.Engine(encoder()).session().run(feeds)["total"]).all()


def test_a_new_version_under_load_drops_no_request(server, connect, name):
    server.load(name, BATCHED, {"1/model.onnx": encoder(1)})
    versions = [weft.Engine(encoder(seed)).session() for seed in (1, 2, 3)]
    is_loaded, has_begun = threading.Event(), threading.Barrier(9, timeout=60)

    def ask(seed):
        client, random, seen = connect("grpc" if seed % 2 else "http"), np.random.default_rng(seed), []
        while len(seen) < 2 or not is_loaded.is_set() or seen[-1] != 2:
            feeds = sentence(random)
            got = client.infer(name, feeds)["states"]
            (version,) = (i for i, alone in enumerate(versions) if (alone.run(feeds)["states"] == got).all())
            seen.append(version)
            if len(seen) == 1:
                has_begun.wait()
        return seen

    with ThreadPoolExecutor(8) as pool:
        results = pool.map(ask, range(8))
        has_begun.wait()
        for version in (2, 3):
            server.load(name, BATCHED, {f"{version}/model.onnx": encoder(version)})
        is_loaded.set()
        assert all(seen[0] == 0 and seen[-1] == 2 for seen in results)
