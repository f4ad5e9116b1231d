"""Runs weft doctor, the GPU tests, the PyTorch extension and the Python package, then compute-sanitizer."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent.parent
TESTS = str(BUNDLE / "bin/weft_tests")

# At worst 220 s of tests, and 55 s for each of two tools.
TEST_SECONDS = 220
SANITIZER_SECONDS = 55
WORKERS = 16
SAMPLE = WORKERS
BATCHES = 4 * WORKERS

SANITIZERS = ["memcheck", "racecheck"]
PARTS = ["doctor", "tests", "torch", "python", *SANITIZERS]

STOPPED = 124  # The status of timeout(1).
# A run that is stopped has no status to tell what it had found.
SANITIZER_FINDING = re.compile(r"^=========.*(Invalid|Race reported)", re.MULTILINE)
ROUTINE = re.compile(r"\[( RUN  |  +OK |  SKIPPED |-+\])|$")
# The reason is the one that tests/capture/gpu/host_process_test.c gives.
NEEDS_SECOND_GPU = re.compile(r"^one GPU\n+\[  SKIPPED \] (\S+) \(", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str]
    seconds: int


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: int
    text: str

    @property
    def verdict(self) -> str:
        if SANITIZER_FINDING.search(self.text) or self.status not in (0, STOPPED):
            return "failed"
        return "out of time" if self.status == STOPPED else "passed"


def run(job: Job, logs: Path) -> Outcome:
    log = logs / f"{job.name.replace('/', '_')}.log"
    with log.open("w") as file:
        command = ["timeout", "--kill-after=3", str(job.seconds), *job.command]
        status = subprocess.run(command, cwd=BUNDLE, stdout=file, stderr=file, check=False).returncode
    return Outcome(job, status, log.read_text(errors="replace"))


def show_failures(outcomes: list[Outcome]) -> list[Outcome]:
    for outcome in [outcome for outcome in outcomes if outcome.verdict != "passed"][:3]:
        lines = [line for line in outcome.text.splitlines() if not ROUTINE.match(line)]
        print(f"--- {outcome.job.name} {outcome.verdict}", *lines[-20:], sep="\n", flush=True)
    return outcomes


def run_all(jobs: list[Job], logs: Path) -> list[Outcome]:
    with ThreadPoolExecutor(WORKERS) as pool:
        return show_failures(list(pool.map(lambda job: run(job, logs), jobs)))


def list_tests(pattern: str) -> list[str]:
    command = [TESTS, "--gtest_list_tests", f"--gtest_filter={pattern}"]
    listing = subprocess.run(command, cwd=BUNDLE, stdout=subprocess.PIPE, text=True, check=False).stdout
    suites = re.findall(r"^(\S+\.)\n((?:  .*\n)+)", listing, re.MULTILINE)
    return [suite + name for suite, names in suites for name in names.split()]


def judge_tests(names: list[str], outcomes: list[Outcome]) -> tuple[bool, str]:
    """A crash, a stop and a skip all count against the run, unless the skip is for want of a second GPU."""
    text = "".join(outcome.text for outcome in outcomes)
    passed = set(re.findall(r"\[       OK \] (\S+)", text))
    excused = set(NEEDS_SECOND_GPU.findall(text))
    others = [name for name in names if name not in passed and name not in excused]
    summary = f"{len(passed)} of {len(names)} passed"
    if excused:
        summary += f", {len(excused)} skipped for want of a second GPU"
    summary += "".join(f"\n  {name}" for name in others[:10])
    return not others and all(outcome.status == 0 for outcome in outcomes), summary


def left_after(names: list[str], outcome: Outcome) -> list[str]:
    """The tests that follow the one at which a process failed, crashed or was stopped."""
    ended = re.findall(r"^\[  FAILED  \] (\S+) \(", outcome.text, re.MULTILINE)
    last = ended[:1] or re.findall(r"^\[ RUN      \] (\S+)", outcome.text, re.MULTILINE)[-1:]
    return names[names.index(last[0]) + 1 :] if last else []


def run_batch(names: list[str], logs: Path, deadline: float) -> list[Outcome]:
    """A fault ends a process's use of the GPU, so the tests after a failure get a new process."""
    outcomes = []
    while names and (seconds := int(deadline - time.monotonic())) > 0:
        command = [TESTS, "--gtest_fail_fast", f"--gtest_filter={':'.join(names)}"]
        outcomes.append(run(Job(f"tests.{names[0]}", command, seconds), logs))
        names = left_after(names, outcomes[-1])
    return outcomes


def check_tests(names: list[str], logs: Path) -> tuple[bool, str]:
    deadline = time.monotonic() + TEST_SECONDS
    with ThreadPoolExecutor(WORKERS) as pool:
        batches = pool.map(lambda i: run_batch(names[i::BATCHES], logs, deadline), range(BATCHES))
        return judge_tests(names, show_failures([outcome for batch in batches for outcome in batch]))


