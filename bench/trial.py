"""One workload's part of the comparison, in a process of its own that the caller steps through stages."""

import contextlib
import logging
import multiprocessing
import os
import signal
import time
import warnings
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import torch

import llama
import peers
import workloads
from command import Weft, relative_error
from report import QUANTIZED_TOLERANCE, TOLERANCE

Result = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    program: Path
    folder: Path
    device: str
    kernels: str
    batch: int
    tokens: int
    iterations: int
    warmup: int
    threads: int


class Trial:
    """Each public method is a stage, and adds what it finds to `result`."""

    tolerance = TOLERANCE

    def __init__(self, name: str, settings: Settings) -> None:
        self.settings = settings
        self.result: Result = {"peers": {}, "tolerance": self.tolerance}
        self.workload = self._build(name)
        self.reference = self.workload.run().numpy()
        self.exported = self.workload.with_half_boundary()
        self.inputs = {key: tensor.numpy() for key, tensor in self.exported.inputs.items()}
        self.model = settings.folder / name / f"{name}.onnx"
        options = ("--device", settings.device, "--precision", "fp16", "--kernels", settings.kernels)
        self.weft = Weft(settings.program, self.model.parent, options)
        self.peer = peers.on_device(self._for_peers(), settings.device)
        self.compiled: dict[str, peers.Launch] = {}

    def export(self) -> None:
        self.model.parent.mkdir(parents=True, exist_ok=True)
        self.exported.export(self.model)

    def time_weft(self) -> None:
        self.result["weft"] = self._bench()

    def time_one_lane(self) -> None:
        self.result["one_lane"] = self._bench("--lanes", "1")

    def time_library(self) -> None:
        self.result["library"] = self._bench("--kernels", "library")

    def check_weft(self) -> None:
        self.result["relative_error"] = relative_error(self.weft.run(self.model, self.inputs), self.reference)

    def time_eager(self) -> None:
        self._time_peer("eager", self.peer.run)
        if self.settings.device == "cuda":
            self._time_peer("eager-graph", peers.captured(self.peer.run))

    def compile(self, mode: str) -> None:
        self.compiled[mode] = peers.compiled(self.peer, mode)

    def time_compiled(self, mode: str) -> None:
        if launch := self.compiled.get(mode):
            on_gpu = self.settings.device == "cuda"
            self._time_peer(f"compile-{mode}", peers.captured(launch) if on_gpu else launch)

    def _build(self, name: str) -> workloads.Workload:
        return workloads.build(name, self.settings.batch, self.settings.tokens)

    def _for_peers(self) -> workloads.Workload:
        return self.workload

    def _bench(self, *options: str) -> Result:
        counts = (self.settings.iterations, self.settings.warmup)
        return self.weft.bench(self.model, self.inputs, *counts, *options)

    def _time_peer(self, variant: str, launch: peers.Launch) -> None:
        settings = self.settings
        times = peers.measure(launch, settings.device, settings.iterations, settings.warmup)
        error = relative_error(launch().cpu().numpy(), self.reference)
        self.result["peers"][variant] = {**times, "relative_error": error}


class QuantizedTrial(Trial):
    """weft's weights are int8. The peers and the reference keep theirs."""

    tolerance = QUANTIZED_TOLERANCE

    def export(self) -> None:
        super().export()
        floats, self.model = self.model, self.model.with_suffix(".weft")
        Weft(self.settings.program, floats.parent).convert(floats, {}, self.model, "--quantize", "int8")

    def _build(self, name: str) -> workloads.Workload:
        return super()._build(name.removesuffix("_int8"))


