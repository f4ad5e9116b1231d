"""Making a model an application of Ray Serve, and ending it."""

import logging
import math
import re
import uuid
from collections.abc import Sequence
from typing import Any, Unpack

import ray
import ray.util
from ray import serve
from ray.serve.handle import DeploymentHandle

from weft._library import lib, natural
from weft.errors import ArgumentError, NoDeviceError, UnsupportedError
from weft.graph import Model, as_graph
from weft.options import EngineOptions, to_structure
from weft.serve.batching import Arrays, has_batch
from weft.serve.replica import Replica
from weft.serve.shipping import Store, saved, tune

NAMESPACE = "weft"
HEAD_NODE = "node:__internal_head__"
SECONDS_TO_NOTICE_A_LOSS = 2


def _drop_stores(name: str, kept: str | None = None) -> None:
    actors: Any = ray.util.list_named_actors(all_namespaces=True)
    for actor in actors:
        if (
            actor["namespace"] == NAMESPACE
            and actor["name"].rpartition("/")[0] == name
            and actor["name"] != kept
        ):
            ray.kill(ray.get_actor(actor["name"], NAMESPACE))


def _choose_resources(replicas: int, options: EngineOptions) -> dict[str, float]:
    """Settles the device and the threads in `options`. Replicas on the CPU share the cores evenly."""
    cluster = ray.cluster_resources()
    gpus, device = cluster.get("GPU", 0), options.get("device", "auto")
    if device.startswith("cuda:"):
        raise ArgumentError("Ray chooses each replica's GPU, so the device takes no number")
    if device == "cuda" and not gpus:
        raise NoDeviceError("the cluster has no GPU")
    if gpus and device in ("auto", "cuda"):
        if replicas > gpus:
            raise ArgumentError(f"{replicas} replicas need a GPU each, and the cluster has {gpus:g}")
        options["device"] = "cuda"
        return {"num_gpus": 1, "num_cpus": 0}
    cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    fitting = [
        count for count in range(1, max(cores) + 1) if sum(each // count for each in cores) >= replicas
    ]
    options["device"] = "cpu" if device == "auto" else device
    options["threads"] = options.get("threads") or min(max(fitting, default=0), 256)
    if options["threads"] not in fitting:
        raise ArgumentError(
            f"{replicas} replicas of {max(options['threads'], 1)} threads need more than the cores {cores}"
        )
    return {"num_cpus": options["threads"]}


def run(
    model: Model,
    *,
    name: str = "weft",
    route: str = "/",
    replicas: int = 1,
    max_batch_size: int = 8,
    batch_wait: float = 0,
    samples: Sequence[Arrays] = (),
    **options: Unpack[EngineOptions],
) -> DeploymentHandle[Any]:
    """Deploys a model, or replaces the one of that name, and waits until it answers. Call `ray.init` first.

    Each replica gets a GPU if the cluster has any. The model is tuned on one that is free, once.

    Args:
        route: Where it answers HTTP requests.
        max_batch_size: The most rows that are joined, if the model has a batch axis. 1 joins none.
        batch_wait: How many seconds a request waits for others. With 0, only those that queue up are joined.
        samples: Requests with the shapes to tune for.
        options: Each replica's engine's.
    """
    to_structure(options)
    if natural("replicas", replicas) < 1 or natural("max_batch_size", max_batch_size) < 1:
        raise ArgumentError("replicas and max_batch_size must be at least 1")
    if not re.fullmatch(r"/|(/[^/{}]+)+", route):
        raise ArgumentError(f'the route "{route}" must be a path such as / or /models/encoder')
    if not 0 <= batch_wait < math.inf:
        raise ArgumentError("batch_wait must be 0 or more seconds")
    graph = as_graph(model)
    if lib.graph_state_count(graph._handle):
        raise UnsupportedError(
            "the model has state, but a stream's requests may reach any replica; use Triton"
        )
    rows = max_batch_size if max_batch_size > 1 and has_batch(graph.inputs, graph.outputs) else 0
    resources = _choose_resources(replicas, options)
    contents: Any = saved(graph.save)
    is_tuned = "num_gpus" in resources and ray.available_resources().get("GPU", 0) >= 1
    if is_tuned:  # The worker ends after its call, and so frees the GPU.
        task: Any = ray.remote(num_gpus=1, num_cpus=0, max_calls=1)(tune)
        contents = ray.get(task.remote(contents, samples, rows, options))
    elif "num_gpus" in resources:
        logging.getLogger("weft").warning("no GPU is free to tune on, so each replica tunes for itself")

    store = f"{name}/{uuid.uuid4().hex}"
    placement = {"num_cpus": 0, "resources": {HEAD_NODE: 0.001}}
    actor: Any = (
        ray.remote(Store).options(name=store, namespace=NAMESPACE, lifetime="detached", **placement).remote()
    )
    ray.get(actor.keep.remote(contents, is_tuned))
    deployment: Any = serve.deployment(
        Replica,
        name="model",
        num_replicas=replicas,
        ray_actor_options=resources,
        max_ongoing_requests=2 * max_batch_size,
        health_check_period_s=SECONDS_TO_NOTICE_A_LOSS,
        logging_config={"enable_access_log": False},
    )
    handle = serve.run(
        deployment.bind(store, NAMESPACE, rows, batch_wait, options), name=name, route_prefix=route
    )
    _drop_stores(name, kept=store)
    return handle


def delete(name: str = "weft") -> None:
    """Ends a deployment, and frees its copy of the model."""
    serve.delete(name)
    _drop_stores(name)