def check_sanitizer(tool: str, names: list[str], logs: Path) -> tuple[bool, str]:
    """A test that is too slow under the tool proves nothing either way, but one must finish."""
    if not shutil.which("compute-sanitizer"):
        return False, "compute-sanitizer is not on the PATH"
    # Tests provoke API errors on purpose, and the libraries do so to probe the device.
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
    if tool == "racecheck":  # It reports races within cuDNN's own attention kernels.
        sanitizer += ["--kernel-name-exclude", "kns=cudnn_generated"]
    sample = dict.fromkeys(names[i * len(names) // SAMPLE] for i in range(SAMPLE))
    jobs = [
        Job(f"{tool}.{name}", [*sanitizer, TESTS, f"--gtest_filter={name}"], SANITIZER_SECONDS)
        for name in sample
    ]
    counts = Counter(outcome.verdict for outcome in run_all(jobs, logs))
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    return counts["passed"] > 0 and counts["failed"] == 0, summary


def check_torch(logs: Path) -> tuple[bool, str]:
    """Builds the PyTorch extension, and runs a model with it inside torch.cuda.graph."""
    library = next((BUNDLE / "bin").glob("libweft.so*"))
    command = [
        sys.executable,
        "examples/torch_extension/weft_torch.py",
        "--device=cuda",
        f"--library={library}",
    ]
    (outcome,) = run_all([Job("torch", command, TEST_SECONDS)], logs)
    return outcome.verdict == "passed", outcome.verdict


def check_python(logs: Path) -> tuple[bool, str]:
    """The Python package's tests, which take the GPU where there is one."""
    environment = ["env", f"PYTHONPATH={BUNDLE / 'python'}", "WEFT_CACHE_DIR=off"]
    command = [
        *environment,
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-c",
        os.devnull,
        "-p",
        "no:cacheprovider",
        "python",
    ]
    (outcome,) = run_all([Job("python", command, TEST_SECONDS)], logs)
    return outcome.verdict == "passed", outcome.text.strip().rsplit("\n", 1)[-1]


def check_doctor(logs: Path) -> tuple[bool, str]:
    """It shares the GPU with the tests, so it gets more than its usual minute."""
    report = logs.resolve() / "doctor.json"
    command = [
        str(BUNDLE / "bin/weft"),
        "doctor",
        "--device=cuda",
        f"--time-limit={TEST_SECONDS - 10}",
        f"--output={report}",
    ]
    (outcome,) = run_all([Job("doctor", command, TEST_SECONDS)], logs)
    failure = re.search(r"^weft: (.*)", outcome.text, re.MULTILINE)
    return outcome.verdict == "passed", failure[1] if failure else outcome.verdict


def check(pattern: str, parts: list[str], logs: Path) -> bool:
    if not (names := list_tests(pattern)):
        sys.exit(f"Found no test that matches {pattern}")
    logs.mkdir(parents=True, exist_ok=True)
    together: dict[str, Callable[[Path], tuple[bool, str]]] = {
        "doctor": check_doctor,
        "tests": partial(check_tests, names),
        "torch": check_torch,
        "python": check_python,
    }
    with ThreadPoolExecutor(len(together)) as pool:
        running = {part: pool.submit(job, logs) for part, job in together.items() if part in parts}
    results = {part: future.result() for part, future in running.items()}
    # ONNX's node tests are so many that they would fill the sample, and a sanitizer holds CUPTI itself.
    own = [name for name in names if not name.startswith(("gpu_onnx_suite.", "gpu_profile."))]
    for tool in (tool for tool in SANITIZERS if tool in parts):
        results[tool] = check_sanitizer(tool, own or names, logs)
    print(f"\nSummary (full logs are in {logs})")
    for part, (passed, summary) in results.items():
        print(f"{'ok' if passed else 'FAILED':6} {part}: {summary}")
    return all(passed for passed, _ in results.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("--filter", default="gpu*", help="a GoogleTest filter (default: %(default)s)")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to run (default: all)")
    parser.add_argument("--logs", type=Path, default="check-logs", help="a folder (default: %(default)s)")
    arguments = parser.parse_args()
    os.environ["WEFT_REQUIRE_GPU"] = "1"
    with tempfile.TemporaryDirectory() as data:
        subprocess.run(["tar", "-xzf", BUNDLE / "onnx.tar.gz", "-C", data], check=True)
        os.environ["WEFT_ONNX_DATA"] = data
        sys.exit(not check(arguments.filter, arguments.parts, arguments.logs))


if __name__ == "__main__":
    main()
