#!/usr/bin/env python3
"""Embeds sentences with all-MiniLM-L6-v2, and shows how alike they are.

Needs weft's package, and: pip install huggingface-hub tokenizers
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import weft

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def tokenise(sentences: list[str]) -> dict[str, NDArray[np.int64]]:
    """The model's inputs, padded to the longest sentence."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    rows = tokenizer.encode_batch(sentences)
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def pool(states: NDArray[np.float32], mask: NDArray[np.int64]) -> NDArray[np.float32]:
    """The mean over each sentence's real tokens, scaled to unit length."""
    sums = (states * mask[..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def embed(sentences: list[str]) -> NDArray[np.float32]:
    session = weft.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    inputs = tokenise(sentences)
    (states,) = session.run(None, inputs)
    return pool(states, inputs["attention_mask"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="+", help="each is compared with the first")
    arguments = parser.parse_args()
    embeddings = embed(arguments.sentences)
    for sentence, similarity in zip(arguments.sentences, embeddings @ embeddings[0], strict=True):
        print(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
