"""The structures of include/weft/. A test holds each to its header."""

import ctypes as c
from typing import Any

MAX_RANK = 8
ENUM = c.c_uint32


def _fields(**types: Any) -> tuple[tuple[str, Any], ...]:
    return tuple(types.items())


class Options(c.Structure):
    """One that begins with its own size."""

    def __init__(self, **values: Any) -> None:
        super().__init__(struct_size=c.sizeof(self), **values)


class Type(c.Structure):
    _fields_ = _fields(dtype=ENUM, rank=c.c_int32, dims=c.c_int64 * MAX_RANK)


class Tensor(c.Structure):
    _fields_ = _fields(type=Type, data=c.c_void_p)


class Weight(c.Structure):
    _fields_ = _fields(name=c.c_char_p, tensor=Tensor)


class PortType(c.Structure):
    _fields_ = _fields(type=Type, symbols=c.c_char_p * MAX_RANK)


class Label(c.Structure):
    _fields_ = _fields(text=c.c_char * 256)


class Cid(c.Structure):
    _fields_ = _fields(bytes=c.c_uint8 * 36)


class ModelInfo(c.Structure):
    _fields_ = _fields(
        producer=c.c_char_p, domain=c.c_char_p, description=c.c_char_p, graph_name=c.c_char_p,
        graph_description=c.c_char_p, version=c.c_int64,
    )  # fmt: skip


class AttributeValue(c.Union):
    _fields_ = _fields(integer=c.c_int64, real=c.c_double, boolean=c.c_bool, address=c.c_void_p)


class Attribute(c.Structure):
    _fields_ = _fields(name=c.c_char_p, kind=ENUM, count=c.c_size_t, **{"as": AttributeValue})


class NodeSpec(Options):
    _fields_ = _fields(
        struct_size=c.c_uint32, op=c.c_char_p, name=c.c_char_p, inputs=c.POINTER(c.c_uint32),
        input_count=c.c_size_t, attributes=c.POINTER(Attribute), attribute_count=c.c_size_t,
        output_count=c.c_size_t, uses=c.c_void_p,
    )  # fmt: skip


class Initializer(c.Structure):
    _fields_ = _fields(kind=ENUM, first=c.c_double, second=c.c_double)


Log = c.CFUNCTYPE(None, c.c_void_p, ENUM, c.c_char_p)


class ContextOptions(Options):
    _fields_ = _fields(struct_size=c.c_uint32, user=c.c_void_p, log=Log)


class LoadOptions(Options):
    _fields_ = _fields(
        struct_size=c.c_uint32, context=c.c_void_p, base_directory=c.c_char_p, keep=c.POINTER(c.c_char_p),
        keep_count=c.c_size_t, allow_device_code=c.c_uint32, graph=c.c_char_p, for_training=c.c_uint64,
        seed=c.c_uint64,
    )  # fmt: skip


class KvCacheOptions(Options):
    _fields_ = _fields(struct_size=c.c_uint32, dtype=ENUM, capacity=c.c_int64, batch=c.c_int64)


class QuantizeOptions(Options):
    _fields_ = _fields(struct_size=c.c_uint32, bits=c.c_uint32, block_size=c.c_uint32)


class EngineOptions(Options):
    _fields_ = _fields(
        struct_size=c.c_uint32, device=ENUM, device_index=c.c_uint32, precision=ENUM, kernels=ENUM,
        max_lanes=c.c_uint32, unoptimized=c.c_uint32, shuffle_seed=c.c_uint32, plan_cache_bytes=c.c_uint64,
        cache_directory=c.c_char_p, tune_every_shape=c.c_uint64, buckets_only=c.c_uint64, threads=c.c_uint64,
    )  # fmt: skip


class DeviceInfo(c.Structure):
    _fields_ = _fields(device=ENUM, name=c.c_char_p)


class PlanInfo(c.Structure):
    _fields_ = _fields(
        step_count=c.c_size_t, lane_count=c.c_size_t, arena_bytes=c.c_uint64, constant_bytes=c.c_uint64,
        serial_ns=c.c_double, critical_ns=c.c_double,
    )  # fmt: skip


class StepInfo(c.Structure):
    _fields_ = _fields(
        op=c.c_char_p, library=c.c_char_p, label=c.c_char_p, origin_count=c.c_size_t, origins=c.c_void_p,
        dependency_count=c.c_size_t, dependencies=c.POINTER(c.c_uint32), lane=c.c_uint32,
        programmatic=c.c_bool, critical=c.c_bool, cost_ns=c.c_double,
    )  # fmt: skip


class ProfileInfo(c.Structure):
    _fields_ = _fields(iterations=c.c_size_t, step_count=c.c_size_t, replay_ns=c.c_double)


class StepProfile(c.Structure):
    _fields_ = _fields(
        time_ns=c.c_double, gap_ns=c.c_double, critical_share=c.c_double, bytes=c.c_double,
        operations=c.c_double, roofline_ns=c.c_double,
    )  # fmt: skip


class TrainingOptions(Options):
    _fields_ = _fields(
        struct_size=c.c_uint32, loss=ENUM, output=c.c_char_p, optimizer=ENUM, learning_rate=c.c_double,
        momentum=c.c_double, beta1=c.c_double, beta2=c.c_double, epsilon=c.c_double, weight_decay=c.c_double,
        max_gradient_norm=c.c_double, accumulation_steps=c.c_uint64, schedule=ENUM, warmup_steps=c.c_uint64,
        total_steps=c.c_uint64, min_learning_rate=c.c_double, seed=c.c_uint64,
    )  # fmt: skip


class RecordOptions(Options):
    _fields_ = _fields(struct_size=c.c_uint32, level=ENUM, block_folder=c.c_char_p)


class AuditOptions(Options):
    _fields_ = _fields(
        struct_size=c.c_uint32, context=c.c_void_p, block_folder=c.c_char_p, allow_device_code=c.c_uint64
    )


class VerifyOptions(Options):
    _fields_ = _fields(
        struct_size=c.c_uint32, device=ENUM, device_index=c.c_uint32, cache_directory=c.c_char_p,
        tolerance=c.c_double,
    )  # fmt: skip
