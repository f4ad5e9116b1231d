#!/usr/bin/env python3
"""Compares greedy decoding of SmolLM2-135M on the CPU with ONNX Runtime's: tokens a second, and peak memory.

The runtimes take turns, each time in a new process. Both keep the cache in place: ONNX Runtime
has each past and its present bound to one buffer, as onnxruntime-genai binds them.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from command import Array
from libweft import Session

# Takes how many tokens the cache holds and some new ones, and gives the logits.
Step = Callable[[int, list[int]], Array]
QUESTION = "Tell me a long story about a lighthouse keeper."


@dataclass(frozen=True)
class Trial:
    library: Path
    model: Path
    prompt: list[int]
    tokens: int
    capacity: int
    threads: int

    @property
    def config(self) -> dict[str, Any]:
        return dict(json.loads((self.model.parent / "genai_config.json").read_text())["model"]["decoder"])

    @property
    def cache_shape(self) -> tuple[int, ...]:
        return (1, self.config["num_key_value_heads"], self.capacity, self.config["head_size"])


def open_weft(trial: Trial) -> Step:
    session = Session(trial.library, trial.model, trial.threads, trial.capacity)

    def step(past: int, tokens: list[int]) -> Array:
        if past == 0:
            session.empty_cache()
        return session.run({"input_ids": np.array([tokens])})

    return step


def open_onnxruntime(trial: Trial) -> Step:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = trial.threads
    session = onnxruntime.InferenceSession(trial.model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_output("logits")
    for port in session.get_inputs():
        if port.name.startswith("past_key_values."):
            cache = onnxruntime.OrtValue.ortvalue_from_shape_and_type(trial.cache_shape, np.float32)
            cache.update_inplace(np.zeros(trial.cache_shape, np.float32))
            binding.bind_ortvalue_input(port.name, cache)
            binding.bind_ortvalue_output(port.name.replace("past_key_values", "present"), cache)

    def step(past: int, tokens: list[int]) -> Array:
        inputs = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, past + len(tokens)), np.int64),
        }
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        session.run_with_iobinding(binding)
        return np.asarray(binding.get_outputs()[0].numpy())

    return step


RUNTIMES = {"weft": open_weft, "onnxruntime": open_onnxruntime}


def decode(step: Step, prompt: list[int], count: int) -> tuple[list[int], list[float]]:
    """The greedy tokens, and the seconds that each took. The first's include the prompt."""
    tokens: list[int] = []
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        logits = step(len(prompt) + len(tokens) - 1, tokens[-1:]) if tokens else step(0, prompt)
        tokens.append(int(logits[0, -1].argmax()))
        seconds.append(time.perf_counter() - start)
    return tokens, seconds


def memory_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def measure(runtime: str, trial: Trial) -> dict[str, Any]:
    """Memory is what the process gained since before the runtime was loaded."""
    before = memory_bytes("VmRSS")
    step = RUNTIMES[runtime](trial)
    decode(step, trial.prompt, 2)
    tokens, seconds = decode(step, trial.prompt, trial.tokens)
    return {
        "tokens": tokens,
        "tokens_per_second": (len(seconds) - 1) / sum(seconds[1:]),
        "prompt_ms": 1e3 * seconds[0],
        "peak_mb": (memory_bytes("VmHWM") - before) / 1e6,
        "held_mb": (memory_bytes("VmRSS") - before) / 1e6,
    }


def measure_apart(runtime: str, trial: Trial) -> dict[str, Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, runtime, trial).result()


def compare(trial: Trial, rounds: int) -> dict[str, Any]:
    """The medians over the rounds."""
    turns = [{runtime: measure_apart(runtime, trial) for runtime in RUNTIMES} for _ in range(rounds)]
    ours, theirs = (turns[0][runtime]["tokens"] for runtime in RUNTIMES)
    layers = trial.config["num_hidden_layers"]
    result: dict[str, Any] = {
        "file_mb": sum(path.stat().st_size for path in trial.model.parent.glob("model.onnx*")) / 1e6,
        "cache_mb": 2 * layers * 4 * float(np.prod(trial.cache_shape)) / 1e6,
        "same_tokens": next((i for i in range(trial.tokens) if ours[i] != theirs[i]), trial.tokens),
    }
    for runtime in RUNTIMES:
        figures = [key for key in turns[0][runtime] if key != "tokens"]
        result[runtime] = {key: statistics.median(turn[runtime][key] for turn in turns) for key in figures}
    return result


def print_result(precision: str, result: dict[str, Any]) -> None:
    print(
        f"{precision}: file {result['file_mb']:.0f} MB, cache {result['cache_mb']:.0f} MB, "
        f"the first {result['same_tokens']} tokens agree"
    )
    for runtime in RUNTIMES:
        own = result[runtime]
        share = (own["peak_mb"] - result["cache_mb"]) / result["file_mb"]
        print(
            f"  {runtime:12}{own['tokens_per_second']:7.1f} tokens/s   prompt {own['prompt_ms']:6.1f} ms   "
            f"held {own['held_mb']:5.0f} MB   peak {own['peak_mb']:5.0f} MB, "
            f"beyond the cache {share:.2f} of the file"
        )
    ratio = result["weft"]["tokens_per_second"] / result["onnxruntime"]["tokens_per_second"]
    print(f"  weft makes {ratio:.2f} times as many tokens a second")


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    from tokenizers import Tokenizer

    import generate_text

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--library", type=Path, default="build/shared/libweft.so", help="default: %(default)s"
    )
    parser.add_argument("--models", type=Path, default="build/decoders", help="default: %(default)s")
    parser.add_argument("--precisions", nargs="+", choices=["fp32", "int4"], default=["fp32", "int4"])
    parser.add_argument(
        "--tokens", type=int, default=128, help="to generate, at least 2 (default: %(default)s)"
    )
    parser.add_argument("--capacity", type=int, default=1024, help="of the cache (default: %(default)s)")
    parser.add_argument(
        "--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: %(default)s"
    )
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--output", type=Path, help="also write the results here, as JSON")
    arguments = parser.parse_args()
    source = generate_text.download()
    prompt = generate_text.ask(Tokenizer.from_file(str(source / "tokenizer.json")), QUESTION)
    if (
        not 2 <= arguments.tokens <= arguments.capacity - len(prompt)
        or min(arguments.rounds, arguments.threads) < 1
    ):
        parser.error(
            f"--tokens must be from 2 to --capacity less {len(prompt)}, and the other counts positive"
        )
    settings = {key: getattr(arguments, key) for key in ("tokens", "capacity", "threads")}
    results: dict[str, Any] = settings | {"prompt_tokens": len(prompt)}
    for precision in arguments.precisions:
        model = generate_text.export(source, precision, arguments.models / f"smollm2_{precision}")
        results[precision] = compare(
            Trial(arguments.library.resolve(), model, prompt, **settings), arguments.rounds
        )
        print_result(precision, results[precision])
    if arguments.output:
        arguments.output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
