"""The machine code of every kernel that the tuner times for the workloads, decoders and quantised models."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import files
from os import cpu_count
from pathlib import Path

import onnx
import pytest
import torch
import transformers
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.tools.onnx_model_utils import make_dim_param_fixed

import llama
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

# What breaks a budget today, and why. Each is an expected failure of its own, to be deleted with its cause.
KNOWN_FAULTS = {
    r"weft_(sin|cos)_\w+, map, spills": "CUDA's sine and cosine reduce a large angle in local memory",
}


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


def tied_decoder(program, folder):
    exported, result = folder / "tied.onnx", folder / "tied.weft"
    llama.export(DecoderStep().model, exported)
    model = onnx.load(exported)
    make_dim_param_fixed(model.graph, "tokens", 1)
    onnx.save(model, exported)
    options = ["--kv-cache", "4096", "--precision", "fp16"]
    subprocess.run([program, "convert", exported, result, *options], check=True)
    exported.unlink()
    return result


def integer_encoder(folder):
    """From the older exporter, because the quantiser leaves the newer one's products as floats."""
    workload, result = encoder(), folder / "integers.onnx"
    torch.onnx.export(workload.network, tuple(workload.inputs.values()), result, dynamo=False)
    quantize_dynamic(result, result, weight_type=QuantType.QInt8)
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
    models += [tied_decoder(program, folder), integer_encoder(folder)]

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


def over_budget(compiled, architecture):
    variants, codes = compiled[architecture]
    for name, kernel in kernels_of(variants).items():
        code = codes[name]
        registers, lead = BUDGETS.get(Path(kernel["header"]).with_suffix("").as_posix(), USUAL_BUDGET)
        spelling = re.search(r"typedef (.*) kernel;", kernel["source"])[1]
        if architecture in WITH_LITTLE_SHARED_MEMORY and ALONE.match(spelling):
            registers *= 2
        for fault, is_found in {
            "spills": code.spills,
            f"has {code.registers} registers": code.registers > registers,
            f"has a lead of {code.lead}": code.lead > lead,
        }.items():
            if is_found:
                yield f"{name}, {spelling}, {fault}"


def kernels_of(variants):
    return {kernel["name"]: kernel for variant in variants for kernel in variant["kernels"]}


def large_steps(compiled, architecture):
    chosen = [v for v in compiled[architecture][0] if v["is_untuned_choice"] and not v["calls_library"]]
    return [variant for variant in chosen if variant["bytes"] > MOST_BYTES_ON_FEWER]


def on_few_blocks(compiled, architecture):
    large = large_steps(compiled, architecture)
    return [v["step"] for v in large if max(kernel["blocks"] for kernel in v["kernels"]) < FEWEST_BLOCKS]


def unknown(faults):
    return [fault for fault in faults if not any(re.fullmatch(known, fault) for known in KNOWN_FAULTS)]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_kernel_spills_or_exceeds_its_budget(compiled, architecture):
    variants, codes = compiled[architecture]
    headers = [kernel["header"] for kernel in kernels_of(variants).values()]
    assert len(headers) > 50
    assert sum(header.startswith("ops/blocks/") for header in headers) > 10
    assert {"ops/integer/integer.cuh", "ops/quantize/quantize.cuh", "ops/scatter/scatter.cuh"} <= set(headers)
    assert any(code.lead for code in codes.values()) == (architecture >= 90)
    faults = unknown(over_budget(compiled, architecture))
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_no_large_step_runs_on_few_blocks(compiled, architecture):
    assert len(large_steps(compiled, architecture)) > 10
    assert not unknown(on_few_blocks(compiled, architecture))


@pytest.mark.parametrize(
    "known",
    [
        pytest.param(known, marks=pytest.mark.xfail(reason=cause, raises=AssertionError, strict=True))
        for known, cause in KNOWN_FAULTS.items()
    ],
)
def test_a_known_fault_is_gone(compiled, known):
    faults = [
        f"sm_{architecture}: {fault}"
        for architecture in ARCHITECTURES
        for fault in (*over_budget(compiled, architecture), *on_few_blocks(compiled, architecture))
        if re.fullmatch(known, fault)
    ]
    assert not faults, "\n".join(faults)
