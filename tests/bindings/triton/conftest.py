"""One real Triton for all the tests of its back end, and its own clients."""

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import np_to_triton_dtype

from triton_server import serving


@pytest.fixture(scope="session")
def server(program, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("triton"), program.parent / "triton") as running:
        yield running
        assert running.process.poll() is None
    assert running.process.returncode == 0


class Client:
    """For one thread."""

    def __init__(self, server, protocol):
        self.module = getattr(tritonclient, protocol)
        self.native = self.module.InferenceServerClient(getattr(server, protocol))

    def infer(self, model, feeds, outputs=(), **options):
        inputs = [
            self.module.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)) for name, x in feeds.items()
        ]
        for given, x in zip(inputs, feeds.values(), strict=True):
            given.set_data_from_numpy(np.ascontiguousarray(x))
        wanted = [self.module.InferRequestedOutput(name) for name in outputs] or None
        result = self.native.infer(model, inputs, outputs=wanted, **options)
        reply = result.get_response()
        names = (
            [y["name"] for y in reply["outputs"]]
            if isinstance(reply, dict)
            else [y.name for y in reply.outputs]
        )
        return {name: result.as_numpy(name) for name in names}


@pytest.fixture
def connect(server):
    return lambda protocol="grpc": Client(server, protocol)


@pytest.fixture
def name(request, server):
    """Of a model that is unloaded after the test."""
    text = "".join(letter if letter.isalnum() else "_" for letter in request.node.name)[-60:]
    yield text
    server.call(f"repository/models/{text}/unload", {})
