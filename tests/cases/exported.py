"""Tiny networks with seeded weights, from both of PyTorch's exporters, with expected outputs from PyTorch."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers
from data_sets import Arrays, model_path, write_data_sets
from onnxruntime.transformers.optimizer import optimize_model
from torch import nn

Feed = dict[str, torch.Tensor]

VOCABULARY, WIDTH, HEADS = 101, 32, 4
TRANSFORMER: dict[str, Any] = {
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "num_hidden_layers": 2,
    "intermediate_size": 48,
}
DECODER: dict[str, Any] = {"vocab_size": VOCABULARY, "use_cache": False, "bos_token_id": 0, "eos_token_id": 0}


class Text(nn.Module):
    """Gives only the first result of a Transformers model."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


class Vision(nn.Module):
    """The same, for one that takes images."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: torch.Tensor) -> Any:
        return self.model(pixel_values=pixel_values)[0]


def unit(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU6())


class Branches(nn.Module):
    """A classifier with four branches that may run side by side, as in Inception. Two have awkward widths."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = unit(3, 16, 3, stride=2)
        self.branches = nn.ModuleList(
            [
                unit(16, 8, 1),
                nn.Sequential(unit(16, 8, 1), unit(8, 10, 3)),
                unit(16, 6, 5),
                nn.Sequential(nn.MaxPool2d(3, 1, 1), unit(16, 8, 1)),
            ]
        )
        self.head = nn.Linear(32, 10)

    def forward(self, pixel_values: torch.Tensor) -> Any:
        features = self.stem(pixel_values)
        joined = torch.cat([branch(features) for branch in self.branches], 1)
        return self.head(joined.mean((2, 3))).softmax(-1)


def bert() -> nn.Module:
    config = transformers.BertConfig(vocab_size=VOCABULARY, max_position_embeddings=32, **TRANSFORMER)
    return Text(transformers.BertModel(config, add_pooling_layer=False))


def gpt2() -> nn.Module:
    config = transformers.GPT2Config(n_embd=WIDTH, n_head=HEADS, n_layer=2, n_positions=32, **DECODER)
    return Text(transformers.GPT2LMHeadModel(config))


def llama() -> nn.Module:
    config = transformers.LlamaConfig(num_key_value_heads=2, **TRANSFORMER, **DECODER)
    return Text(transformers.LlamaForCausalLM(config))


def vit() -> nn.Module:
    config = transformers.ViTConfig(image_size=32, patch_size=8, **TRANSFORMER)
    return Vision(transformers.ViTModel(config, add_pooling_layer=False))


def resnet() -> nn.Module:
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2])
    return Vision(transformers.ResNetModel(config))


def scramble(model: nn.Module) -> None:
    """Fresh models have zero biases, unit norms and near-uniform attention, which would hide mistakes."""
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        if tensor.dim() > 1:
            tensor.normal_(0, tensor[0].numel() ** -0.5)
        elif name.endswith(("weight", "running_var")):
            tensor.uniform_(0.7, 1.3)
        else:
            tensor.normal_(0, 0.2)


def tokens(batch: int, length: int) -> Feed:
    """Each row has one more token of padding than the row before."""
    mask = torch.arange(length) < length - torch.arange(batch)[:, None]
    return {"input_ids": torch.randint(VOCABULARY, (batch, length)), "attention_mask": mask.long()}


def sentences() -> list[Feed]:
    return [tokens(2, 11), tokens(1, 16), tokens(3, 6)]


def sentences_and_a_page() -> list[Feed]:
    """Rotary angles at late positions lose their digits in fp16."""
    return [*sentences(), tokens(1, 600)]


def images() -> list[Feed]:
    return [{"pixel_values": torch.randn(batch, 3, 32, 32)} for batch in (2, 1)]


MODELS: dict[str, tuple[Callable[[], nn.Module], Callable[[], list[Feed]]]] = {
    "bert": (bert, sentences),
    "gpt2": (gpt2, sentences),
    "llama": (llama, sentences_and_a_page),
    "vit": (vit, images),
    "resnet": (resnet, images),
    "branches": (Branches, images),
}


def drop_stack_traces(path: Path) -> None:
    """They name the folders of the machine that exported the model, and are much of its size."""
    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        for entry in [entry for entry in node.metadata_props if entry.key.endswith("stack_trace")]:
            node.metadata_props.remove(entry)
    path.write_bytes(model.SerializeToString())


def export(model: nn.Module, feed: Feed, case: Path, exporter: str) -> None:
    axes = {name: {0: "batch"} | ({1: "sequence"} if x.dim() == 2 else {}) for name, x in feed.items()}
    options: dict[str, Any] = {"dynamo": False, "opset_version": 17, "dynamic_axes": axes}
    if exporter == "dynamo":
        # The optimiser would fold away the batch norms, as the other exporter does.
        has_batch_norm = any(isinstance(module, nn.BatchNorm2d) for module in model.modules())
        options = {"dynamo": True, "dynamic_shapes": axes, "optimize": not has_batch_norm, "verbose": False}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, tuple(feed.values()), model_path(case), input_names=list(feed), **options)
    drop_stack_traces(model_path(case))


def run(model: nn.Module, feed: Feed) -> tuple[Arrays, Arrays]:
    with torch.no_grad():
        return [x.numpy() for x in feed.values()], [model(**feed).numpy()]


def write_optimised_bert(folder: Path, sets: list[tuple[Arrays, Arrays]]) -> None:
    """ONNX Runtime's optimiser rewrites a model with the operators of com.microsoft."""
    source, case = model_path(folder / "bert_script"), folder / "optimised_bert"
    optimised = optimize_model(str(source), "bert", HEADS, WIDTH, opt_level=0)
    if not any(node.domain == "com.microsoft" for node in optimised.nodes()):
        raise RuntimeError("ONNX Runtime's optimiser fused nothing in BERT")
    optimised.save_model_to_file(str(model_path(case)))
    write_data_sets(case, sets[:1])


def write_all(folder: Path) -> None:
    for name, (build, draw_feeds) in MODELS.items():
        print(f"Exporting {name}", flush=True)
        torch.manual_seed(0)
        model = build().eval()
        scramble(model)
        feeds = draw_feeds()
        sets = [run(model, feed) for feed in feeds]
        for exporter in ("script", "dynamo"):
            export(model, feeds[0], folder / f"{name}_{exporter}", exporter)
            write_data_sets(folder / f"{name}_{exporter}", sets)
        if name == "bert":
            write_optimised_bert(folder, sets)
