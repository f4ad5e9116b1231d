"""weft runs a model at batch 1 with the least latency: as one CUDA graph on a GPU, or on the CPU.

    session = weft.InferenceSession("model.onnx")
    (scores,) = session.run(None, {"x": x})

`Graph`, `Engine` and `Session` give the rest: building, options, state, plans, profiles and records.
"""

from weft._arrays import Port
from weft._library import decode, lib
from weft.engine import Engine
from weft.errors import (
    ArgumentError,
    DeviceError,
    DeviceLostError,
    Error,
    FaultError,
    FileError,
    FormatError,
    GraphError,
    HalfOverflowError,
    NoBucketError,
    NoDeviceError,
    OutOfMemoryError,
    UnsupportedError,
)
from weft.graph import Graph, load
from weft.inference import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    ModelMetadata,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
from weft.options import EngineOptions
from weft.plan import Plan, Profile, Step, StepTime
from weft.records import verify
from weft.session import Session, State
from weft.training import Trainer, TrainingOptions
from weft.value import Value, concat

__version__ = decode(lib.version())
del decode, lib

__all__ = [
    "ArgumentError",
    "DeviceError",
    "DeviceLostError",
    "Engine",
    "EngineOptions",
    "Error",
    "ExecutionMode",
    "FaultError",
    "FileError",
    "FormatError",
    "Graph",
    "GraphError",
    "GraphOptimizationLevel",
    "HalfOverflowError",
    "InferenceSession",
    "ModelMetadata",
    "NoBucketError",
    "NoDeviceError",
    "NodeArg",
    "OutOfMemoryError",
    "Plan",
    "Port",
    "Profile",
    "RunOptions",
    "Session",
    "SessionOptions",
    "State",
    "Step",
    "StepTime",
    "Trainer",
    "TrainingOptions",
    "UnsupportedError",
    "Value",
    "concat",
    "get_available_providers",
    "get_device",
    "load",
    "set_default_logger_severity",
    "verify",
]
