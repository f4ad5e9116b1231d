#!/usr/bin/env python3
"""Checks that includes point one way between the folders, and that CUDA stays contained.

docs/internals/architecture.md describes the folders.
"""

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SUFFIXES = {".c", ".h", ".cuh", ".cpp", ".hpp"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
CUDA_HEADER = re.compile(r"cuda|cublas|cudnn|cupti|nvrtc|nvtx|crt/|(builtin|driver|library|vector)_types\.h")

# A layer is a folder with all that lies in it, apart from the folders that are layers themselves.
MAY_INCLUDE: dict[str, set[str]] = {"include": {"include"}}


def stack(base: str, parent: str, folders: str) -> None:
    """Adds layers, each of which may include itself, those before it, and all that `base` may."""
    for folder in folders.split():
        layer = Path(parent, folder).as_posix()
        MAY_INCLUDE[layer] = MAY_INCLUDE[base] | {layer}
        base = layer


PASS_FOLDERS = ("simplify", "fuse", "lower", "autodiff", "tie")

stack(
    "include", "runtime", "base ir/tensor ir/graph ir/build ir/api ir/analysis backend passes/rewrite passes"
)
for pass_folder in PASS_FOLDERS:
    stack("runtime/passes", "runtime/passes", pass_folder)
MAY_INCLUDE["runtime/plan"] = {"runtime/plan"}.union(
    *(MAY_INCLUDE[f"runtime/passes/{name}"] for name in PASS_FOLDERS)
)
stack("runtime/plan", "runtime", "formats tuning reference cpu engine session training")
stack("runtime/session", "runtime/provenance", "store record audit")
stack("runtime/session", "runtime", "doctor")
stack("include", "capture", "device")
stack("runtime/tuning", "capture", "driver kernels cudnn gpu emit tuning launch .")
for capture_layer in (name for name in MAY_INCLUDE if name.startswith("capture")):
    MAY_INCLUDE[capture_layer].add("capture/device")
MAY_INCLUDE["ops"] = MAY_INCLUDE["runtime/plan"] - {"runtime/plan"} | {"ops"}
stack("include", "cli", "common verbs train doctor .")
stack("include", "bindings", "python")
stack("include", "bindings", "triton")

# The files of ops/ that belong to a back end may also include that back end, and whatever it may.
CUDA_FILES = ("ops/cuda.c", "ops/*_cuda.c")
BACK_END_FILES = {
    "capture": (*CUDA_FILES, "ops/backends.c"),
    "capture/device": ("ops/*.cuh",),
    "runtime/cpu": ("ops/cpu.h", "ops/*_cpu.[ch]", "ops/*_simd.[ch]", "ops/backends.c"),
}


def layer_of(path: Path) -> str | None:
    """The layer that holds a path of the project, or None if no layer does."""
    return next((folder.as_posix() for folder in path.parents if folder.as_posix() in MAY_INCLUDE), None)


def matches(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(path.as_posix(), pattern) for pattern in patterns)


def resolve(root: Path, header: str, source: Path) -> Path | None:
    """Where a header lies in the project, or None if it comes from outside."""
    for folder in (root / source.parent, root, root / "include"):
        path = (folder / header).resolve()
        if path.is_file() and path.is_relative_to(root):
            return path.relative_to(root)
    return None


def faults(root: Path, source: Path) -> Iterator[str]:
    layer = layer_of(source)
    if layer is None:
        yield f"{source}: is in no layer; add its folder to scripts/check_includes.py"
        return
    allowed = MAY_INCLUDE[layer].union(
        *(MAY_INCLUDE[back_end] for back_end, patterns in BACK_END_FILES.items() if matches(source, patterns))
    )
    may_use_cuda = source.parts[0] == "capture" or matches(source, CUDA_FILES)
    for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header, place = match[1], f"{source}:{number}"
        target = resolve(root, header, source)
        if target is not None and layer_of(target) not in allowed:
            yield f"{place}: {layer}/ may not include {target}"
        if target is None and CUDA_HEADER.match(header) and not may_use_cuda:
            yield f"{place}: only capture/ and the CUDA files of ops/ may include {header}"


def check(root: Path) -> list[str]:
    return [
        fault
        for top in sorted({layer.split("/")[0] for layer in MAY_INCLUDE})
        for source in sorted((root / top).rglob("*"))
        if source.suffix in SUFFIXES
        for fault in faults(root, source.relative_to(root))
    ]


if __name__ == "__main__":
    sys.exit("\n".join(check(ROOT)) or None)
