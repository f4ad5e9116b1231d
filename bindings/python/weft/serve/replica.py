"""One replica of a deployment: an engine, and the requests that Ray Serve batches for it."""

import asyncio
from collections.abc import Mapping
from typing import Any

import numpy as np
import ray
import ray.util
from ray import serve
from ray.serve._private import replica as ray_replica
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from weft._arrays import Array, copy_out, structure, to_host_tensor
from weft.engine import Engine
from weft.errors import DeviceError, DeviceLostError, Error, OutOfMemoryError
from weft.graph import load
from weft.options import EngineOptions
from weft.serve import wire
from weft.serve.batching import Arrays, Batcher


def listen_at_the_nodes_address() -> None:
    """Ray Serve would open a replica's own port on every interface, even on a node that is on loopback."""
    host = ray.util.get_node_ip_address()
    address = f"[{host}]:0" if ":" in host else f"{host}:0"
    names = vars(ray_replica)
    add_port = names["add_port_to_grpc_server"]
    names["add_port_to_grpc_server"] = lambda server, _: add_port(server, address)


class Replica:
    def __init__(
        self, store: str, namespace: str, max_batch_size: int, batch_wait: float, options: EngineOptions
    ) -> None:
        """A `max_batch_size` of 0 is for a model with no batch axis."""
        listen_at_the_nodes_address()
        contents: Any = ray.get(ray.get_actor(store, namespace).fetch.remote())
        model, is_tuned = contents
        self._engine: Engine = Engine(load(model, allow_device_code=is_tuned), **options)
        self._dtypes: dict[str, str] = {port.name: port.dtype for port in self._engine.inputs}
        self._batcher: Batcher = Batcher(self._engine.session(), max_batch_size)
        self._is_lost: bool = False
        batches: Any = self._answer
        batches.set_max_batch_size(max(max_batch_size, 1))
        batches.set_batch_wait_timeout_s(batch_wait)

    async def infer(self, feeds: Mapping[str, Any]) -> Arrays:
        answer = await self._answer({name: self._to_array(name, value) for name, value in feeds.items()})
        if isinstance(answer, Error):
            raise answer
        return answer

    async def __call__(self, request: Request) -> Response:
        """POST a request to have it answered in the same form, or GET the model's inputs and outputs."""
        if request.method == "GET":
            ports = {"inputs": self._engine.inputs, "outputs": self._engine.outputs}
            return JSONResponse({side: [vars(port) for port in each] for side, each in ports.items()})
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > wire.MOST_BYTES:
                return JSONResponse({"error": f"the body is over {wire.MOST_BYTES >> 20} MiB"}, 413)
        try:
            outputs = await self.infer(wire.decode(bytes(body)))
        except Error as error:
            is_ours = isinstance(error, DeviceError | OutOfMemoryError)
            return JSONResponse({"error": str(error)}, 503 if is_ours else 400)
        form = wire.form_of(bytes(body[:2]))
        return Response(wire.encode(outputs, form), media_type=form)

    def check_health(self) -> None:
        """Ray Serve replaces a replica that fails this."""
        if self._is_lost:
            raise DeviceLostError("the process must restart to use the GPU")

    def _to_array(self, name: str, value: Any) -> Array:
        if isinstance(value, np.ndarray):
            return value
        tensor = to_host_tensor(f'input "{name}"', value, self._dtypes.get(name))
        return copy_out(structure(tensor))

    @serve.batch
    async def _answer(self, requests: list[Arrays]) -> list[Arrays | Error]:
        """The next batch gathers while this one runs."""
        try:
            return await asyncio.to_thread(self._batcher.answer, requests)
        except DeviceLostError:
            self._is_lost = True
            raise