class DecoderTrial(Trial):
    """Times the workload's last token alone, with the others in a cache."""

    TIED = ("--kv-cache", str(llama.CAPACITY))

    def __init__(self, name: str, settings: Settings) -> None:
        super().__init__(name, settings)
        self.weft = replace(self.weft, options=self.weft.options + self.TIED)
        self.first_token = self.workload.inputs["input_ids"][:, :1]

    def export(self) -> None:
        self.model.parent.mkdir(parents=True, exist_ok=True)
        llama.export(self._llama, self.model)

    def check_weft(self) -> None:
        """A run starts with an empty cache. One token checks the timed plan, and the text the cache."""
        super().check_weft()
        got = self.weft.run(self.model, {"input_ids": self.first_token.numpy()})
        error = relative_error(got, self.workload.network(self.first_token).numpy())
        self.result["relative_error"] = float(np.maximum(error, self.result["relative_error"]))

    @property
    def _llama(self) -> Any:
        return self.workload.network.model

    def _for_peers(self) -> workloads.Workload:
        ids = self.workload.inputs["input_ids"]
        step = llama.Step(self._llama, ids[:, :-1]).eval()
        return workloads.Workload(step, {"token": ids[:, -1:], "position": torch.tensor([llama.PAST])})

    def _bench(self, *options: str) -> Result:
        """The time between events is left out: the command takes it from an empty cache."""
        iterations = self.settings.iterations
        warmup = llama.centred_warmup(iterations, self.settings.warmup)
        inputs = {"input_ids": self.first_token.numpy()}
        return self.weft.bench(self.model, inputs, iterations, warmup, *options) | {"gpu_us": None}


# These are reported beside the headline's workloads, and have no part in its mean, chart or targets.
EXTRAS: dict[str, type[Trial]] = {"llama": DecoderTrial, "minilm_int8": QuantizedTrial}


def serve(name: str, settings: Settings, connection: Connection) -> None:
    """Answers each stage with the result so far and its failure, if any, until the caller hangs up."""
    os.setpgid(0, 0)  # So that stopping it stops the commands and compilers that it started.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(settings.threads)
    torch.set_num_threads(settings.threads)
    with torch.no_grad(), contextlib.suppress(EOFError):
        trial = EXTRAS.get(name, Trial)(name, settings)
        while True:
            stage, *arguments = connection.recv()
            failure = None
            try:
                getattr(trial, stage)(*arguments)
            except Exception as error:  # One broken stage must not cost a whole run on a GPU.
                failure = f"{type(error).__name__}: {error}"
            connection.send((trial.result, failure))


class Worker:
    """The caller's end of a trial. It keeps the last result, even if the process dies or is stopped."""

    def __init__(self, name: str, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self.name = name
        self.result: Result = {"peers": {}}
        self.failures: list[str] = []
        self.unfinished: list[str] = []
        self._stage = ""
        self._connection, remote = context.Pipe()
        self._process = context.Process(target=serve, args=(name, settings, remote))
        self._process.start()
        remote.close()

    def begin(self, *stage: str) -> None:
        self._stage = " ".join(stage)
        if not self._connection.closed:
            try:
                self._connection.send(stage)
            except OSError:
                self._note_death()

    def finish(self, deadline: float | None = None) -> None:
        """Waits for the stage. Past the deadline (time.monotonic) the trial ends with what it has."""
        if self._connection.closed:
            return
        if deadline is not None and not self._connection.poll(max(0, deadline - time.monotonic())):
            self.unfinished.append(self._stage)
            self.stop(patience=0)
            return
        try:
            self.result, failure = self._connection.recv()
        except (EOFError, OSError):
            self._note_death()
            return
        if failure:
            self.failures.append(f"{self._stage}: {failure}")

    def stop(self, patience: float = 5) -> None:
        self._connection.close()
        self._process.join(patience)
        if self._process.is_alive() and self._process.pid:
            with contextlib.suppress(ProcessLookupError):  # It may not have made its group yet.
                os.killpg(self._process.pid, signal.SIGTERM)
            self._process.terminate()
        self._process.join()

    def _note_death(self) -> None:
        self.stop()
        self.failures.append(f"{self._stage}: the process ended with status {self._process.exitcode}")
