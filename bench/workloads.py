"""The benchmark's workloads: public architectures with seeded random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import torch
import torchvision
import transformers
from torch import Tensor, nn
from transformers.models.llama.modeling_llama import LlamaRMSNorm

import llama
from targets import BATCH, SQUARE, TOKENS

IMAGE = (3, 224, 224)


@dataclass
class Workload:
    """A network and one request for it, by input name."""

    network: nn.Module
    inputs: dict[str, Tensor]

    @property
    def is_convolutional(self) -> bool:
        return any(isinstance(layer, nn.Conv2d) for layer in self.network.modules())

    def run(self) -> Tensor:
        output: Tensor = self.network(*self.inputs.values())
        return output

    def with_half_boundary(self) -> "Workload":
        """The same float32 network, taking and giving float16 as a float16 network would."""
        inputs = {name: x.half() if x.is_floating_point() else x for name, x in self.inputs.items()}
        return Workload(HalfBoundary(self.network).eval(), inputs)

    def export(self, path: Path, any_length: bool = False, always_optimize: bool = False) -> None:
        """With `any_length`, the second axis of every input is left open."""
        shapes = torch.export.ShapesCollection()
        length = torch.export.Dim("length", max=512)
        for x in self.inputs.values():
            shapes[x] = {1: length}
        torch.onnx.export(
            self.network,
            tuple(self.inputs.values()),
            path,
            input_names=list(self.inputs),
            dynamic_shapes=shapes.dynamic_shapes(self.network, tuple(self.inputs.values()))
            if any_length
            else None,
            dynamo=True,
            # The exporter's own BatchNorm folding has given wrong models.
            optimize=always_optimize or not self.is_convolutional,
            external_data=False,
            verbose=False,
        )


class HalfBoundary(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Tensor:
        output: Tensor = self.network(*(x.float() if x.is_floating_point() else x for x in inputs))
        return output.half()


class Towers(nn.Module):
    """Eight independent MLP towers joined by one head, as in a ranking model."""

    def __init__(self) -> None:
        super().__init__()
        self.towers = nn.ModuleList(perceptron(256, width, width, 64) for width in range(128, 577, 64))
        self.head = nn.Linear(512, 16)

    def forward(self, x: Tensor) -> Tensor:
        joined = torch.cat([tower(x) for tower in self.towers], dim=-1)
        return torch.softmax(self.head(joined.relu()), dim=-1)


class HiddenStates(nn.Module):
    """An encoder whose mask is made additive by plain arithmetic, so that PyTorch can capture it."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        bias = (1 - mask[:, None, None, :].to(self.model.dtype)) * -1e4
        states: Tensor = self.model(input_ids=ids, attention_mask=bias).last_hidden_state
        return states


class NextToken(nn.Module):
    """A decoder's logits at the last position."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor) -> Tensor:
        logits: Tensor = self.model(input_ids=ids, use_cache=False).logits
        return logits[:, -1]


def perceptron(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def mlp() -> Workload:
    return Workload(perceptron(784, 512, 512, 10).append(nn.Softmax(-1)), {"x": torch.randn(1, 784)})


def towers() -> Workload:
    return Workload(Towers(), {"x": torch.randn(1, 256)})


def encoder(width: int, layers: int) -> Workload:
    ids = torch.randint(0, 30000, (1, TOKENS))
    config = transformers.BertConfig(hidden_size=width, num_hidden_layers=layers, intermediate_size=4 * width)
    network = HiddenStates(transformers.BertModel(config, add_pooling_layer=False))
    return Workload(network, {"ids": ids, "mask": torch.ones_like(ids)})


def distilbert() -> Workload:
    ids = torch.randint(0, 30000, (1, TOKENS))
    network = HiddenStates(transformers.DistilBertModel(transformers.DistilBertConfig()))
    return Workload(network, {"ids": ids, "mask": torch.ones_like(ids)})


def gpt2() -> Workload:
    ids = torch.randint(0, 30000, (1, TOKENS))
    return Workload(NextToken(transformers.GPT2LMHeadModel(transformers.GPT2Config())), {"ids": ids})


def decoder(config: transformers.LlamaConfig) -> Workload:
    ids = torch.randint(0, config.vocab_size, (1, llama.PAST + 1))
    return Workload(NextToken(transformers.LlamaForCausalLM(config)), {"input_ids": ids})


def classifier(name: str, **options: bool) -> Workload:
    return Workload(torchvision.models.get_model(name, **options), {"x": torch.randn(1, *IMAGE)})


def convnext() -> Workload:
    """Its blocks start scaled by 1e-6, which would hide an error in them."""
    return Workload(torchvision.models.convnext_tiny(layer_scale=0.5), {"x": torch.randn(1, *IMAGE)})


def vision_transformer() -> Workload:
    """Its head starts at zero, which would hide an error anywhere."""
    network = torchvision.models.vit_b_32()
    network.heads.head.reset_parameters()
    return Workload(network, {"x": torch.randn(1, *IMAGE)})


def square() -> Workload:
    """One large product, which runs as near to a processor's peak as anything does."""
    return Workload(nn.Linear(SQUARE, SQUARE, bias=False), {"x": torch.randn(SQUARE, SQUARE)})


