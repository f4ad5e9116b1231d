"""One contender with one model, in a process of its own that is stopped while it is not its turn."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from command import relative_error
from cpu_models import Model
from cpu_runtimes import open_runtime

Result = dict[str, Any]

CALLS_BEFORE_MEMORY = 3  # ONNX Runtime lays out its memory anew in the second call.


def peak_megabytes() -> float:
    """The peak resident set. getrusage() would include that of the process that started this one."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024 / 1e6


class Trial:
    """Each public method is a measurement. `start` and `traffic` must be the first in their process."""

    def __init__(self, contender: str, library: str, folder: str, stem: str, threads: str) -> None:
        self.model = Model(Path(folder), stem)
        self.inputs = self.model.inputs()
        self.began = time.perf_counter()
        self.version, self.run = open_runtime(contender, Path(library), self.model.file("onnx"), int(threads))

    def start(self) -> Result:
        answer = self.run(self.inputs)
        milliseconds = (time.perf_counter() - self.began) * 1e3
        for _ in range(CALLS_BEFORE_MEMORY - 1):
            self.run(self.inputs)
        figures = {"ms": milliseconds, "peak_mb": peak_megabytes()}
        return figures | {"relative_error": relative_error(answer, self.model.expected())}

    def latency(self, seconds: float) -> Result:
        """The median of as many calls as fill the time, and of one at least."""
        run, inputs, clock = self.run, self.inputs, time.perf_counter
        samples = []
        deadline = clock() + seconds
        while True:
            before = clock()
            answer = run(inputs)
            after = clock()
            samples.append(after - before)
            if after >= deadline:
                error = relative_error(answer, self.model.expected())
                return {"ms": statistics.median(samples) * 1e3, "relative_error": error}

    def traffic(self) -> Result:
        sentences = self.model.sentences()
        before = time.perf_counter()
        answers = [self.run(sentence) for sentence in sentences]
        figures = {"ms": (time.perf_counter() - before) * 1e3, "peak_mb": peak_megabytes()}
        errors = list(map(relative_error, answers, self.model.expected_of_sentences()))
        return figures | {"relative_error": float(np.max(errors))}


def serve() -> None:
    """Answers each line of JSON with another, until the caller hangs up or something fails."""
    try:
        trial = Trial(*sys.argv[1:])
        for line in sys.stdin:
            measurement, *arguments = json.loads(line)
            figures = getattr(trial, measurement)(*arguments)
            print(json.dumps({"version": trial.version, **figures}), flush=True)
    except Exception as error:  # One model that a runtime refuses must not cost the whole run.
        print(json.dumps({"failure": f"{type(error).__name__}: {error}"}), flush=True)


class Worker:
    """The caller's end. The process is stopped between turns, so its threads cannot spin in another's."""

    def __init__(self, contender: str, library: Path, model: Model, threads: int) -> None:
        arguments = [contender, str(library), str(model.folder), model.stem, str(threads)]
        self._process = subprocess.Popen(
            [sys.executable, __file__, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},  # NumPy's own threads would spin too.
            bufsize=0,
        )

    def measure(self, *request: str | float) -> Result:
        """The figures that a method of Trial gives, or else a "failure"."""
        process = self._process
        assert process.stdin and process.stdout
        process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(f"{json.dumps(request)}\n".encode())
        if not (line := process.stdout.readline()):
            return {"failure": f"the process ended with status {process.wait()}"}
        process.send_signal(signal.SIGSTOP)
        return dict(json.loads(line))

    def close(self) -> None:
        with self._process:
            self._process.kill()


if __name__ == "__main__":
    serve()
