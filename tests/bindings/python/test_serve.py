"""Ray Serve, as a cluster of two nodes on this machine."""

import contextlib
import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

# Ray reads these as it is imported. The first keeps its own ports on loopback.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import weft
import weft.serve
from serving_models import WORDS, assert_same, encoder, sentence
from triton_server import HOST, free_ports
from waiting import PATIENCE, wait_for
from weft.serve import wire
from weft.serve.batching import Batcher, has_batch, padded_sizes

ALONE = weft.Engine(encoder(), device="cpu").session()


def post(url, body):
    try:
        with urllib.request.urlopen(url, body, timeout=20) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def post_arrays(url, feeds):
    body = io.BytesIO()
    np.savez(body, **feeds)
    status, reply = post(url, body.getvalue())
    if status != 200:
        raise OSError(f"{status}: {reply}")
    return dict(np.load(io.BytesIO(reply)))


class CountingSession:
    def __init__(self):
        self.rows = []

    def run(self, feeds):
        self.rows.append(len(feeds["ids"]))
        return ALONE.run(feeds)


def test_requests_of_one_length_are_one_padded_run_and_a_bad_one_fails_alone():
    random, session = np.random.default_rng(0), CountingSession()
    requests = [sentence(random, rows, length) for rows, length in [(1, 3), (2, 4), (4, 3), (5, 3), (9, 3)]]
    for got, feeds in zip(Batcher(session, 8).answer(requests), requests, strict=True):
        assert_same(got, ALONE.run(feeds))
    assert session.rows == [6, 6, 2, 9]

    requests = [sentence(random, 1, 3) for _ in range(6)]
    requests[1]["ids"][0, 0] = WORDS
    requests[4] = {"ids": requests[4]["ids"]}
    answers = Batcher(session, 8).answer(requests)
    assert [type(answers[i]) for i in (1, 4)] == [weft.FaultError, weft.ArgumentError]
    for index in (0, 2, 3, 5):
        assert_same(answers[index], ALONE.run(requests[index]))


def test_only_a_shared_open_first_axis_is_a_batch():
    def ports(*shapes):
        return [weft.Port("x", "float32", shape) for shape in shapes]

    assert has_batch(ports(("n", 3), ("n",)), ports(("n", 2), None))
    assert not has_batch(ports((1, 3)), ports((1, 2)))
    assert not has_batch(ports(("n", 3), ("m",)), ports(("n", 2)))
    assert not has_batch(ports(("n", 3)), ports((3,)))
    assert not has_batch(ports(("n", 3), ()), ports(("n",)))
    assert padded_sizes(14) == [1, 2, 3, 4, 6, 8, 12, 14]


def test_a_body_that_is_damaged_or_vast_is_refused(monkeypatch):
    body = io.BytesIO()
    np.savez_compressed(body, x=np.zeros(1 << 20))
    pickled = io.BytesIO()
    np.savez(pickled, x=np.array([None]))
    monkeypatch.setattr(wire, "MOST_BYTES", 1 << 20)
    for bad, words in [
        (body.getvalue(), "unpacks to more"),
        (pickled.getvalue(), "Object arrays"),
        (b"[1]", "not an object"),
    ]:
        with pytest.raises(weft.ArgumentError, match=words):
            wire.decode(bad)
    arrays = {"file": np.ones(2), "allow_pickle": np.zeros(1, np.int8)}
    assert_same(wire.decode(wire.encode(arrays, wire.NPZ)), arrays)


@pytest.fixture
def simulator(program):
    return program.parent / "tests/simulator/libweft_simulator.so"