ARCHITECTURES: dict[str, Callable[[], Workload]] = {
    "mlp": mlp,
    "towers": towers,
    "minilm": partial(encoder, width=384, layers=6),
    "bert": partial(encoder, width=768, layers=12),
    "gpt2": gpt2,
    "resnet50": partial(classifier, "resnet50"),
    "googlenet": partial(classifier, "googlenet", aux_logits=False, init_weights=False),
    "mobilenet_v2": partial(classifier, "mobilenet_v2"),
}

# Only the comparison on the CPU runs these.
OTHER_ARCHITECTURES: dict[str, Callable[[], Workload]] = {
    "efficientnet_b0": partial(classifier, "efficientnet_b0"),
    "mobilenet_v3_large": partial(classifier, "mobilenet_v3_large"),
    "squeezenet1_1": partial(classifier, "squeezenet1_1"),
    "densenet121": partial(classifier, "densenet121"),
    "shufflenet_v2_x1_0": partial(classifier, "shufflenet_v2_x1_0"),
    "resnext50_32x4d": partial(classifier, "resnext50_32x4d"),
    "convnext_tiny": convnext,
    "vit_b_32": vision_transformer,
    "distilbert": distilbert,
    "square": square,
}

DECODERS: dict[str, Callable[[], Workload]] = {"llama": lambda: decoder(llama.of_smollm2_size())}

OF_TOKENS = ("minilm", "bert", "gpt2")


def resized(inputs: dict[str, Tensor], batch: int, tokens: int) -> dict[str, Tensor]:
    """Inputs like these, but of another size, with every row different."""

    def like(name: str, x: Tensor) -> Tensor:
        if x.is_floating_point():
            return torch.randn(batch, *x.shape[1:])
        return x.new_ones(batch, tokens) if name == "mask" else torch.randint(0, 30000, (batch, tokens))

    return {name: like(name, x) for name, x in inputs.items()}


@torch.no_grad()
def build(name: str, batch: int = BATCH, tokens: int = TOKENS) -> Workload:
    """Makes a workload in float32 on the CPU.

    PyTorch's initial values (zero biases, unit scales, a signal that fades with depth) would let a
    wrong runtime pass the accuracy check, so they are replaced.
    """
    torch.manual_seed(0)
    workload = (ARCHITECTURES | OTHER_ARCHITECTURES | DECODERS)[name]()
    for layer in workload.network.modules():
        if isinstance(layer, nn.Linear) and name in ("mlp", "towers"):
            nn.init.kaiming_normal_(layer.weight)
        if isinstance(bias := getattr(layer, "bias", None), Tensor):
            bias.normal_(1 if isinstance(layer, nn.BatchNorm2d) else 0, 0.1)
        if isinstance(layer, nn.LayerNorm | nn.BatchNorm2d | LlamaRMSNorm):
            layer.weight.uniform_(0.8, 1.2)
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            layer.reset_running_stats()
    if workload.is_convolutional:
        workload.network.train()(torch.randn(8, *IMAGE))  # Gives BatchNorm true statistics.
    workload.network.eval()
    if (batch, tokens) != (BATCH, TOKENS):
        workload.inputs = resized(workload.inputs, batch, tokens)
    return workload
