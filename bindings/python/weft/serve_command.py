"""Serves a model with Ray Serve, on this machine or on a cluster, until it is interrupted."""

import argparse
import logging
import os
import signal
import socket
import sys
from pathlib import Path

import weft
from weft.options import PRECISIONS

LOOPBACK = "127.0.0.1"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="weft-serve", description=__doc__)
    add = parser.add_argument
    add("model", type=Path, help="an ONNX, .weft or .sw file")
    add("--address", help="of a Ray cluster, as for ray.init; by default Ray starts on this machine")
    add("--host", default=LOOPBACK, help="where HTTP listens, on each node (default: %(default)s)")
    add("--port", type=int, default=8000, help="default: %(default)s")
    add("--name", default="weft", help="of the application, which replaces one of that name")
    add("--route", default="/", help="the path at which it answers (default: %(default)s)")
    add("--replicas", type=int, default=1, help="each gets a GPU, if there are any (default: %(default)s)")
    add("--max-batch-size", type=int, default=8, help="the most rows to join (default: %(default)s)")
    add("--batch-wait", type=float, default=0, metavar="SECONDS", help="for other requests (default: 0)")
    add("--sample", type=Path, action="append", default=[], help="a request to tune for, as .npz; repeatable")
    add("--device", choices=["auto", "cuda", "cpu"], default="auto")
    add("--precision", choices=PRECISIONS, default="model")
    add("--threads", type=int, default=0, help="of each replica on the CPU; by default they share the cores")
    add("--detach", action="store_true", help="leave it running on the cluster, and exit")
    arguments = parser.parse_args()
    if arguments.detach and not arguments.address:
        parser.error("--detach needs --address")
    if not 0 < arguments.port < 1 << 16:
        parser.error("--port must be from 1 to 65535")
    return arguments


def check_port(host: str, port: int) -> None:
    """Ray Serve would retry a port that is taken for ever."""
    socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()


def serve(arguments: argparse.Namespace) -> None:
    graph = weft.load(arguments.model)
    if not arguments.address:
        check_port(arguments.host, arguments.port)
        # Ray reads these as it is imported. Despite its name, the first keeps Ray's own ports on loopback.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        os.environ.setdefault("RAY_worker_niceness", "0")  # At Ray's 15, other work starves it.
    import ray.serve

    from weft.serve import delete, run, wire

    samples = [wire.decode(path.read_bytes(), str(path)) for path in arguments.sample]
    ray.init(arguments.address or "local", include_dashboard=False, logging_level=logging.WARNING)
    http = {"host": arguments.host, "port": arguments.port}
    try:
        ray.serve.start(http_options=http, proxy_location="EveryNode")
    except ray.exceptions.RayError as error:
        raise OSError(f"Ray Serve's HTTP proxy did not start: {error}") from error
    names = ("name", "route", "replicas", "max_batch_size", "batch_wait", "device", "precision", "threads")
    run(graph, samples=samples, **{name: getattr(arguments, name) for name in names})
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        print(f"serving at http://{arguments.host}:{arguments.port}{arguments.route}", flush=True)
        while not arguments.detach:
            signal.pause()
    except KeyboardInterrupt:
        delete(arguments.name)


def main() -> None:
    try:
        serve(parse_arguments())
    except ModuleNotFoundError as error:
        sys.exit(f"weft-serve: {error}; install weft-runtime with the extra [ray]")
    except (weft.Error, OSError) as error:
        sys.exit(f"weft-serve: {error}")


if __name__ == "__main__":
    main()
