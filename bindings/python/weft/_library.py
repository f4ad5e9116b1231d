"""Calling libweft through ctypes: its functions, its failures, its handles and its log."""

import ctypes as c
import logging
import operator
import os
import weakref
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from weft import _native
from weft import _structures as s
from weft.errors import BY_STATUS, ArgumentError, Error

Path = str | os.PathLike[str]

STATUS = c.c_int
POINTER, TEXT, SIZE, ID, INTEGER, BOOL = c.c_void_p, c.c_char_p, c.c_size_t, c.c_uint32, c.c_int64, c.c_bool

# Each name, less "weft_", with the result and the parameters. A test holds them to the headers.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "last_error": (TEXT,),
    "version": (TEXT,),
    "string_free": (None, POINTER),
    "type_bytes": (SIZE, POINTER),
    "context_create": (STATUS, POINTER, POINTER),
    # Graphs
    "graph_create": (STATUS, POINTER, POINTER),
    "graph_destroy": (None, POINTER),
    "graph_load": (STATUS, TEXT, POINTER, POINTER),
    "graph_load_memory": (STATUS, POINTER, SIZE, POINTER, POINTER),
    "graph_save": (STATUS, POINTER, TEXT),
    "graph_to_dot": (STATUS, POINTER, POINTER),
    "graph_status": (ID, POINTER),
    "graph_error": (TEXT, POINTER, SIZE),
    "graph_model_info": (c.POINTER(s.ModelInfo), POINTER),
    "graph_metadata": (TEXT, POINTER, TEXT),
    "graph_metadata_key": (TEXT, POINTER, SIZE),
    "graph_set_metadata": (None, POINTER, TEXT, TEXT),
    "graph_input_name": (TEXT, POINTER, SIZE),
    "graph_output_name": (TEXT, POINTER, SIZE),
    "graph_input_type": (s.PortType, POINTER, SIZE),
    "graph_output_type": (s.PortType, POINTER, SIZE),
    "graph_state_count": (SIZE, POINTER),
    "graph_list_weights": (STATUS, POINTER, SIZE, POINTER, POINTER),
    "graph_replace_weights": (STATUS, POINTER, POINTER, SIZE, POINTER),
    "graph_load_weights": (STATUS, POINTER, TEXT, POINTER),
    "graph_quantize": (STATUS, POINTER, POINTER, POINTER, POINTER),
    "graph_tie_kv_cache": (STATUS, POINTER, POINTER, POINTER),
    # Building
    "graph_symbol": (INTEGER, POINTER, TEXT),
    "graph_symbol_name": (TEXT, POINTER, INTEGER),
    "graph_input": (ID, POINTER, TEXT, s.Type),
    "graph_weight": (ID, POINTER, TEXT, POINTER),
    "graph_parameter": (ID, POINTER, TEXT, s.Type, s.Initializer, c.c_uint64),
    "graph_literal": (ID, POINTER, POINTER),
    "graph_state": (ID, POINTER, TEXT, POINTER),
    "update_state": (ID, POINTER, ID, ID),
    "graph_output": (None, POINTER, TEXT, ID),
    "graph_add_node": (ID, POINTER, POINTER, POINTER),
    "value_type": (s.Type, POINTER, ID),
    "value_producer": (ID, POINTER, ID),
    "node_set_name": (None, POINTER, ID, TEXT),
    "node_set_stream": (None, POINTER, ID, c.c_int32),
    "node_set_cost": (None, POINTER, ID, c.c_double),
    "node_set_hint": (None, POINTER, ID, ID, BOOL),
    "node_set_precision": (None, POINTER, ID, ID),
    "cast": (ID, POINTER, ID, ID),
    "linear": (ID, POINTER, ID, ID, ID),
    "conv2d": (ID, POINTER, ID, ID, ID, INTEGER, INTEGER, INTEGER),
    "max_pool2d": (ID, POINTER, ID, INTEGER, INTEGER, INTEGER),
    "softmax": (ID, POINTER, ID, INTEGER),
    "layer_norm": (ID, POINTER, ID, ID, ID, c.c_double),
    "multi_head_attention": (ID, POINTER, ID, ID, ID, ID, INTEGER, BOOL),
    "sum": (ID, POINTER, ID, INTEGER, BOOL),
    "mean": (ID, POINTER, ID, INTEGER, BOOL),
    "reshape": (ID, POINTER, ID, POINTER, SIZE),
    "transpose": (ID, POINTER, ID, POINTER, SIZE),
    "slice": (ID, POINTER, ID, INTEGER, INTEGER, INTEGER),
    "concat": (ID, POINTER, POINTER, SIZE, INTEGER),
    "gather": (ID, POINTER, ID, ID, INTEGER),
    # Engines and sessions
    "engine_create": (STATUS, POINTER, POINTER, POINTER),
    "engine_destroy": (None, POINTER),
    "engine_graph": (POINTER, POINTER),
    "engine_device": (c.POINTER(s.DeviceInfo), POINTER),
    "engine_save": (STATUS, POINTER, TEXT),
    "engine_replace_weights": (STATUS, POINTER, POINTER, SIZE, POINTER),
    "engine_load_weights": (STATUS, POINTER, TEXT, POINTER),
    "session_create": (STATUS, POINTER, POINTER),
    "session_destroy": (None, POINTER),
    "session_engine": (POINTER, POINTER),
    "session_wait": (STATUS, POINTER),
    "session_add_bucket": (STATUS, POINTER, POINTER),
    "session_state_name": (TEXT, POINTER, SIZE),
    "session_state": (STATUS, POINTER, TEXT, POINTER),
    "session_set_state": (STATUS, POINTER, TEXT, POINTER),
    "session_reset_state": (STATUS, POINTER, TEXT),
    # Plans and profiles
    "session_plan": (POINTER, POINTER),
    "plan_info": (c.POINTER(s.PlanInfo), POINTER),
    "plan_step": (c.POINTER(s.StepInfo), POINTER, SIZE),
    "plan_to_dot": (STATUS, POINTER, POINTER),
    "session_profile": (STATUS, POINTER, SIZE, POINTER),
    "profile_destroy": (None, POINTER),
    "profile_info": (c.POINTER(s.ProfileInfo), POINTER),
    "profile_step": (c.POINTER(s.StepProfile), POINTER, SIZE),
    # Training
    "training_options_read": (STATUS, POINTER, POINTER),
    "trainer_create": (STATUS, POINTER, POINTER, POINTER, POINTER),
    "trainer_resume": (STATUS, POINTER, POINTER, POINTER),
    "trainer_destroy": (None, POINTER),
    "trainer_session": (POINTER, POINTER),
    "trainer_steps": (STATUS, POINTER, POINTER),
    "trainer_checkpoint": (STATUS, POINTER, POINTER),
    # Records
    "session_record": (STATUS, POINTER, TEXT, POINTER, POINTER),
    "cid_label": (s.Label, POINTER),
    "audit_open": (STATUS, TEXT, POINTER, POINTER),
    "audit_close": (None, POINTER),
    "audit_root": (POINTER, POINTER),
    "audit_verify": (STATUS, POINTER, POINTER, POINTER),
}


