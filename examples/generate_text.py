#!/usr/bin/env python3
"""Answers a question with SmolLM2, at one graph launch a token. generate_tokens.c does the same from C.

The first run exports the model with onnxruntime-genai's builder.

Needs weft's package, and: pip install onnxruntime-genai onnx onnx-ir torch transformers
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import weft

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|im_end|>"


def download() -> Path:
    return Path(
        snapshot_download(
            REPOSITORY,
            allow_patterns=["config.json", "generation_config.json", "tokenizer*.json", "model.safetensors"],
        )
    )


def export(source: Path, precision: str, folder: Path) -> Path:
    """The ONNX file of a Transformers checkpoint, which is built in `folder` unless it is there."""
    # The builder writes this file after the model.
    if not (folder / "genai_config.json").exists():
        print(f"exporting the model to {folder}", file=sys.stderr)
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu", "-p", precision]
        options = ["-i", str(source), "-o", str(folder), "-c", str(folder / "cache")]
        result = subprocess.run(
            [*builder, *options, "--extra_options", "hf_token=false"],
            check=False,
            capture_output=True,
            text=True,
        )
        if result.returncode != 0:
            sys.exit(result.stderr)
    return folder / "model.onnx"


def ask(tokenizer: Tokenizer, question: str) -> list[int]:
    """The prompt, in the form of a chat on which the model was trained."""
    return list(tokenizer.encode(f"<|im_start|>user\n{question}{END}\n<|im_start|>assistant\n").ids)


def generate(model: Path, prompt: list[int], count: int, end: int | None = None) -> Iterator[int]:
    """Up to `count` tokens that follow the prompt, each as soon as it is known."""
    session = weft.InferenceSession(weft.load(model).tie_kv_cache(len(prompt) + count))
    tokens = prompt
    for _ in range(count):
        (logits,) = session.run(["logits"], {"input_ids": [tokens]})
        tokens = [int(logits[0, -1].argmax())]
        if tokens == [end]:
            return
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=200, help="the most to give (default: %(default)s)")
    parser.add_argument("--precision", choices=["fp32", "int4"], default="fp32", help="default: %(default)s")
    parser.add_argument("--models", type=Path, default="build/decoders", help="default: %(default)s")
    arguments = parser.parse_args()
    source = download()
    model = export(source, arguments.precision, arguments.models / f"smollm2_{arguments.precision}")
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    prompt = ask(tokenizer, arguments.question)
    stream = DecodeStream(skip_special_tokens=True)  # One character may take several tokens.
    for token in generate(model, prompt, arguments.tokens, tokenizer.token_to_id(END)):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
