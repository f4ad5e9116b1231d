"""A .weft file as another MessagePack library sees it, and what weft makes of that library's edits."""

import hashlib
import math
import struct
import subprocess
import sys

import msgpack
import pytest


@pytest.fixture
def fixture(pytestconfig):
    return (pytestconfig.rootpath / "tests/data/version1.weft").read_bytes()


@pytest.fixture
def file(fixture):
    """The fixture less its last node, a custom op that the command does not have."""
    file = msgpack.unpackb(fixture)
    main(file)["nodes"].pop()
    main(file)["values"].pop()
    return file


def main(file):
    return file["graphs"][-1]


def node(file, op):
    return next(node for node in main(file)["nodes"] if node["op"] == op)


def attribute(node, name):
    return next(attribute for attribute in node["attributes"] if attribute["name"] == name)


def value(file, name):
    return next(value for value in main(file)["values"] if value.get("name") == name)


def pack(file):
    return msgpack.packb({key: file[key] for key in file if key != "sha256"} | {"sha256": bytes(32)})


def seal(data):
    return data[:-32] + hashlib.sha256(data[:-32]).digest()


@pytest.fixture
def weft(program, tmp_path):
    """Runs a verb on the bytes with their checksum put right."""

    def run(data, verb, *arguments):
        (tmp_path / "in.weft").write_bytes(seal(data))
        command = [program, verb, "in.weft", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", timeout=60)

    return run


def expect_refusal(result, message):
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr


def test_any_library_reads_it(fixture):
    file = msgpack.unpackb(fixture)
    assert (file["format"], file["version"]) == ("weft", [1, 0])
    assert file["sha256"] == hashlib.sha256(fixture[:-32]).digest()
    clip = node(file, "clip")
    assert (clip["name"], clip["stream"], clip["cost"]) == ("größe", 3, 12.5)
    assert attribute(clip, "latin")["value"] == b"caf\xe9"
    assert [type(text) for text in attribute(clip, "strings")["value"]] == [str] * 2 + [bytes] * 4
    step = next(value for value in file["graphs"][0]["values"] if value.get("name") == "step")
    assert struct.unpack("<4f", b"".join(file["tensors"][step["tensor"]]["chunks"])) == (1, 2, 3, 4)


def with_unknown_fields(item):
    if isinstance(item, list):
        return [with_unknown_fields(part) for part in item]
    if not isinstance(item, dict):
        return item
    extras = [None, -(2**40), 2**63, 0.5, "x" * 300, b"y" * 70000, {"values": list(range(20))}]
    extras += [msgpack.ExtType(1, bytes(size)) for size in (1, 2, 3, 4, 8, 16, 300)]
    return {key: with_unknown_fields(part) for key, part in item.items()} | {"later": extras}


def as_saved(results):
    """Nothing reads a lowering's position."""
    return [result | {"lowering": 0} for result in results]


def test_unknown_fields_are_skipped(weft, file, tmp_path):
    assert weft(pack(file), "convert", "plain.weft").stderr == ""
    later = with_unknown_fields(file) | {"version": [1, 7]} | {f"field {i}": i for i in range(20)}
    assert weft(pack(later), "convert", "later.weft").stderr == ""
    assert (tmp_path / "later.weft").read_bytes() == (tmp_path / "plain.weft").read_bytes()
    assert msgpack.unpackb((tmp_path / "plain.weft").read_bytes())["tuning"] == as_saved(file["tuning"])


@pytest.fixture
def simulated_gpu(program, monkeypatch):
    simulator = program.parent / "tests/simulator/libweft_simulator.so"
    if not simulator.exists():
        pytest.skip("no simulated GPU")
    monkeypatch.setenv("LD_PRELOAD", str(simulator))


def test_device_code_needs_allowing(weft, file, simulated_gpu):
    options = ["--device", "cuda", "--keep", "out", "--shape", "unranked=1"]
    value(file, "unranked")["dtype"] = "f32"
    assert weft(pack(file), "inspect", "--plan", "--shape", "unranked=1").returncode == 0
    expect_refusal(weft(pack(file), "run", *options), "runs only if allowed")
    expect_refusal(weft(pack(file), "run", "--allow-device-code", *options), '"function" is bound to nothing')


def test_tuning_adds_to_the_results_of_other_gpus(weft, file, simulated_gpu, tmp_path):
    file["graphs"] = [
        {
            "values": [{"kind": "input", "dtype": "f32", "dims": [-1, 8]}, {"kind": "computed"}],
            "nodes": [{"op": "softmax", "inputs": [1], "outputs": [2]}],
            "inputs": [{"name": "x", "value": 1}],
        }
    ]
    assert weft(pack(file), "convert", "out.weft", "--tune", "--shape", "x=5x8").returncode == 0
    old, new, *_ = msgpack.unpackb((tmp_path / "out.weft").read_bytes())["tuning"]
    assert [old] == as_saved(file["tuning"])
    assert "sm_90" in new["target"]
    assert b"f32[5,8]" in new["key"]


def nested(depth):
    return [nested(depth - 1)] if depth else []


def children(depth):
    return [{}] + [{"nodes": [{"op": "child", "regions": [i]}]} for i in range(depth)]


EDITS = {
    "version 2 of the .weft format": lambda file: file.update(version=[2, 0]),
    "does not start with its format and version": lambda file: file.update(version="1"),
    "holds no graph": lambda file: file.update(graphs=[]),
    '"nodes": an array is needed': lambda file: main(file).update(nodes=7),
    "graphs nest more than 32 deep": lambda file: file.update(graphs=children(100000)),
    "nests too deeply": lambda file: node(file, "clip").update(later=nested(40)),
    "belongs to no node": lambda file: file["graphs"].insert(-1, {}),
    "is used twice": lambda file: file["graphs"][-2]["nodes"][0].update(regions=[1, 1]),
    '"regions": 5 is out of range': lambda file: node(file, "while").update(regions=[5]),
    "wrong number of inner graphs": lambda file: node(file, "while").pop("regions"),
    "is listed twice": lambda file: main(file)["symbols"].append("batch"),
    "neither a size nor a symbol": lambda file: value(file, "x").update(dims=[-9]),
    "rank 9 is over 8": lambda file: value(file, "x").update(dims=[1] * 9),
    "over 2^48 elements": lambda file: value(file, "f32").update(dims=[2**62, 4]),
    "but its tensor has 12": lambda file: value(file, "f32").update(dims=[2**40]),
    '"tensor": 999 is out of range': lambda file: value(file, "f32").update(tensor=999),
    'does not know "f8"': lambda file: value(file, "f32").update(dtype="f8"),
    "no zero byte": lambda file: value(file, "f32").update(name="a\0b"),
    "is not among the inputs": lambda file: main(file)["inputs"].pop(),
    "no node computes value": lambda file: main(file)["values"].append({"kind": "computed"}),
    "the graph has no value 999": lambda file: main(file)["outputs"][0].update(value=999),
    "no value of this graph": lambda file: node(file, "clip").update(inputs=[40]),
    "the graph has no node 999": lambda file: node(file, "clip").update(after=[999]),
    'no op "chain"': lambda file: node(file, "clip").update(op="chain"),
    "a cost hint must be": lambda file: node(file, "clip").update(cost=math.nan),
    "one use for each input": lambda file: node(file, "clip").update(uses=["read"]),
    "cannot write input 0": lambda file: node(file, "clip").update(uses=["write", "read", "read"]),
    "while cannot update input 1": lambda file: node(file, "while").update(uses=["read", "update", "read"]),
    "memset cannot write input 0": lambda file: node(file, "memset").update(uses=["write"]),
    "do not fit": lambda file: attribute(node(file, "memset"), "offset").update(value=-1),
    "has no code": lambda file: node(file, "kernel").pop("code"),
    "at most 512 arguments": lambda file: attribute(node(file, "kernel"), "arguments").update(
        value=[5] * 513
    ),
}


@pytest.mark.parametrize("message", EDITS)
def test_a_faulty_file_is_refused(weft, file, message):
    EDITS[message](file)
    expect_refusal(weft(pack(file), "convert", "out.weft"), message)


@pytest.mark.parametrize("header", [b"\xdd", b"\xdf", b"\xc6", b"\xdb", b"\xc9"])
def test_an_absurd_count_is_refused(weft, file, header):
    node(file, "clip")["later"] = "MARK"
    data = pack(file).replace(b"\xa4MARK", header + b"\xff" * 4)
    expect_refusal(weft(data, "convert", "out.weft"), "runs past the end")


# A child starts with its parent's peak, so a small process is put between.
PEAK = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"


@pytest.mark.parametrize("chunks", [1, 4])
def test_loading_takes_little_more_than_the_file(program, tmp_path, chunks):
    def peak(size):
        weight = {"kind": "weight", "dtype": "u8", "dims": [size], "tensor": 0}
        file = {"format": "weft", "version": [1, 0], "graphs": [{"values": [weight]}]}
        file["tensors"] = [{"chunks": [bytes(size // chunks)] * chunks}]
        (tmp_path / "m.weft").write_bytes(seal(pack(file)))
        command = [sys.executable, "-c", PEAK, program, "inspect", tmp_path / "m.weft"]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert result.stderr == ""
        return int(result.stdout.split()[-1]) * 1024

    size = 128 << 20
    assert peak(size) - peak(4) < 1.2 * size
