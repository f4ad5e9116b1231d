"""flan-t5-small passes the range of fp16: that fails by name, and a sample finds what must stay wide."""

import numpy as np
import pytest
import torch
import transformers

from command import Weft, WeftError
from workloads import Workload

REPOSITORY = "google/flan-t5-small"
LENGTH = 8


class Scores(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, prompt, answer):
        return self.model(input_ids=prompt, decoder_input_ids=answer, use_cache=False)[0]


def generate(weft, path, prompt):
    """Greedy decoding in a window of one length, as later tokens do not change earlier scores."""
    answer = np.zeros((1, LENGTH), np.int64)
    for at in range(LENGTH - 1):
        answer[0, at + 1] = weft.run(path, {"prompt": prompt, "answer": answer})[0, at].argmax()
    return answer


def test_flan_t5_gives_float32s_text_once_converted(program, weft_at, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(REPOSITORY).eval().requires_grad_(False)
    prompt = tokenizer("translate English to German: The house is wonderful.", return_tensors="pt").input_ids
    path = tmp_path / "model.onnx"
    Workload(
        Scores(model).eval(), {"prompt": prompt, "answer": torch.zeros(1, LENGTH, dtype=torch.int64)}
    ).export(path)
    expected = generate(weft_at("model"), path, prompt.numpy())
    assert "Haus" in tokenizer.decode(expected[0])

    with pytest.raises(WeftError, match=r"(?s)status 1.*overflows fp16"):
        generate(weft_at("fp16"), path, prompt.numpy())

    narrow = tmp_path / "narrow.weft"
    weft_at("fp16").convert(path, {"prompt": prompt.numpy(), "answer": expected}, narrow)
    path.unlink()
    np.testing.assert_array_equal(generate(Weft(program, tmp_path), narrow, prompt.numpy()), expected)
    narrow.unlink()
