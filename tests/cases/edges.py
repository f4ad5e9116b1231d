"""Small models that runtimes often get wrong, with expected outputs from ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from data_sets import Arrays, model_path, write_data_sets
from numpy.typing import NDArray

SOFTMAX = "(float[2,3,5] x) => (float[2,3,5] y) { y = Softmax<axis=1>(x) }"

BRANCH = """(float[5] x) => (float[5] y) <float zero = {0}> {
    total = ReduceSum<keepdims=0>(x)
    is_positive = Greater(total, zero)
    y = If(is_positive) <then_branch = up () => (float[5] grown) { grown = Exp(x) },
                         else_branch = down () => (float[5] squared) { squared = Mul(x, x) }>
}"""

BATCH = """(float[n,6] x, float[6,4] w) => (float[n,4] y) {
    scores = MatMul(x, w)
    y = Softmax(scores)
}"""

TWO_OUTPUTS = """(float[3,8] x, float[8,8] w, float[8] b) => (float[3,8] product, float[3,8] y) {
    product = MatMul(x, w)
    shifted = Add(product, b)
    y = Relu(shifted)
}"""

SLICE = """(float[n,7] x) => (float[n,4] y)
    <int64[1] start = {3}, int64[1] end = {9223372036854775807}, int64[1] axis = {1}> {
    y = Slice(x, start, end, axis)
}"""

SPLIT = "(float[10] x) => (float[4] a, float[4] b, float[2] c) { a, b, c = Split<num_outputs=3>(x) }"


def write_case(case: Path, opset: int, graph: str, *feeds: Arrays) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {case.name} {graph}')
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, model_path(case))
    session = onnxruntime.InferenceSession(model_path(case), providers=["CPUExecutionProvider"])
    names = [value.name for value in model.graph.input]
    write_data_sets(case, [(feed, session.run(None, dict(zip(names, feed, strict=True)))) for feed in feeds])


def write_all(folder: Path) -> None:
    random = np.random.default_rng(0)

    def normal(*shape: int) -> NDArray[Any]:
        return random.standard_normal(shape, np.float32)

    write_case(folder / "branch_on_a_value", 17, BRANCH, [abs(normal(5))], [-abs(normal(5))])
    write_case(folder / "empty_batch", 17, BATCH, [normal(0, 6), normal(6, 4)], [normal(3, 6), normal(6, 4)])
    operands = [normal(3, 8), normal(8, 8), normal(8)]
    write_case(folder / "fused_value_is_also_an_output", 17, TWO_OUTPUTS, operands)
    write_case(folder / "slice_to_int64_max", 17, SLICE, [normal(2, 7)])
    # Before opset 13, a softmax covers its axis and all those after it.
    write_case(folder / "softmax_axis_opset11", 11, SOFTMAX, [normal(2, 3, 5)])
    write_case(folder / "softmax_axis_opset13", 13, SOFTMAX, [normal(2, 3, 5)])
    write_case(folder / "split_uneven", 18, SPLIT, [normal(10)])
