"""Starts a real Triton Inference Server on the loopback address, for the tests and the benchmark."""

import contextlib
import json
import os
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
TRITON = Path(
    os.getenv("WEFT_TRITON", Path(__file__).resolve().parent.parent / ".deps/triton/pytriton/tritonserver")
)
SECONDS_TO_START = 120


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@dataclass(frozen=True)
class Server:
    """Each of `http`, `grpc` and `metrics` is HOST:PORT."""

    repository: Path
    process: subprocess.Popen[bytes]
    http: str
    grpc: str
    metrics: str

    def call(self, path: str, body: object = None) -> Any:
        """Gets, or posts if there is a body. A refusal raises RuntimeError with Triton's message."""
        data = None if body is None else json.dumps(body).encode()
        try:
            with urllib.request.urlopen(f"http://{self.http}/v2/{path}", data) as reply:
                return json.loads(reply.read() or "{}")
        except urllib.error.HTTPError as error:
            raise RuntimeError(json.loads(error.read() or "{}").get("error")) from None

    def load(self, name: str, config: str, files: Mapping[str, bytes | Path]) -> None:
        """Adds to a model's folder, and loads what is then there."""
        for file, contents in {"config.pbtxt": config.encode(), **files}.items():
            path = self.repository / name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            data = contents if isinstance(contents, bytes) else contents.read_bytes()
            if not path.exists() or path.read_bytes() != data:
                path.write_bytes(data)
        self.call(f"repository/models/{name}/load", {})

    def statistics(self, name: str) -> Any:
        return self.call(f"models/{name}/stats")["model_stats"][-1]


@contextlib.contextmanager
def serving(folder: Path, backends: Path, environment: Mapping[str, str] | None = None) -> Iterator[Server]:
    """A server with an empty repository in `folder`, where its log goes too."""
    ports = dict(zip(("http", "grpc", "metrics"), free_ports(3), strict=True))
    repository, log = folder / "models", folder / "triton.log"
    repository.mkdir(parents=True)
    command = [
        str(TRITON / "bin/tritonserver"),
        f"--model-repository={repository}",
        f"--backend-directory={backends}",
    ]
    command += ["--model-control-mode=explicit", "--exit-timeout-secs=1"]
    for service, port in ports.items():
        command += [f"--{service}-address={HOST}", f"--{service}-port={port}"]
    variables = {**os.environ, "WEFT_CACHE_DIR": "off", **(environment or {})}
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, env=variables) as process:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while "Started Metrics Service" not in log.read_text(errors="replace"):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Triton did not start: {log.read_text(errors='replace')[-2000:]}")
                time.sleep(0.05)
            yield Server(repository, process, *(f"{HOST}:{port}" for port in ports.values()))
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()
