"""Arrays as people have them, and memory that is shared and not copied."""

import array
import ctypes

import ml_dtypes
import numpy as np
import pytest
import torch

import weft
from weft._arrays import structure, to_tensor

X = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def session_of(formula, shape=("rows", 4), dtype="float32", **options):
    graph = weft.Graph()
    graph.output("y", formula(graph.input("x", shape, dtype)))
    return weft.Engine(graph, **options).session()


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


class OnlyDlpack:
    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


FORMS = {
    "list": lambda x: x.tolist(),
    "list of integers": lambda x: x.astype(int).tolist(),
    "tuple of rows": tuple,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f4"),
    "read-only and misaligned": misaligned,
    "memoryview": memoryview,
    "torch": torch.from_numpy,
    "torch transposed": lambda x: torch.from_numpy(x.T.copy()).T,
    "torch in autograd": lambda x: torch.tensor(x, requires_grad=True),
    "dlpack": OnlyDlpack,
    "dlpack strided": lambda x: OnlyDlpack(np.asfortranarray(x)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_result(form):
    assert (session_of(lambda x: x.relu() + 1).run({"x": FORMS[form](X)})["y"] == X.clip(0) + 1).all()


def test_scalars_and_empty_arrays():
    double = session_of(lambda x: x * 2, (), "int64")
    for x in (21, np.int64(21), np.array(21), torch.tensor(21)):
        y = double.run({"x": x})["y"]
        assert (y.shape, y.dtype, y) == ((), np.int64, 42)
    for x in (np.zeros((0, 4), np.float32), torch.zeros(0, 4)):
        assert session_of(lambda x: x + 1).run({"x": x})["y"].shape == (0, 4)
    assert session_of(lambda x: -x, [None], "int32").run({"x": array.array("i", [1, 2])})["y"].tolist() == [
        -1,
        -2,
    ]
    with pytest.raises(weft.ArgumentError, match=r'input "x".*300'):
        session_of(lambda x: x + 1, [1], "uint8").run({"x": [300]})


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float4_e2m1fn", "int4", "uint2"])
def test_narrow_types_go_in_and_come_out(name):
    x = np.array([1, 0, 3, 2, 1] if name == "uint2" else [1, -2, 3, 0, -4]).astype(
        getattr(ml_dtypes, name, name)
    )
    assert (
        session_of(lambda x: x.astype("float32"), [5], name).run({"x": x})["y"] == x.astype(np.float32)
    ).all()
    y = session_of(lambda x: x.astype(name), [5]).run({"x": x.astype(np.float32)})["y"]
    assert (y.dtype, y.tolist()) == (x.dtype, x.tolist())


def test_pytorchs_bfloat16_goes_in_and_is_written():
    session, y = session_of(lambda x: -x, dtype="bfloat16"), torch.empty(3, 4, dtype=torch.bfloat16)
    session.launch({"x": torch.from_numpy(X).bfloat16()}, {"y": y})
    session.wait()
    assert y.tolist() == (-X).tolist()


def test_a_launch_writes_in_place_and_refuses_what_it_would_have_to_copy():
    session, y = session_of(lambda x: x + 1), X.copy()
    session.launch({"x": y}, {"y": y})
    session.wait()
    assert (y == X + 1).all()
    for bad, words in [
        (np.asfortranarray(X), "row-major"),
        (misaligned(X), "writable"),
        (torch.empty(4, 3).T, "row-major"),
        (X[:2].copy(), r"is f32\[2,4\], but the model gives f32\[3,4\]"),
        (X.tolist(), "dlpack"),
    ]:
        with pytest.raises(weft.ArgumentError, match=f'output "y".*{words}'):
            session.launch({"x": X}, {"y": bad})
    with pytest.raises(weft.ArgumentError, match='no output "z"'):
        session.launch({"x": X}, {"z": y})


def test_dense_inputs_and_outputs_are_shared():
    for x in (X, torch.from_numpy(X), OnlyDlpack(X)):
        tensor = to_tensor("x", x)
        assert structure(tensor).data == X.ctypes.data
    y = session_of(lambda x: -x).run({"x": X})["y"]
    assert not y.flags.owndata
    assert torch.from_dlpack(y).data_ptr() == y.ctypes.data


def busy_then_fill(x):
    """The stream is still far from writing x when the host goes on."""
    torch.cuda._sleep(100_000_000)
    x.copy_(torch.from_numpy(X).pin_memory(), non_blocking=True)


@needs_gpu
@pytest.mark.parametrize("names_stream", [False, True])
def test_cuda_tensors_are_read_in_the_order_of_the_callers_stream(names_stream):
    session, x, side = session_of(lambda x: x * 2), torch.zeros(3, 4, device="cuda"), torch.cuda.Stream()
    session.run({"x": x})
    with torch.cuda.stream(side):
        busy_then_fill(x)
        y = session.run({"x": x}, stream=side.cuda_stream if names_stream else None)["y"]
    assert (y == 2 * X).all()
    assert (session.run({"x": x.T.contiguous().T})["y"] == 2 * X).all()


@needs_gpu
def test_a_launch_on_cuda_tensors_does_not_wait_and_joins_a_capture():
    session, side = session_of(lambda x: x * 2), torch.cuda.Stream()
    x, y = torch.zeros(2, 3, 4, device="cuda")
    session.launch({"x": x}, {"y": y})
    session.wait()
    with torch.cuda.stream(side):
        busy_then_fill(x)
        session.launch({"x": x}, {"y": y}, stream=side.cuda_stream)
        assert not side.query()
        assert (y + 1).tolist() == (2 * X + 1).tolist()
    session.wait()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        session.launch({"x": x}, {"y": y}, stream=torch.cuda.current_stream().cuda_stream)
    x.fill_(4)
    graph.replay()
    assert (y == 8).all()


@needs_gpu
def test_the_copy_of_a_strided_input_lasts_until_its_launch_has_read_it():
    session, side = session_of(lambda x: x * 2), torch.cuda.Stream()
    xs = [torch.full((4, 3), float(number), device="cuda").T for number in range(4)]
    ys = torch.zeros(4, 3, 4, device="cuda")
    session.run({"x": xs[0]})
    with torch.cuda.stream(side):
        torch.cuda._sleep(100_000_000)
    for x, y in zip(xs, ys, strict=True):
        session.launch({"x": x}, {"y": y}, stream=side.cuda_stream)
    session.wait()
    assert ys[:, 0, 0].tolist() == [0, 2, 4, 6]


class Managed:
    """A tensor that says that it is in managed memory, as CuPy's may."""

    def __dlpack_device__(self):
        return 13, 0

    def __dlpack__(self, stream):
        capsule = X.copy().__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int.from_address(address + ctypes.sizeof(ctypes.c_void_p)).value = 13
        return capsule


def test_managed_memory_counts_as_the_gpus_since_a_stream_may_still_be_writing_it():
    with pytest.raises(weft.ArgumentError, match="must be in host memory"):
        session_of(lambda x: -x).add_bucket({"x": Managed()})


@needs_gpu
def test_an_engine_on_the_cpu_refuses_cuda_tensors():
    with pytest.raises(
        weft.ArgumentError, match='input "x": its memory is on GPU 0, but the engine is on the CPU'
    ):
        session_of(lambda x: -x, device="cpu").run({"x": torch.zeros(3, 4, device="cuda")})
