"""The options of an engine."""

import re
from typing import Literal, TypedDict

from weft import _structures as s
from weft._library import Path, choose, encode_path, natural

DEVICES = ("auto", "cuda", "cpu", "reference")
PRECISIONS = ("model", "tf32", "fp16", "bf16")
KERNELS = ("auto", "library")


class EngineOptions(TypedDict, total=False):
    """Keywords that an Engine, an InferenceSession and a Trainer take. 0 selects a number's default."""

    device: str
    """auto, cuda, cuda:N, cpu or reference. auto takes the GPU if there is one."""
    precision: Literal["model", "tf32", "fp16", "bf16"]
    kernels: Literal["auto", "library"]
    lanes: int
    threads: int
    optimize: bool
    cache: Path
    """The folder for kernels and tuning results, or "off"."""
    plan_cache_bytes: int
    tune_every_shape: bool
    buckets_only: bool


def read_device(device: str) -> dict[str, int]:
    if numbered := re.fullmatch(r"cuda:(\d{1,9})", str(device)):
        return {"device": DEVICES.index("cuda"), "device_index": int(numbered[1])}
    return {"device": choose("device", str(device), DEVICES)}


def to_structure(options: EngineOptions) -> s.EngineOptions:
    if unknown := options.keys() - EngineOptions.__annotations__.keys():
        raise TypeError(
            f"{min(unknown)!r} is no option; there are {', '.join(EngineOptions.__annotations__)}"
        )
    return s.EngineOptions(
        **read_device(options.get("device", "auto")),
        precision=choose("precision", options.get("precision", "model"), PRECISIONS),
        kernels=choose("kernels", options.get("kernels", "auto"), KERNELS),
        max_lanes=natural("lanes", options.get("lanes", 0), 32),
        threads=natural("threads", options.get("threads", 0)),
        unoptimized=not options.get("optimize", True),
        cache_directory=encode_path(options.get("cache")),
        plan_cache_bytes=natural("plan_cache_bytes", options.get("plan_cache_bytes", 0)),
        tune_every_shape=bool(options.get("tune_every_shape")),
        buckets_only=bool(options.get("buckets_only")),
    )
