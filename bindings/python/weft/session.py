"""A session: one request at a time, and the state that lasts between them."""

import ctypes as c
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from weft import _native
from weft import _structures as s
from weft._arrays import (
    LEGACY_STREAM,
    Array,
    copy_out,
    structure,
    to_array,
    to_destination,
    to_host_tensor,
    to_tensor,
)
from weft._library import (
    Path,
    choose,
    decode,
    destroy_with,
    encode,
    encode_path,
    failure,
    lib,
    list_names,
    natural,
)
from weft.errors import ArgumentError
from weft.graph import input_ports
from weft.plan import Plan, Profile, read_plan, read_profile

Feeds = Mapping[str, Any]
"""By name: NumPy arrays, lists, numbers, or anything with DLPack, such as PyTorch's tensors."""

PREPARE, LAUNCH, RUN = range(3)
RECORD_LEVELS = ("nodes", "boundary")


def _end(destroy: Callable[[], object], _memory: object) -> None:
    """A launch may use the memory until the session is destroyed."""
    destroy()


class Session:
    """Made by `Engine.session`. Calls from several threads take turns."""

    def __init__(self, handle: int, destroy: Callable[[], object]) -> None:
        self._handle = handle
        self._lock = threading.RLock()
        self._in_flight: list[object] = []
        self._owes_copies = False  # The next wait writes to outputs on the host, which must last until then.
        destroy_with(self, _end, destroy, self._in_flight)
        graph = lib.engine_graph(lib.session_engine(handle))
        self._dtypes = {port.name: port.dtype for port in input_ports(graph)}
        self._output_names = list_names(lib.graph_output_name, graph)

    def __reduce__(self) -> Any:
        raise TypeError("a Session cannot be copied or pickled")

    def run(self, feeds: Feeds, *, stream: int | None = None) -> dict[str, Array]:
        """Answers a request with new NumPy arrays. It reads the inputs where they lie, and releases the GIL.

        Args:
            stream: The CUDA stream to run on, as a number. Without one, tensors on a GPU are read in the
                order of their framework's current stream.
        """
        return dict(zip(self._output_names, self._run(feeds, stream), strict=True))

    def launch(self, feeds: Feeds, outputs: Feeds, *, stream: int | None = None) -> None:
        """Starts a request that writes to the given tensors, and returns at once on a GPU.

        Later work on `stream` may use outputs that are on the GPU; the default is CUDA's legacy stream.
        Otherwise call `wait`. The launch joins a stream that is being captured, if its shapes have run.
        """
        if unknown := outputs.keys() - set(self._output_names):
            raise ArgumentError(
                f'there is no output "{min(unknown)}"; there are {", ".join(self._output_names)}'
            )
        stream = stream or LEGACY_STREAM
        tensors = [
            to_destination(f'output "{name}"', outputs[name], stream) if name in outputs else None
            for name in self._output_names
        ]
        self._submit(feeds, tensors, stream, LAUNCH)

    def wait(self) -> None:
        """Waits for the launches so far, and raises for a fault that one met."""
        with self._lock:
            self._owes_copies = False
            lib.session_wait(self._handle)
            self._in_flight.clear()

    def add_bucket(self, feeds: Feeds) -> None:
        """Compiles for the shapes of a sample request now, and keeps that for the session's life."""
        if feeds.keys() != self._dtypes.keys():
            raise ArgumentError(f"the inputs are {', '.join(self._dtypes)}, not {', '.join(feeds)}")
        tensors = [
            to_host_tensor(f'input "{name}"', feeds[name], dtype) for name, dtype in self._dtypes.items()
        ]
        with self._lock:
            lib.session_add_bucket(self._handle, (s.Tensor * len(tensors))(*map(structure, tensors)))

    @property
    def state(self) -> "State":
        return State(self)

    def plan(self, feeds: Feeds) -> Plan:
        """The steps that this request would run as. A notebook draws them."""
        with self._lock:
            self._prepare(feeds)
            return read_plan(lib.session_plan(self._handle))

    def profile(self, feeds: Feeds, iterations: int = 20) -> Profile:
        """Runs the request that many times, which advances any state, and times each step."""
        with self._lock:
            self._prepare(feeds)
            return read_profile(self._handle, natural("iterations", iterations))

    def record(
        self,
        feeds: Feeds,
        path: Path,
        *,
        level: Literal["nodes", "boundary"] = "nodes",
        blocks: Path | None = None,
    ) -> str:
        """Runs the request and records it in a CARv1 file for `weft.verify`. Gives its content id."""
        options = s.RecordOptions(
            level=choose("level", level, RECORD_LEVELS), block_folder=encode_path(blocks)
        )
        root = s.Cid()
        with self._lock:
            self._prepare(feeds)
            lib.session_record(self._handle, encode_path(path), c.byref(options), c.byref(root))
        return decode(lib.cid_label(c.byref(root)).text)

    def _prepare(self, feeds: Feeds) -> None:
        """What follows runs on the session's own stream, so the inputs must be ready on the host."""
        tensors = {
            name: to_host_tensor(f'input "{name}"', x, self._dtypes.get(name)) for name, x in feeds.items()
        }
        self._send(tensors, [None] * len(self._output_names), 0, PREPARE)

    def _run(self, feeds: Feeds, stream: int | None = None) -> list[Array]:
        outputs: list[_native.Tensor | None] = [None] * len(self._output_names)
        self._submit(feeds, outputs, 0 if stream is None else stream or LEGACY_STREAM, RUN)
        return [to_array(tensor) for tensor in outputs]

    def _submit(self, feeds: Feeds, outputs: list[_native.Tensor | None], stream: int, action: int) -> None:
        """Stream 0 is the session's own. DLPack cannot name that, so GPU tensors take the legacy one."""
        tensors = {}
        for name, value in feeds.items():
            tensor = _native.view(value)
            if tensor is None:
                tensor = to_tensor(f'input "{name}"', value, self._dtypes.get(name), stream or LEGACY_STREAM)
                stream = stream or (LEGACY_STREAM if tensor.gpu >= 0 else 0)
            tensors[name] = tensor
        self._send(tensors, outputs, stream, action)

    def _send(
        self,
        tensors: dict[str, _native.Tensor],
        outputs: list[_native.Tensor | None],
        stream: int,
        action: int,
    ) -> None:
        with self._lock:
            if self._owes_copies:
                self.wait()
            if status := _native.submit(self._handle, tensors, outputs, stream, action):
                raise failure(status)
            if action == RUN:
                self._in_flight.clear()
            else:
                self._in_flight[:] = [tensors, outputs]
                self._owes_copies = any(tensor and tensor.gpu < 0 for tensor in outputs)


class State(Mapping[str, Array]):
    """A session's states by name. Reading one gives a copy."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._names = list_names(lib.session_state_name, session._handle)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> Array:
        if name not in self._names:
            raise KeyError(name)
        tensor = s.Tensor()
        with self._session._lock:
            lib.session_state(self._session._handle, encode(name), c.byref(tensor))
            return copy_out(tensor)

    def __setitem__(self, name: str, value: object) -> None:
        dtype = self[name].dtype.name if isinstance(value, list | tuple | int | float) else None
        tensor = to_host_tensor(f'state "{name}"', value, dtype)
        with self._session._lock:
            lib.session_set_state(self._session._handle, encode(name), tensor.address)

    def reset(self, name: str | None = None) -> None:
        """Gives a state its initial contents, or with no name all of them."""
        with self._session._lock:
            lib.session_reset_state(self._session._handle, None if name is None else encode(name))
