"""Sequences, optionals and Scan inside a graph, beside ONNX Runtime."""

import numpy as np
import onnx
import pytest

from command import Weft, WeftError

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1}, bool yes = {1},
                int64[1] first = {0}>"""


def parse(inputs, outputs, nodes, opset=18):
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    return onnx.parser.parse_model(f"{header} model ({inputs}) => ({outputs}) {CONSTANTS} {{ {nodes} }}")


def draw(*shape):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(np.float32)


# Each turns x, which is float[n, 3], into y.
ON_A_MATRIX = {
    "ragged parts": """
        s = SplitToSequence(x, two)
        end = SequenceAt(s, last)
        shorter = SequenceErase(s, zero)
        longer = SequenceInsert(shorter, x, last)
        longest = SequenceInsert(longer, end)
        y = ConcatFromSequence<axis = 0>(longest)""",
    "unbind and stack": """
        s = SplitToSequence<keepdims = 0>(x)
        same = Identity(s)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(same)""",
    "a loop over a sequence": """
        s = SplitToSequence(x, two)
        count = SequenceLength(s)
        none = SequenceEmpty()
        all = Loop(count, yes, none)<body = body (int64 i, bool go, seq(float) made)
                => (bool on, seq(float) more) {
            on = Identity(go)
            part = SequenceAt(s, i)
            soft = Softmax<axis = 0>(part)
            more = SequenceInsert(made, soft, zero)
        }>
        y = ConcatFromSequence<axis = 0>(all)""",
    "a loop that only appends": """
        count = Size(x)
        start = SequenceConstruct(x)
        all = Loop(count, yes, start)<body = body (int64 i, bool go, seq(float) made)
                => (bool on, seq(float) more) {
            on = Identity(go)
            before = SequenceAt(made, last)
            next = Cos(before)
            more = SequenceInsert(made, next)
        }>
        y = ConcatFromSequence<axis = 1>(all)""",
    "a branch on the data": """
        s = SplitToSequence(x)
        total = ReduceSum<keepdims = 0>(x)
        limit = Constant<value = float {0}>()
        is_low = Less(total, limit)
        chosen = If(is_low)<then_branch = low () => (seq(float) a) { a = SequenceErase(s) },
                            else_branch = high () => (seq(float) b) { b = SequenceErase(s, zero) }>
        y = ConcatFromSequence<axis = 1>(chosen)""",
    "a loop that the data ends": """
        limit = Constant<value = float {40}>()
        none = SequenceEmpty()
        end, all = Loop("", yes, x, none)<body = body (int64 i, bool go, float[n, 3] h, seq(float) made)
                => (bool on, float[n, 3] g, seq(float) more) {
            g = Add(h, h)
            more = SequenceInsert(made, g)
            size = ReduceL1<keepdims = 0>(g)
            on = Less(size, limit)
        }>
        y = ConcatFromSequence<axis = 0>(all)""",
    "branches of two shapes in a loop": """
        rows = SplitToSequence(x)
        count = SequenceLength(rows)
        none = SequenceEmpty()
        all = Loop(count, yes, none)<body = body (int64 i, bool go, seq(float) made)
                => (bool on, seq(float) more) {
            on = Identity(go)
            row = SequenceAt(rows, i)
            best = ArgMax<axis = 1>(row)
            is_first = Equal(best, zero)
            picked = If(is_first)<then_branch = whole () => (float[p, 3] a) { a = Identity(x) },
                                  else_branch = part () => (float[p, 3] b) { b = Neg(row) }>
            peak = ReduceMax(picked, first)
            more = SequenceInsert(made, peak)
        }>
        y = ConcatFromSequence<axis = 0>(all)""",
    "a position from the data": """
        s = SplitToSequence(x, two)
        head = SequenceAt(s, zero)
        column = ReduceSum<keepdims = 0>(head, first)
        best = ArgMax<keepdims = 0>(column)
        position = Min(best, one)
        y = SequenceAt(s, position)""",
    "a map": """
        s = SplitToSequence(x, two)
        row = ReduceMax(x, first)
        sums, squares = SequenceMap(s, row, s)<body = body (float[a, 3] p, float[1, 3] r, float[a, 3] q)
                => (float[a, 3] u, float[a, 3] v) {
            u = Add(p, r)
            w = Mul(p, q)
            v = Sub(w, row)
        }>
        all_sums = ConcatFromSequence<axis = 0>(sums)
        all_squares = ConcatFromSequence<axis = 0>(squares)
        y = Mul(all_sums, all_squares)""",
    "optionals": """
        count = Size(x)
        twelve = Constant<value = int64 {12}>()
        is_small = Less(count, twelve)
        maybe = If(is_small)<then_branch = small () => (optional(float) a) { a = Optional<type = float>() },
                             else_branch = large () => (optional(float) b) { b = Optional(x) }>
        has = OptionalHasElement(maybe)
        y = If(has)<then_branch = some () => (float[n, 3] c) { e = OptionalGetElement(maybe) c = Exp(e) },
                    else_branch = none () => (float[n, 3] d) { d = Neg(x) }>""",
    "an optional sequence": """
        s = SplitToSequence(x, two)
        maybe = Optional(s)
        again = OptionalGetElement(maybe)
        y = SequenceAt(again, last)""",
    "a scan in both directions": """
        row = ReduceMin<keepdims = 0>(x, first)
        end, up, down = Scan<num_scan_inputs = 2, scan_input_directions = [0, 1], scan_output_axes = [-1, 1],
                scan_output_directions = [0, 1],
                body = body (float[3] h, float[3] a, float[3] b) => (float[3] g, float[3] u, float[3] v) {
            mixed = Mul(h, a)
            g = Add(mixed, b)
            u = Tanh(g)
            v = Sub(mixed, row)
        }>(row, x, x)
        both = Add(up, down)
        rows = Transpose(both)
        y = Mul(rows, end)""",
    "a scan across": """
        y = Scan<num_scan_inputs = 1, scan_input_axes = [-1], body = body (float[n] a) => (float[n] u) {
            u = Softmax(a)
        }>(x)""",
}


@pytest.mark.parametrize("rows", [3, 5])
@pytest.mark.parametrize("case", ON_A_MATRIX)
def test_a_graph_agrees_with_onnx_runtime(expect_agreement, case, rows):
    expect_agreement(parse("float[n, 3] x", "float[p, q] y", ON_A_MATRIX[case]), {"x": draw(rows, 3)})


def test_bags_of_rows_are_summed_as_pytorch_exports_them(expect_agreement):
    nodes = """
        count = Size(ends)
        none = SequenceEmpty()
        go_on = Less(zero, count)
        final, bags = Loop("", go_on, zero, none)<body = body (int64 turn, bool go, int64 i, seq(float) made)
                => (bool on, int64 j, seq(float) more) {
            place = Unsqueeze(i, first)
            start = Gather(starts, place)
            end = Gather(ends, place)
            rows = Slice(x, start, end)
            bag = ReduceSum(rows, first)
            more = SequenceInsert(made, bag)
            j = Add(i, one)
            on = Less(j, count)
        }>
        y = ConcatFromSequence<axis = 0>(bags)"""
    model = parse("float[n, 3] x, int64[b] starts, int64[b] ends", "float[b, 3] y", nodes)
    expect_agreement(model, {"x": draw(7, 3), "starts": np.array([0, 2, 2]), "ends": np.array([2, 2, 7])})


def test_a_scan_of_opset_8_takes_a_batch_with_lengths(expect_agreement):
    nodes = """
        y, sums = Scan<num_scan_inputs = 1, directions = [1],
                       body = body (float[3] h, float[3] a) => (float[3] g, float[3] u) {
            g = Add(h, a)
            u = Neg(g)
        }>(lengths, start, x)"""
    model = parse(
        "int64[2] lengths, float[2, 3] start, float[2, 4, 3] x",
        "float[2, 3] y, float[2, 4, 3] sums",
        nodes,
        8,
    )
    expect_agreement(model, {"lengths": np.array([4, 2]), "start": draw(2, 3), "x": draw(2, 4, 3)})


ERRORS = {
    "s = SplitToSequence(x, two) y = SequenceAt(s, two)": "position 2 is outside a sequence of 2 tensors",
    "s = SplitToSequence(x, zero) y = SequenceAt(s, zero)": "the size of a part is 0",
    "s = SplitToSequence(x, first) y = SequenceAt(s, zero)": "the sizes do not add up",
    "s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)": "the sequence is empty",
    "s = SequenceConstruct(x) t = SequenceInsert(s, one) y = SequenceAt(t, zero)": "in a sequence of f32",
    "s = SequenceConstruct(x) y = Relu(s)": 'its input "s" is a sequence, not a tensor',
    "y = SequenceAt(x, zero)": 'its input "x" is not a sequence',
    "o = Optional<type = float>() y = OptionalGetElement(o)": "the optional is empty",
    "y = Scan<num_scan_inputs = 2, body = b (float a) => (float a) {}>(x)": "num_scan_inputs is 2",
    "y = Scan<num_scan_inputs = 2, body = b (float a) => (float a) {}>(x, x)": "its body has 1 and 1",
}


@pytest.mark.parametrize("nodes", ERRORS)
def test_a_mistake_is_named(program, tmp_path, nodes):
    onnx.save(parse("float[n, 3] x", "float[p, q] y", nodes), tmp_path / "model.onnx")
    with pytest.raises(WeftError, match=ERRORS[nodes]):
        Weft(program, tmp_path, ("--device", "cpu")).run(tmp_path / "model.onnx", {"x": draw(3, 3)})