def failure(status: int, subject: str = "") -> Error:
    """The exception for this thread's last failure."""
    return BY_STATUS.get(status, Error)(subject + decode(lib.last_error()))


def _check(status: int, *_: object) -> int:
    if status:
        raise failure(status)
    return status


def _load() -> SimpleNamespace:
    library = c.CDLL(_native.__file__)  # A search through the module finds the libweft that it links.
    functions = {}
    for name, (result, *parameters) in PROTOTYPES.items():
        function = functions[name] = getattr(library, f"weft_{name}")
        function.restype, function.argtypes = result, parameters
        if result is STATUS:
            function.errcheck = _check
    return SimpleNamespace(**functions)


lib = _load()
"""A function that gives a status raises instead. Each releases the GIL."""


def decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")


def encode(text: str) -> bytes:
    if "\0" in text:
        raise ArgumentError(f"{text!r} holds a NUL")
    return text.encode()


def encode_path(path: Path | None) -> bytes | None:
    if path is not None and b"\0" in os.fsencode(path):
        raise ArgumentError(f"{path!r} holds a NUL")
    return None if path is None else os.fsencode(path)


def choose(option: str, word: str, words: Sequence[str]) -> int:
    """The value of an enumeration whose constants are `words`."""
    if word not in words:
        raise ArgumentError(f"{option} is {word!r}, not one of {', '.join(words)}")
    return words.index(word)


def natural(option: str, number: int, bits: int = 63) -> int:
    """ctypes would silently wrap a number that is out of range."""
    if not 0 <= operator.index(number) < 1 << bits:
        raise ArgumentError(f"{option} is {number}, which is out of range")
    return number


def create(function: Callable[..., int], *arguments: object) -> int:
    """Calls a function whose last parameter receives a pointer."""
    pointer = POINTER()
    function(*arguments, c.byref(pointer))
    return pointer.value or 0


def destroy_with(owner: object, function: Callable[..., object], *arguments: object) -> None:
    """Not at exit, when another thread may still be using the handle."""
    weakref.finalize(owner, function, *arguments).atexit = False


def list_names(function: Callable[[int, int], bytes | None], handle: int) -> list[str]:
    """Of a function that gives NULL past the last."""
    names: list[str] = []
    while (name := function(handle, len(names))) is not None:
        names.append(decode(name))
    return names


def take_string(pointer: int) -> str:
    text = decode(c.string_at(pointer))
    lib.string_free(pointer)
    return text


def _log(_: int, level: int, message: bytes) -> None:
    logging.getLogger("weft").log(
        (logging.WARNING, logging.INFO, logging.DEBUG)[level], "%s", decode(message)
    )


_OPTIONS = s.ContextOptions(log=s.Log(_log))
CONTEXT = create(lib.context_create, c.byref(_OPTIONS))
