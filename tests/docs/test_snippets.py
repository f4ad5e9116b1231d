"""Follows the README, the tutorial and the guides as a reader would, each in a scratch folder.

A page's fenced blocks are taken in order:

- One whose first line is a comment with a file's name is saved under that name. A later block must use it.
- Any other in `sh` or `python` is run, and must succeed.
- One in `text` shows output, and is passed over.
- One that cannot run here says why on the line above it: `<!-- not tested: the reason -->`.

Any other block fails the test, so none goes unchecked by accident.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from markdown_pages import ROOT, blocks

GUIDES = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/guides/*.md"))
PAGES = ["README.md", "docs/start/install.md", *GUIDES]
RUNNERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
SECONDS_FOR_A_BLOCK = 300

CLASSIFIER = """
<ir_version: 8, opset_import: ["" : 17]>
classifier (float[batch, 784] x) => (float[batch, 10] scores) {
  product = MatMul(x, w1)
  hidden = Relu(product)
  scores = MatMul(hidden, w2)
}
"""


def follow(text, folder, environment):
    """Gives what the page's blocks printed."""
    assert text.count("```") == 2 * len(blocks(text)), "a fence is indented, or has more than a language"
    printed, unused = "", set()
    for block in blocks(text):
        if block.excuse or block.language == "text":
            continue
        if block.file_name:
            (folder / block.file_name).write_text(block.code)
            unused.add(block.file_name)
            continue
        assert block.language in RUNNERS, f"line {block.line}: name its file, or mark it as not tested"
        result = subprocess.run(
            [*RUNNERS[block.language], block.code],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SECONDS_FOR_A_BLOCK,
        )
        assert result.returncode == 0, f"line {block.line}:\n{block.code}\n{result.stdout}{result.stderr}"
        printed += result.stdout
        # CMake reads its own file and the C++ sources without their being named.
        by_cmake = ("CMakeLists.txt", ".cpp") if "cmake --build" in block.code else ()
        unused = {name for name in unused if name not in block.code and not name.endswith(by_cmake)}
    assert not unused, f"no block uses {unused}"
    return printed


@pytest.fixture(scope="module")
def environment(program, tmp_path_factory):
    """That of a reader who has installed the library, the command and the Python package."""
    prefix = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", program.parent, "--prefix", prefix], check=True)
    imports = [str(Path(path).resolve()) for path in os.getenv("PYTHONPATH", "").split(os.pathsep) if path]
    return os.environ | {
        "PATH": os.pathsep.join([str(prefix / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PKG_CONFIG_PATH": str(next(prefix.rglob("weft.pc")).parent),
        "PYTHONPATH": os.pathsep.join(imports),
        "WEFT_BUILD": str(program.parent),
        "WEFT_CACHE_DIR": str(tmp_path_factory.mktemp("cache")),
    }


@pytest.fixture
def folder_with_a_model(tmp_path):
    """The files that the pages take to be the reader's own: model.onnx, and the data x.npy and y.npy."""
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model(CLASSIFIER)
    for name, shape in {"w1": (784, 64), "w2": (64, 10)}.items():
        weight = random.normal(0, shape[0] ** -0.5, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", random.random((8, 784), np.float32))
    np.save(tmp_path / "y.npy", random.integers(0, 10, 8))
    return tmp_path


@pytest.mark.parametrize("page", PAGES)
def test_the_page_works(page, folder_with_a_model, environment):
    follow((ROOT / page).read_text(), folder_with_a_model, environment)


def test_the_tutorial_works_from_an_empty_folder(tmp_path, environment):
    text = (ROOT / "docs/start/tutorial.md").read_text()
    printed = follow(text, tmp_path, environment)
    for block in blocks(text):
        assert block.language != "text" or block.code in printed
    assert "bad error: gather" in printed
    assert "the service agrees with Python" in printed


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nfalse\ntrue\n```", "line 1"),
        ("\n```python\nraise SystemExit(1)\n```", "line 2"),
        ("```c\nint x;\n```", "mark it as not tested"),
        ("```c\n// lost.c\nint x;\n```", "no block uses"),
        ("  ```sh\n  false\n  ```", "a fence is indented"),
        ("<!-- not tested: -->\n```sh\nfalse\n```", "line 2"),
    ],
)
def test_a_block_that_fails_or_is_never_run_is_caught(text, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(text, tmp_path, os.environ)
