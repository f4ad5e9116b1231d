"""InferenceSession beside ONNX Runtime's."""

import gc
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import weft

TEXT = """
<ir_version: 10, opset_import: ["": 20], producer_name: "héllo", domain: "a.b", model_version: 7,
 doc_string: "What it is.", metadata_props: ["labels": "cat,dog"]>
tiny (float[batch, 3] x, int64[batch, ?] ids)
  => (float[batch, 3] y, int64[batch, length] next, bool[batch, 3] is_big)
<float[3] w = {1, 2, 3}, int64 one = {1}> {
  y = Mul(x, w)
  next = Add(ids, one)
  is_big = Greater(x, w)
}
"""
FEEDS = {"x": np.arange(6, dtype=np.float32).reshape(2, 3), "ids": np.array([[1], [2]])}


@pytest.fixture
def model(tmp_path):
    message = onnx.parser.parse_model(TEXT)
    message.graph.doc_string = "The graph."
    onnx.save(message, tmp_path / "módel one.onnx")
    return tmp_path / "módel one.onnx"


def script(ort, model):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    meta = session.get_modelmeta()
    names = "producer_name graph_name domain description graph_description version custom_metadata_map"
    runs = [session.run(wanted, FEEDS, ort.RunOptions()) for wanted in (None, [], ["is_big", "y"])]
    runs.append(session.run(None, {name: x.tolist() for name, x in FEEDS.items()}))
    return (
        [(port.name, port.type, port.shape) for port in session.get_inputs() + session.get_outputs()],
        [getattr(meta, name) for name in names.split()],
        session.get_providers(),
        [[(type(y), y.dtype, y.flags.writeable, y.tolist()) for y in run] for run in runs],
    )


def test_a_script_switches_by_changing_its_import(model):
    for source in (model, str(model), model.read_bytes()):
        assert script(weft, source) == script(onnxruntime, source)


def test_providers_choose_the_device(model):
    best = "cuda" if weft.get_device() == "GPU" else "cpu"
    cuda, cpu = "CUDAExecutionProvider", "CPUExecutionProvider"
    assert weft.get_available_providers() == ([cuda, cpu] if best == "cuda" else [cpu])
    for providers, device in [
        (None, best),
        ([cuda, cpu], best),
        ([(cuda, {"device_id": "0"})], best),
        ([cpu, cuda], "cpu"),
        (["CoreMLExecutionProvider", cpu], "cpu"),
    ]:
        assert weft.InferenceSession(model, providers=providers).engine.device == device
    assert weft.InferenceSession(model, providers=[cuda], device="reference").engine.device == "reference"
    with pytest.raises(weft.ArgumentError, match="CoreMLExecutionProvider"):
        weft.InferenceSession(model, providers=["CoreMLExecutionProvider"])


def test_outputs_outlive_later_runs_and_the_session(model):
    session = weft.InferenceSession(model)
    first = session.run(["y"], FEEDS)[0]
    for _ in range(3):
        session.run(None, FEEDS | {"x": -FEEDS["x"]})
    del session
    gc.collect()
    assert first.tolist() == [[0, 2, 6], [3, 8, 15]]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"x": FEEDS["x"].astype(np.float64)}, r'"x".*f64\[2,3\]'),
        ({"x": np.zeros((2, 4), np.float32)}, r'"x".*f32\[2,4\]'),
        ({"ids": [[0.5], [1.5]]}, '"ids".*f64'),
        ({"ids": [[1], [2, 3]]}, '"ids"'),
        ({"ids": [[2**70], [1]]}, '"ids"'),
        ({"x": "text"}, '"x".*str'),
        ({"x": None}, '"x".*object'),
        ({"x": np.zeros((2, 3), np.complex64)}, '"x".*complex64'),
        ({"x": np.zeros((1,) * 9, np.float32)}, '"x".*9 dimensions'),
        ({"z": [1.0]}, '"z"'),
        ({"x\0y": FEEDS["x"]}, "NUL"),
    ],
)
def test_a_bad_input_is_named_and_the_session_goes_on(model, change, words):
    session = weft.InferenceSession(model)
    with pytest.raises(weft.ArgumentError, match=words):
        session.run(None, FEEDS | change)
    assert session.run(["next"], FEEDS)[0].tolist() == [[2], [3]]


def test_no_input_is_left_over_from_an_earlier_run(model):
    session = weft.InferenceSession(model)
    session.run(None, FEEDS)
    with pytest.raises(ValueError, match='lacks "ids"'):
        session.run(None, {"x": FEEDS["x"]})
    with pytest.raises(ValueError, match='no output "z"; there are y, next, is_big'):
        session.run(["z"], FEEDS)


def test_a_bad_file_raises_with_the_librarys_message(tmp_path, model):
    with pytest.raises(OSError, match=r"absent\.onnx"):
        weft.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(weft.FormatError, match="damaged"):
        weft.InferenceSession(model.read_bytes()[:-9])
    with pytest.raises(weft.UnsupportedError, match="Mull"):
        weft.InferenceSession(model.read_bytes().replace(b"Greater", b"Mullion"))


def test_threads_get_their_own_answers(model):
    session = weft.InferenceSession(model)

    def ask(seed):
        random = np.random.default_rng(seed)
        for rows in random.integers(1, 6, 200):
            x = random.standard_normal((rows, 3), np.float32)
            y, ids, _ = session.run(None, {"x": x, "ids": np.full((rows, 2), seed)})
            assert (y == x * np.float32([1, 2, 3])).all()
            assert (ids == seed + 1).all()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(ask, range(8)))


def test_a_run_releases_the_gil():
    graph = weft.Graph()
    x = graph.input("x", [128, 128])
    graph.output("y", x @ x)
    session, feeds = weft.InferenceSession(graph, device="reference"), {"x": np.ones((128, 128), np.float32)}
    session.run(None, feeds)
    ticks, is_done = [], threading.Event()

    def tick():
        while not is_done.is_set():
            ticks.append(None)
            time.sleep(1e-4)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So that only a release lets the other thread run.
    thread = threading.Thread(target=tick)
    thread.start()
    before = len(ticks)
    for _ in range(20):
        session.run(None, feeds)
    during = len(ticks) - before
    is_done.set()
    sys.setswitchinterval(interval)
    thread.join()
    assert during > 0


@pytest.mark.parametrize(
    "order", ["weft, torch, onnxruntime", "torch, weft, onnxruntime", "onnxruntime, torch, weft"]
)
def test_it_imports_beside_others_in_any_order(order, model):
    use = "weft.InferenceSession(sys.argv[1]).run(None, {'x': torch.ones(1, 3), 'ids': [[1]]})[0].sum() == 6"
    code = f"import sys, {order}; assert {use}; onnxruntime.InferenceSession(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, model], check=True)
