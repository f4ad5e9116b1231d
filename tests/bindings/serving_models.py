"""Small models for the tests of the servers."""

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser

WORDS, WIDTH = 50, 8

ENCODER = """
<ir_version: 10, opset_import: ["": 20]>
encoder (int64[batch, length] ids, int64[batch, length] mask)
  => (float[batch, length, 8] states, float[batch, 8] total)
<int64[1] along = {1}, int64[1] last = {2}> {
  rows = Gather(table, ids)
  flags = Cast<to = 1>(mask)
  weights = Unsqueeze(flags, last)
  kept = Mul(rows, weights)
  context = ReduceSum(kept, along)
  mixed = Add(rows, context)
  states = MatMul(mixed, w)
  total = Squeeze(context, along)
}
"""


def parse(text, **weights):
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    return model.SerializeToString()


def encoder(seed=0):
    """Each token's state depends on all that the mask keeps. Small integers make every sum exact."""
    random = np.random.default_rng(seed)
    table, w = (
        random.integers(-4, 5, shape).astype(np.float32) for shape in ((WORDS, WIDTH), (WIDTH, WIDTH))
    )
    return parse(ENCODER, table=table, w=w)


def sentence(random, rows=1, length=None):
    ids = random.integers(0, WORDS, (rows, length or random.choice([3, 4, 9, 17, 30])))
    return {"ids": ids, "mask": np.ones_like(ids)}


def assert_same(got, want):
    assert got.keys() == want.keys()
    for name in want:
        np.testing.assert_array_equal(got[name], want[name], strict=True)