@pytest.mark.parametrize("most", [0, 2])
def test_a_replica_times_nothing_after_the_model_was_tuned(simulator, tmp_path, most):
    (tmp_path / "m.onnx").write_bytes(encoder())
    script = f"""if True:
        import logging, pathlib, sys, weft
        from weft.serve.shipping import tune
        logging.basicConfig(level="DEBUG", stream=sys.stdout)
        tuned = tune(pathlib.Path(sys.argv[1]).read_bytes(), (), {most}, dict(device="cuda"))
        print("SHIPPED")
        session = weft.Engine(weft.load(tuned, allow_device_code=True), device="cuda").session()
        for rows, length in (1, 16), ({most} or 1, 128), ({most} or 1, 21):
            session.run(dict(ids=[[1] * length] * rows, mask=[[1] * length] * rows))
    """
    environment = os.environ | {"LD_PRELOAD": str(simulator)}
    log = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "m.onnx"], env=environment, text=True
    )
    before, after = log.split("SHIPPED")
    assert " takes " in before
    assert " takes " not in after


class Command:
    """weft-serve, on a model whose files are gone once it answers."""

    def __init__(self, folder, *options):
        (port,) = free_ports(1)
        self.url, model = f"http://{HOST}:{port}/", folder / "m.onnx"
        model.write_bytes(encoder())
        command = [
            sys.executable,
            "-m",
            "weft.serve_command",
            model,
            f"--port={port}",
            "--device=cpu",
            *options,
        ]
        # A cluster's settings are its user's to give. With none, the command must choose its own.
        environment = {key: value for key, value in os.environ.items() if options or "RAY_" not in key}
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        assert f"serving at {self.url}\n" in self.process.stdout
        model.unlink()


def test_one_command_serves_on_this_machine_at_full_priority_and_only_on_loopback(tmp_path):
    command = Command(tmp_path)
    try:
        feeds = sentence(np.random.default_rng(0), 2)
        assert_same(post_arrays(command.url, feeds), ALONE.run(feeds))
        status, reply = post(
            command.url, json.dumps({name: x.tolist() for name, x in feeds.items()}).encode()
        )
        assert (status, json.loads(reply)["total"]) == (200, ALONE.run(feeds)["total"].tolist())
        for body, words in [
            (b'{"ids": [[1]]}', 'lacks "mask"'),
            (b'{"ids": [[1], []]}', '"ids"'),
            (b"{", "JSON"),
        ]:
            status, reply = post(command.url, body)
            assert status == 400
            assert words in json.loads(reply)["error"]
        assert json.loads(post(command.url, None)[1])["inputs"][0]["shape"] == ["batch", "length"]
        sockets = []
        for process in psutil.Process(command.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):  # Ray ends its idle workers.
                assert process.nice() == psutil.Process().nice()
                sockets += [each for each in process.net_connections() if each.status == "LISTEN"]
        assert sockets
        assert {each.laddr.ip.removeprefix("::ffff:") for each in sockets} <= {HOST, "::1"}
    finally:
        command.process.send_signal(signal.SIGINT)
        assert command.process.wait(PATIENCE) == 0


def test_the_command_names_a_port_that_is_taken_and_a_sample_that_is_damaged(tmp_path):
    (tmp_path / "m.onnx").write_bytes(encoder())
    (tmp_path / "s.npz").write_bytes(b"PK")
    with socket.create_server((HOST, 0)) as taken:
        for port, words in [
            (taken.getsockname()[1], "already in use"),
            (*free_ports(1), "s.npz is no valid"),
        ]:
            command = [
                sys.executable,
                "-m",
                "weft.serve_command",
                "m.onnx",
                f"--port={port}",
                "--sample=s.npz",
            ]
            result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
            assert result.returncode == 1
            assert words in result.stderr


@pytest.mark.parametrize("options", [{"route": "x"}, {"route": "/x/"}, {"batch_wait": -1}, {"replicas": 0}])
def test_a_bad_option_is_refused_before_anything_is_deployed(options):
    with pytest.raises(weft.ArgumentError, match=next(iter(options))):
        weft.serve.run(encoder(), **options)


