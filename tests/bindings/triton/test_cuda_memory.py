"""Inputs and outputs in CUDA shared memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import weft
from serving_models import encoder, sentence

pytestmark = pytest.mark.skipif(weft.get_device() != "GPU", reason="no GPU")

ALONE = 'backend: "weft" max_batch_size: 4'
JOINED = """backend: "weft" max_batch_size: 5 dynamic_batching { max_queue_delay_microseconds: 20000000 }
parameters { key: "shape_buckets" value: { string_value: "length=16" } }
parameters { key: "batch_buckets" value: { string_value: "8" } }"""


def asking_through_the_gpu(client, model, feeds):
    """Gives a call that asks, for any thread, and one that reads the answer. One thread must call CUDA."""
    from tritonclient.utils import cuda_shared_memory as memory

    length = feeds["ids"].shape[1]
    name, sizes = f"{model}{length}", {"ids": 8 * length, "mask": 8 * length, "states": 32 * length}
    regions = {port: memory.create_shared_memory_region(name + port, size, 0) for port, size in sizes.items()}
    ports = {port: client.module.InferInput(port, [1, length], "INT64") for port in feeds}
    ports["states"] = client.module.InferRequestedOutput("states")
    for port, region in regions.items():
        if port in feeds:
            memory.set_shared_memory_region(region, [feeds[port]])
        client.native.register_cuda_shared_memory(name + port, memory.get_raw_handle(region), 0, sizes[port])
        ports[port].set_shared_memory(name + port, sizes[port])
    return (
        lambda: client.native.infer(model, [ports["ids"], ports["mask"]], outputs=[ports["states"]]),
        lambda _: memory.get_contents_as_numpy(regions["states"], np.float32, [1, length, 8]),
    )


@pytest.mark.parametrize("config", [ALONE, JOINED], ids=["alone", "joined"])
def test_they_give_the_answers_of_the_host(server, connect, name, config):
    server.load(name, config, {"1/model.onnx": encoder()})
    assert server.call(f"models/{name}/config")["instance_group"][0]["kind"] == "KIND_GPU"
    random, alone = np.random.default_rng(0), weft.Engine(encoder(), device="cpu").session()
    requests = [sentence(random, length=length) for length in (2, 5, 9, 16, 7)]

    calls = [asking_through_the_gpu(connect(), name, feeds) for feeds in requests[:-1]]
    calls.append((lambda: connect().infer(name, requests[-1]), lambda reply: reply["states"]))
    with ThreadPoolExecutor(len(calls)) as pool:
        replies = list(pool.map(lambda call: call[0](), calls))
    for feeds, (_, read), reply in zip(requests, calls, replies, strict=True):
        assert (read(reply) == alone.run(feeds)["states"]).all()
    assert server.statistics(name)["execution_count"] == (5 if config == ALONE else 1)
