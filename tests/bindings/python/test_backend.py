"""ONNX's own runner drives weft.backend through its node tests. Each must match, or be refused."""

import unittest
import warnings

import numpy as np
import onnx
import onnx.backend.test

import weft
import weft.backend

# A right answer need not match these: they expect NumPy's random draws, or its rounding error for an exact 0.
UNMATCHABLE = r"test_(bernoulli|training_dropout(_cpu|_[dm])|dft_inverse)"

# Of the runner's tests. The rest have strings, sequences or optionals at their boundary, or a rare operator.
LEAST_PASSING_SHARE = 0.95


def test_the_runner_finds_no_wrong_answer():
    with warnings.catch_warnings(action="ignore"):
        runner = onnx.backend.test.BackendTest(weft.backend, __name__).include("_cpu$").exclude(UNMATCHABLE)
        suite = unittest.defaultTestLoader.loadTestsFromTestCase(
            runner.test_cases["OnnxBackendNodeModelTest"]
        )
        result = suite.run(unittest.TestResult())
    assert not [(str(test), text) for test, text in result.failures]
    refusals = ("weft.errors.UnsupportedError", "weft.errors.GraphError")
    assert not [
        (str(test), text) for test, text in result.errors if not any(word in text for word in refusals)
    ]
    tried = sum(str(test).split()[0].endswith("_cpu") for test, _ in result.skipped + result.errors)
    passed = result.testsRun - len(result.skipped) - len(result.errors)
    assert passed >= LEAST_PASSING_SHARE * (passed + tried)


def test_a_node_runs_by_itself():
    node = onnx.helper.make_node("TopK", ["x", "k"], ["values", "indices"])
    outputs = weft.backend.run_node(node, [np.float32([1, 3, 2]), np.int64([2])])
    assert (outputs.values.tolist(), outputs["indices"].tolist()) == ([3, 2], [1, 2])
    assert weft.backend.supports_device("CUDA") == (weft.get_device() == "GPU")
