"""The command's inputs and outputs in files that NumPy, safetensors and ONNX themselves write and read."""

import io
import json
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
import safetensors.numpy

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.float32([[5, 1, 7], [2, 2, 9]])


def save_model(text, path="m.onnx"):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> model {text}'), path)


@pytest.fixture
def weft(program, tmp_path, monkeypatch):
    """Runs a line in a folder where m.onnx gives a - b and a * b. A `refusal` must be its one line."""
    monkeypatch.chdir(tmp_path)
    save_model("(float[n,3] a, float[n,3] b) => (float[n,3] d, float[n,3] p) { d = Sub(a, b) p = Mul(a, b) }")

    def run(line, refusal=None):
        result = subprocess.run([program, *line.split()], capture_output=True, text=True, timeout=20)
        assert result.returncode == (1 if refusal else 0), result.stderr
        if refusal:
            assert refusal in result.stderr.splitlines()[-1]
            assert result.stdout or result.stderr.count("\n") == 1
        return result

    return lambda line, refusal=None: run(line.replace("RUN", "run m.onnx --device cpu"), refusal)


def difference(weft, arguments):
    weft(f"RUN {arguments} --output out.npz")
    with np.load("out.npz") as outputs:
        assert outputs.files == ["d", "p"]
        return outputs["d"].tolist()