@pytest.fixture(scope="module")
def cluster():
    nodes = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        worker = nodes.add_node(num_cpus=1)
        ray.init(nodes.address, logging_level="WARNING")
        yield nodes, worker
    finally:
        ray.shutdown()
        nodes.shutdown()


def replica_nodes():
    actors = ray._private.state.actors().values()
    return [
        each["Address"]["NodeID"]
        for each in actors
        if "Replica" in each["ActorClassName"] and each["State"] == "ALIVE"
    ]


def test_a_cluster_answers_32_clients_and_outlives_a_node(cluster, tmp_path):
    nodes, worker = cluster
    command = Command(tmp_path, f"--address={nodes.address}", "--replicas=2", "--detach")
    assert command.process.wait(PATIENCE) == 0
    assert len(set(replica_nodes())) == 2
    has_recovered, answered = threading.Event(), [0] * 32

    def ask(seed):
        random, deadline = np.random.default_rng(seed), time.monotonic() + PATIENCE
        feeds = sentence(random, random.integers(1, 4))
        while not has_recovered.is_set() and time.monotonic() < deadline:
            try:
                assert_same(post_arrays(command.url, feeds), ALONE.run(feeds))
            except OSError:
                continue
            answered[seed] += 1
            feeds = sentence(random, random.integers(1, 4))
            time.sleep(0.1)

    def wait_until(condition):
        wait_for(lambda: condition() or any(client.done() and client.result() for client in clients))

    def each_gets_more():
        before = list(answered)
        wait_until(lambda: all(now >= then + 5 for now, then in zip(answered, before, strict=True)))

    with ThreadPoolExecutor(32) as pool:
        clients = [pool.submit(ask, seed) for seed in range(32)]
        try:
            each_gets_more()
            lost = worker.node_id
            nodes.remove_node(worker, allow_graceful=False)
            each_gets_more()
            nodes.add_node(num_cpus=1, wait=False)  # Its replica gets the model after the command has ended.
            wait_until(lambda: len(set(replica_nodes()) - {lost}) == 2)
            each_gets_more()
        finally:
            has_recovered.set()
    assert [client.exception() for client in clients] == [None] * 32
    weft.serve.delete()
    assert not [actor for actor in ray.util.list_named_actors(True) if actor["namespace"] == "weft"]


def test_a_handle_answers_and_raises_the_librarys_errors(cluster):
    handle = weft.serve.run(encoder(), name="direct", route="/direct", threads=1)
    feeds = sentence(np.random.default_rng(0))
    assert_same(handle.infer.remote(feeds).result(), ALONE.run(feeds))
    with pytest.raises(weft.FaultError, match="out of range"):
        handle.infer.remote(feeds | {"ids": feeds["ids"] + WORDS}).result()
    weft.serve.delete("direct")
    with pytest.raises(weft.ArgumentError, match="9 replicas"):
        weft.serve.run(encoder(), replicas=9)
    with pytest.raises(weft.NoDeviceError, match="no GPU"):
        weft.serve.run(encoder(), device="cuda")


def test_a_model_can_be_replaced_while_its_replicas_hold_every_gpu(cluster, simulator, monkeypatch, caplog):
    monkeypatch.setenv("LD_PRELOAD", str(simulator))
    monkeypatch.setenv("WEFT_CACHE_DIR", "off")
    cluster[0].add_node(num_cpus=0, num_gpus=1, wait=False)
    wait_for(lambda: ray.available_resources().get("GPU"))
    feeds = sentence(np.random.default_rng(0))
    for seed in (0, 1):
        handle = weft.serve.run(encoder(seed), name="gpu", route="/gpu", samples=[feeds], max_batch_size=1)
        expected = weft.Engine(encoder(seed), device="cpu").session().run(feeds)
        assert_same(handle.infer.remote(feeds).result(), expected)
        assert caplog.text.count("no GPU is free") == seed
        wait_for(lambda: not ray.available_resources().get("GPU"))
    weft.serve.delete("gpu")
