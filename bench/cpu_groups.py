"""What the comparison on the CPU measures, and the speed that weft aims at in each group."""

from dataclasses import dataclass

CONTENDERS = {"weft": "weft", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
BASELINE = "onnxruntime"
TOLERANCE = 1e-4

# The names in workloads.py, which takes seconds to import.
EIGHT = ("mlp", "towers", "minilm", "bert", "gpt2", "resnet50", "googlenet", "mobilenet_v2")
OTHERS = (
    "efficientnet_b0",
    "mobilenet_v3_large",
    "squeezenet1_1",
    "densenet121",
    "shufflenet_v2_x1_0",
    "resnext50_32x4d",
    "convnext_tiny",
    "vit_b_32",
    "distilbert",
)


@dataclass(frozen=True)
class Group:
    title: str
    workloads: tuple[str, ...]
    measurement: str = "latency"  # A method of cpu_worker.Trial.
    variant: str = ""  # The ending of each model's stem.
    threads: int = 0  # 0: each runtime's default, which is all cores.
    least_mean: float | None = None  # The least geometric mean of the speed-ups over the baseline.
    least: float | None = None  # The least speed-up of any one workload.

    @property
    def peak(self) -> str:
        """The group that measures the peak for as many threads."""
        return "peak-thread1" if self.threads == 1 else "peak"


GROUPS = {
    "peak": Group("One large product on all cores", ("square",)),
    "batch1": Group("Batch 1 on all cores", EIGHT, least_mean=1.2, least=0.85),
    "batch8": Group("Batch 8 on all cores", EIGHT, variant="-b8", least_mean=1.0),
    "peak-thread1": Group("One large product on one thread", ("square",), threads=1),
    "thread1": Group("Batch 1 on one thread", EIGHT, threads=1, least_mean=1.0),
    "others": Group("Other architectures at batch 1 on all cores", OTHERS, least_mean=1.0, least=0.7),
    "traffic": Group(
        "Sentences of many lengths through one session", ("minilm",), "traffic", "-any", least=1.0
    ),
    "startup": Group("From loading the library to the first answer", EIGHT, "start", least=1.0),
}