def save_data_set(folder, **sides):
    Path(folder).mkdir()
    for side, tensors in sides.items():
        for index, (name, array) in enumerate(tensors):
            onnx.save_tensor(onnx.numpy_helper.from_array(array, name), f"{folder}/{side}_{index}.pb")


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def save_zip64(path):
    """As an archive of over 4 GiB has it: the sizes in extra fields, and a second end record."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        np.savez_compressed(path, b=B, a=A)
    assert b"PK\6\6" in Path(path).read_bytes()


WRITERS = {
    "stored.npz": lambda path: np.savez(path, b=B, a=A),
    "deflated.npz": lambda path: np.savez_compressed(path, b=B, a=A),
    "zip64.npz": save_zip64,
    "unnamed.npz": lambda path: np.savez(path, A, B),
    "other_types.npz": lambda path: np.savez(path, a=np.asfortranarray(A.astype(">f8")), b=B.astype(int)),
    "lr=0.1:b.npz": lambda path: np.savez(path, b=B, a=A),
    "x.safetensors": lambda path: safetensors.numpy.save_file({"b": B, "a": A}, path, {"format": "np"}),
    "no_extension": lambda path: safetensors.numpy.save_file({"b": B, "a": A}, path),
    "by_name": lambda path: save_data_set(path, input=[("b", B), ("a", A)]),
    "by_position": lambda path: save_data_set(path, input=[("", A), ("", B)]),
    "renamed": lambda path: save_data_set(path, input=[("first", A), ("second", B)]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_container_gives_every_input(weft, name):
    WRITERS[name](name)
    assert difference(weft, f"--input {name}") == (A - B).tolist()


def test_a_single_input_overrides_or_completes_a_container(weft):
    np.savez("both.npz", a=A, b=B)
    np.savez("one.npz", a=A)
    np.save("zeros.npy", 0 * B)
    assert difference(weft, "--input b=zeros.npy --input both.npz") == A.tolist()
    assert difference(weft, "--input one.npz --input b=zeros.npy") == A.tolist()
    assert difference(weft, "--input a=both.npz:b --input b=one.npz") == (B - A).tolist()
    weft("RUN --input one.npz", "also needs --input for: b")
    weft("RUN --input one.npz --input both.npz", 'input "a" is given twice')
    weft("RUN --input a=both.npz:c", 'both.npz has no key "c"; its keys are: a, b')


def test_keys_that_the_model_lacks_are_named_and_never_read(weft):
    np.savez("more.npz", a=A, b=B, words=np.array([{}, []], object))
    assert "more.npz: the model has no input for: words" in weft("RUN --input more.npz").stderr
    np.savez("other.npz", x=A, y=B)
    weft("RUN --input other.npz", "holds none of the model's inputs, which are: a, b; it holds: x, y")
    weft("RUN --input .", "give a folder such as test_data_set_0")


def test_the_other_verbs_take_containers(weft):
    np.savez("in.npz", a=A)
    report = json.loads(weft("bench m.onnx --device cpu --input in.npz --iterations 2 --json").stdout)
    assert report["shapes"] == {"a": [2, 3], "b": [2, 3]}
    assert "f32[2,3]" in weft("inspect m.onnx --plan --input in.npz").stdout


def test_training_is_the_same_from_one_archive(weft):
    save_model("(float[n,3] x) => (float[n,3] out) <float[3] w = {1, 2, 3}> { out = Mul(x, w) }")
    np.save("x.npy", A)
    np.save("y.npy", B)
    np.savez("pair.npz", x=A, y=B)
    np.savez("splits.npz", x_train=A, y_train=B, x_test=B)
    train = "train m.onnx --device cpu --epochs 2 --overwrite --output t.weft"

    def losses(inputs, target):
        lines = weft(f"{train} --input {inputs} --target {target}").stdout.splitlines()
        return [line.split()[3] for line in lines[:2]]

    assert losses("pair.npz", "pair.npz") == losses("x.npy", "y.npy")
    assert losses("splits.npz:x_train", "splits.npz:y_train") == losses("x.npy", "y.npy")
    weft(f"{train} --input x.npy --target splits.npz", "pick one as splits.npz:KEY")


def test_bad_archives_are_refused(weft):
    np.savez("objects.npz", a=np.array([[1], [2, 3]], object), b=B)
    weft("RUN --input objects.npz", 'objects.npz: "a": the array holds Python objects')
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("data.pkl", "")
    weft("RUN --input model.pt", "holds no .npy arrays")
    with zipfile.ZipFile("twice.npz", "w") as archive, pytest.warns(UserWarning):
        archive.writestr("a.npy", npy(A))
        archive.writestr("a.npy", npy(B))
    weft("RUN --input twice.npz", 'holds "a" twice')
    np.savez("good.npz", a=A, b=B)
    good = Path("good.npz").read_bytes()
    Path("flipped.npz").write_bytes(good.replace(A.tobytes(), B.tobytes()))
    weft("RUN --input flipped.npz", '"a" is damaged: CRC error')
    for name, whole in {"cut.npz": good, "cut.safetensors": safetensors.numpy.save({"a": A, "b": B})}.items():
        for length in (0, 3, 20, len(whole) // 2, len(whole) - 1):
            Path(name).write_bytes(whole[:length])
            weft(f"RUN --input {name}", f"weft: {name}: ")


def test_a_zip_bomb_is_not_unpacked(weft):
    zeros = np.zeros((25_000_000, 3), np.float32)
    np.savez_compressed("bomb.npz", a=zeros, b=B)
    weft("RUN --input bomb.npz", "it would unpack to over 100 times its size")
    with zipfile.ZipFile("liar.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", npy(A) + bytes(1 << 24))
    honest, claimed = (struct.pack("<I", len(npy(A)) + extra) for extra in (1 << 24, 0))
    Path("liar.npz").write_bytes(Path("liar.npz").read_bytes().replace(honest, claimed))
    weft("RUN --input liar.npz", '"a" is damaged')
    np.savez_compressed("mask.npz", a=zeros[:100_000], b=zeros[:100_000])
    assert "f32[100000,3]" in weft("RUN --input mask.npz").stdout


def test_no_name_escapes_or_collides_in_an_archive(weft):
    unfit = ["../up", "/root", "a//b", ".", "x" * 300, "c:\\d", "fit.npy", "bell\a"]
    names = [*unfit, "fit", "output_0", "layer/é 1"]
    nodes = [onnx.helper.make_node("Constant", [], [name], value_int=i) for i, name in enumerate(names)]
    outputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT64, []) for name in names]
    graph = onnx.helper.make_graph(nodes, "names", [], outputs)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), "m.onnx")
    assert weft("RUN --output out.npz").stderr.count("has the key output_") == len(unfit)
    keys = ["output_0_", *(f"output_{i}" for i in range(1, len(unfit))), *names[len(unfit) :]]
    with np.load("out.npz") as saved:
        assert {key: int(saved[key]) for key in saved} == {key: i for i, key in enumerate(keys)}
    assert weft("RUN --expect out.npz").stdout.count("agrees") == len(names)


def test_an_archive_replaces_no_input_and_is_repeatable(weft):
    np.savez("in.npz", a=A, b=B)
    Path("link.npz").symlink_to("in.npz")
    weft("RUN --input in.npz --output link.npz", "--output would replace an input, in.npz")
    weft("RUN --input in.npz --output absent/out.npz", "absent/out.npz")
    weft("RUN --input in.npz --output first.npz")
    weft("RUN --input in.npz --output second.npz")
    assert Path("first.npz").read_bytes() == Path("second.npz").read_bytes()


def test_a_data_set_brings_its_own_expected_outputs(weft):
    inputs = [("a", A), ("b", B)]
    save_data_set("right", input=inputs, output=[("p", A * B), ("d", (A - B).astype(np.float64))])
    save_data_set("wrong", input=inputs, output=[("", A - B), ("", A * B + 0.1)])
    assert weft("RUN --input right --check").stdout.count("agrees") == 2
    weft("RUN --input wrong")
    weft("RUN --input wrong --check", "1 of 2 outputs differs from the expected outputs; weft agrees with")
    weft("RUN --input wrong --expect right")
    # The set's outputs say nothing of other inputs, nor by their positions of a cut model.
    np.save("a.npy", B)
    assert "with the reference back end" in weft("RUN --input wrong --input a=a.npy --check").stdout
    assert "with the reference back end" in weft("RUN --input wrong --keep p --check").stdout
