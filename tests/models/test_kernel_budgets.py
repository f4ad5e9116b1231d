"""The machine code of every kernel that the tuner times for the workloads, a decoder and two int4 models."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import files
from os import cpu_count
from pathlib import Path

import pytest
import torch
import transformers

import workloads

ARCHITECTURES = (75, 80, 86, 90, 120)
FEWEST_BLOCKS, MOST_BYTES_ON_FEWER = 16, 1_000_000

# By a kernel's header: the most registers, and the most instructions between its wait and its first load.
BUDGETS = {
    "ops/attention/attention": (128, 112),
    "ops/attention/attention_tiles": (128, 48),
    "ops/blocks/matvec": (128, 48),
    "ops/conv/depthwise": (128, 32),
    "ops/conv/tiles": (128, 112),
    "ops/pool/pool": (80, 48),
    "ops/product/matvec": (128, 48),
    "ops/product/tiles": (128, 80),
}
USUAL_BUDGET = (64, 56)

# With 100 KiB of shared memory, a multiprocessor holds one block of the largest tile, and no more.
ALONE = re.compile(r"tiled_product<.*, 128, 128,")
WITH_LITTLE_SHARED_MEMORY = (86, 120)


class DecoderStep(torch.nn.Module):
    """The likeliest next token and its probability, from a layer of a Llama with a large vocabulary."""

    def __init__(self):
        super().__init__()
        config = transformers.LlamaConfig(
            vocab_size=152_000,
            hidden_size=512,
            intermediate_size=1536,
            num_hidden_layers=1,
            num_attention_heads=8,
            num_key_value_heads=2,
            tie_word_embeddings=True,
        )
        self.model = transformers.LlamaForCausalLM(config)

    def forward(self, token, mask, keys, values):
        cache = transformers.DynamicCache()
        cache.update(keys, values, 0)
        logits = self.model(token, mask, past_key_values=cache).logits.float()
        return logits.argmax(-1), logits.softmax(-1), cache.layers[0].keys, cache.layers[0].values


def decoder(past=4095):
    cache = {name: torch.zeros(1, 2, past, 64) for name in ("keys", "values")}
    inputs = {
        "token": torch.ones(1, 1, dtype=torch.int64),
        "mask": torch.ones(1, past + 1, dtype=torch.int64),
    }
    return workloads.Workload(DecoderStep().eval(), inputs | cache)


class Encoder(torch.nn.Module):
    """A layer of MiniLM's shape, on a query of a few tokens and on a passage."""

    def __init__(self):
        super().__init__()
        config = transformers.BertConfig(
            vocab_size=1000, hidden_size=384, intermediate_size=1536, num_hidden_layers=1
        )
        self.model = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, query, passage):
        return self.model(query).last_hidden_state, self.model(passage).last_hidden_state


def encoder():
    lengths = {"query": 6, "passage": 128}
    inputs = {name: torch.ones(1, length, dtype=torch.int64) for name, length in lengths.items()}
    return workloads.Workload(Encoder().eval(), inputs)


def quantized(program, path):
    result = path.with_suffix(".weft")
    subprocess.run([program, "convert", path, result, "--quantize", "int4"], check=True)
    return result


def shallow(workload):
    """Layers that repeat have the same kernels, and take long to export."""
    for module in workload.network.modules():
        if isinstance(module, torch.nn.ModuleList) and hasattr(module[0], "gradient_checkpointing"):
            del module[2:]
    return workload.with_half_boundary()


@dataclass
class Code:
    registers: int
    instructions: list[str]

    @property
    def spills(self):
        return any(name in ("STL", "LDL") for name in self.instructions)

    @property
    def lead(self):
        """How many instructions lie between the wait and the first load. 0 where there is no wait."""
        after = (
            self.instructions[self.instructions.index("ACQBULK") :] if "ACQBULK" in self.instructions else []
        )
        return next((at for at, name in enumerate(after) if name in ("LD", "LDG", "LDGSTS")), 0)


def disassemble(cubin):
    tool = next(file.locate() for file in files("nvidia-cuda-nvdisasm") if file.name == "nvdisasm")
    text = subprocess.check_output([tool, cubin], text=True)
    counts = dict(re.findall(r"EIATTR_REGCOUNT.*?index@\((\w+)\).*?\.word\s+0x(\w+)", text, re.DOTALL))
    parts = re.split(r"^\.text\.(\w+):$", text, flags=re.MULTILINE)
    instruction = re.compile(r"^\s+/\*\w+\*/\s+(?:@!?\w+ )?([A-Z]\w*)", re.MULTILINE)
    return {
        name: Code(int(counts[name], 16), instruction.findall(body))
        for name, body in zip(parts[1::2], parts[2::2], strict=True)
    }


@pytest.fixture(scope="module")
def compiled(program, tmp_path_factory):
    """By architecture: the variants of all steps, and the code of their kernels by name."""
    folder = tmp_path_factory.mktemp("kernels")
    models = [folder / f"{name}.onnx" for name in (*workloads.ARCHITECTURES, "decoder")]
    for path in models:
        (decoder() if path.stem == "decoder" else shallow(workloads.build(path.stem))).export(path)
    encoder().export(folder / "encoder.onnx")
    models += [quantized(program, folder / f"{name}.onnx") for name in ("decoder", "encoder")]

    def compile_for(architecture):
        cubin = folder / f"{architecture}.cubin"
        lines = subprocess.check_output(
            [program.parent / "tests/weft_plan_kernels", str(architecture), cubin, *models]
        )
        return [json.loads(line) for line in lines.splitlines()], disassemble(cubin)

    with ThreadPoolExecutor(cpu_count()) as threads:
        results = dict(zip(ARCHITECTURES, threads.map(compile_for, ARCHITECTURES), strict=True))
    for path in models:
        path.unlink()
    return results


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_kernel_spills_or_exceeds_its_budget(compiled, architecture):
    variants, codes = compiled[architecture]
    kernels = {kernel["name"]: kernel for variant in variants for kernel in variant["kernels"]}
    assert len(kernels) > 50
    assert sum(kernel["header"].startswith("ops/blocks/") for kernel in kernels.values()) > 10
    assert any(code.lead for code in codes.values()) == (architecture >= 90)
    faults = []
    for name, kernel in kernels.items():
        code = codes[name]
        registers, lead = BUDGETS.get(Path(kernel["header"]).with_suffix("").as_posix(), USUAL_BUDGET)
        spelling = re.search(r"typedef (.*) kernel;", kernel["source"])[1]
        if architecture in WITH_LITTLE_SHARED_MEMORY and ALONE.match(spelling):
            registers *= 2
        if code.spills or code.registers > registers or code.lead > lead:
            faults.append(f"{spelling}: {code.registers} registers, lead {code.lead}, spills: {code.spills}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_large_step_runs_on_few_blocks(compiled, architecture):
    chosen = [v for v in compiled[architecture][0] if v["is_untuned_choice"] and not v["calls_library"]]
    large = [variant for variant in chosen if variant["bytes"] > MOST_BYTES_ON_FEWER]
    assert len(large) > 10
    narrow = [v["step"] for v in large if max(kernel["blocks"] for kernel in v["kernels"]) < FEWEST_BLOCKS]
    assert not narrow
