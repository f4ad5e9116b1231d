#!/usr/bin/env python3
"""Writes float32 models for the comparison on the CPU, with their inputs and PyTorch's answers."""

import argparse
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import workloads
from cpu_models import Model
from targets import BATCH, SENTENCE_TOKENS, SENTENCES


def weight_bytes(network: nn.Module) -> int:
    """Leaves out embedding tables, as a call reads only a few of their rows."""
    layers = (layer for layer in network.modules() if not isinstance(layer, nn.Embedding))
    return sum(weight.nbytes for layer in layers for weight in layer.parameters(recurse=False))


def write_traffic(network: nn.Module, model: Model) -> None:
    random = np.random.default_rng(0)
    lengths = random.integers(*SENTENCE_TOKENS, size=SENTENCES, endpoint=True)
    sentences = [torch.from_numpy(random.integers(30000, size=(1, length))) for length in lengths]
    answers = [network(ids, torch.ones_like(ids)) for ids in sentences]
    ids, expected = (torch.cat(each, dim=1).numpy() for each in (sentences, answers))
    np.savez(model.file("traffic.npz"), lengths=lengths, ids=ids, expected=expected)


@torch.no_grad()
def export(model: Model) -> None:
    name, _, variant = model.stem.partition("-")
    workload = workloads.build(name, int(variant[1:]) if variant.startswith("b") else BATCH)
    # In an unoptimised export, ONNX Runtime fuses no BatchNorm and falls back to its slower convolutions.
    workload.export(model.file("onnx"), any_length=variant == "any", always_optimize=True)
    for key, tensor in workload.inputs.items():
        np.save(model.file(f"{key}.npy"), tensor.numpy())
    # The counter sees attention's products only when they are not fused.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        np.save(model.file("expected.npy"), workload.run().detach().numpy())
    if variant == "any":
        write_traffic(workload.network, model)
    work = {"flops": counter.get_total_flops(), "weight_bytes": weight_bytes(workload.network)}
    model.file("json").write_text(json.dumps({"inputs": list(workload.inputs), "work": work}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("stems", nargs="+", metavar="model", help="such as bert, bert-b8 or minilm-any")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.backends.mha.set_fastpath_enabled(False)  # That path hides its products from the counter.
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for stem in arguments.stems:
        print(f"Exporting {stem}", flush=True)
        export(Model(arguments.folder, stem))


if __name__ == "__main__":
    main()
