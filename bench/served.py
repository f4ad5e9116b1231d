"""One model served by weft and by ONNX Runtime from the same server, with the same batching."""

import contextlib
import logging
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from command import Array
from triton_server import HOST, TRITON, Server, free_ports, serving

Arrays = dict[str, Array]

CONTENDERS = ("weft", "onnxruntime")
MAX_BATCH_SIZE = 8
INPUTS, OUTPUT = ("input_ids", "attention_mask", "token_type_ids"), "last_hidden_state"


@dataclass(frozen=True)
class Served:
    connect: Callable[[], Callable[[Arrays], Array]]
    """Gives a client for one thread."""
    resident_bytes: Callable[[], int]
    added_us: Callable[[], float] | None = None
    """The mean time around the engine's own, for the requests since the last call."""


def _triton_config(backend: str) -> str:
    inputs = ", ".join(f'{{ name: "{name}" data_type: TYPE_INT64 dims: [-1] }}' for name in INPUTS)
    return f"""backend: "{backend}" max_batch_size: {MAX_BATCH_SIZE} dynamic_batching {{}}
        input [{inputs}] output [{{ name: "{OUTPUT}" data_type: TYPE_FP32 dims: [-1, 384] }}]"""


def _served_by_triton(server: Server, name: str) -> Served:
    from tritonclient import grpc

    totals = [0, 0]

    def connect() -> Callable[[Arrays], Array]:
        client = grpc.InferenceServerClient(server.grpc)

        def ask(feeds: Arrays) -> Any:
            inputs = [
                grpc.InferInput(key, x.shape, "INT64").set_data_from_numpy(x) for key, x in feeds.items()
            ]
            return client.infer(name, inputs).as_numpy(OUTPUT)

        return ask

    def added_us() -> float:
        times = server.statistics(name)["inference_stats"]
        nanoseconds, count = totals
        totals[:] = times["compute_input"]["ns"] + times["compute_output"]["ns"], times["success"]["count"]
        return (totals[0] - nanoseconds) / (totals[1] - count) / 1e3

    return Served(connect, lambda: int(psutil.Process(server.process.pid).memory_info().rss), added_us)


@contextlib.contextmanager
def in_triton(model: Path, backends: Path) -> Iterator[dict[str, Served]]:
    """ONNX Runtime runs in the Python back end, as no package has Triton's own back end for it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "backends")
        (folder / "python").mkdir(parents=True)
        (folder / "weft").symlink_to(backends.resolve() / "weft")
        stubs = TRITON / "python_backend_stubs" / f"{sys.version_info.major}.{sys.version_info.minor}"
        for file in (*(TRITON / "backends/python").iterdir(), *stubs.iterdir()):
            (folder / "python" / file.name).symlink_to(file)
        libraries = TRITON.parent.parent / "nvidia_pytriton.libs"
        environment = {
            "PYTHONHOME": sys.base_prefix,
            "PYTHONPATH": os.pathsep.join([str(TRITON.parent.parent), *filter(None, sys.path)]),
            "LD_LIBRARY_PATH": os.pathsep.join([f"{sys.base_prefix}/lib", str(libraries)]),
        }
        with serving(Path(scratch), folder, environment=environment) as server:
            server.load("weft", _triton_config("weft"), {"1/model.onnx": model})
            script = Path(__file__).with_name("triton_onnxruntime.py")
            server.load(
                "onnxruntime", _triton_config("python"), {"1/model.onnx": model, "1/model.py": script}
            )
            yield {name: _served_by_triton(server, name) for name in CONTENDERS}


def _deploy_onnxruntime(model: Path) -> Any:
    import asyncio

    from ray import serve

    from weft.serve.replica import listen_at_the_nodes_address

    output = OUTPUT  # The class travels by value, to workers that cannot import this module.

    class Peer:
        def __init__(self, path: str) -> None:
            import onnxruntime

            listen_at_the_nodes_address()
            self.session = onnxruntime.InferenceSession(path)

        async def infer(self, feeds: Arrays) -> Arrays:
            return await self.batched(feeds)

        @serve.batch(max_batch_size=MAX_BATCH_SIZE, batch_wait_timeout_s=0)
        async def batched(self, requests: list[Arrays]) -> list[Arrays]:
            return await asyncio.to_thread(self.answer, requests)

        def answer(self, requests: list[Arrays]) -> list[Arrays]:
            by_shape = defaultdict(list)
            answers: dict[int, Array] = {}
            for index, feeds in enumerate(requests):
                by_shape[feeds["input_ids"].shape].append(index)
            for group in by_shape.values():
                joined = {name: np.concatenate([requests[i][name] for i in group]) for name in requests[0]}
                answers.update(zip(group, self.session.run([output], joined)[0][:, None], strict=True))
            return [{output: answers[index]} for index in range(len(requests))]

    deployment: Any = serve.deployment(
        Peer,
        ray_actor_options={"num_cpus": 0},
        max_ongoing_requests=2 * MAX_BATCH_SIZE,
        logging_config={"enable_access_log": False},
    )
    return serve.run(deployment.bind(str(model)), name="peer", route_prefix="/peer")


def _replica_bytes() -> int:
    family = psutil.Process().children(recursive=True)
    return max(
        int(each.memory_info().rss) for each in family if "ServeReplica:weft" in " ".join(each.cmdline())
    )


@contextlib.contextmanager
def in_ray(model: Path) -> Iterator[dict[str, Served]]:
    """Each has one replica with all the cores, and is asked through its handle."""
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    import ray.serve

    import weft.serve

    def served_by(handle: Any) -> Served:
        return Served(lambda: lambda feeds: handle.infer.remote(feeds).result()[OUTPUT], _replica_bytes)

    ray.init("local", include_dashboard=False, logging_level=logging.WARNING)
    try:
        ray.serve.start(http_options={"host": HOST, "port": free_ports(1)[0]})
        handles = (weft.serve.run(model, max_batch_size=MAX_BATCH_SIZE), _deploy_onnxruntime(model))
        yield dict(zip(CONTENDERS, map(served_by, handles), strict=True))
    finally:
        ray.shutdown()
