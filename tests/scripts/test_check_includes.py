"""The rules of the include checker, each on a tree of two files."""

import pytest

from check_includes import check


def faults(root, source, header):
    for path in (root / source, root / header):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (root / source).write_text(f'#include "{header}"\n')
    return check(root)


@pytest.mark.parametrize(
    ("source", "header", "is_allowed"),
    [
        ("runtime/ir/api/a.c", "runtime/ir/build/b.h", True),
        ("runtime/ir/build/a.c", "runtime/ir/api/b.h", False),
        ("runtime/passes/fuse/a.c", "runtime/passes/passes.h", True),
        ("runtime/passes/fuse/a.c", "runtime/passes/lower/b.h", False),
        ("runtime/cpu/a.c", "runtime/reference/b.h", True),
        ("runtime/cpu/a.c", "runtime/engine/b.h", False),
        ("runtime/training/a.c", "runtime/provenance/store/b.h", False),
        ("runtime/unlisted/a.c", "runtime/base/b.h", False),
        ("capture/gpu/a.c", "runtime/tuning/b.h", True),
        ("capture/gpu/a.c", "capture/launch/b.h", False),
        ("capture/backend.c", "runtime/engine/b.h", False),
        ("ops/conv/conv.c", "runtime/plan/b.h", False),
        ("ops/conv/conv.c", "capture/kernels/b.h", False),
        ("ops/conv/conv.cuh", "capture/device/b.cuh", True),
        ("ops/conv/conv_cuda.c", "capture/kernels/b.h", True),
        ("ops/conv/conv_cuda.c", "runtime/cpu/b.h", False),
        ("ops/conv/onednn_cpu.c", "runtime/cpu/b.h", True),
        ("ops/backends.c", "runtime/reference/b.h", True),
        ("cli/verbs/a.c", "runtime/base/b.h", False),
    ],
)
def test_an_include_points_one_way(tmp_path, source, header, is_allowed):
    assert (not faults(tmp_path, source, header)) == is_allowed


@pytest.mark.parametrize(
    ("source", "is_allowed"),
    [("capture/driver/a.c", True), ("ops/cuda.c", True), ("ops/table.c", False), ("runtime/base/a.c", False)],
)
def test_cuda_headers_stay_contained(tmp_path, source, is_allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text("#include <cuda_runtime_api.h>\n")
    assert (not check(tmp_path)) == is_allowed
