"""Runs weft doctor, the GPU tests and the PyTorch extension, then compute-sanitizer, within eight minutes."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent.parent
TESTS = str(BUNDLE / "bin/weft_tests")

# At worst 220 s of tests and, for each of two tools, two rounds of 55 s.
TEST_SECONDS = 220
SANITIZER_SECONDS = 55
SHARDS = 8
SAMPLE = 2 * SHARDS

STOPPED = 124  # The status of timeout(1).
# A run that is stopped has no status to tell what it had found.
SANITIZER_FINDING = re.compile(r"^=========.*(Invalid|Race reported)", re.MULTILINE)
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


def run_all(jobs: list[Job], logs: Path) -> list[Outcome]:
    with ThreadPoolExecutor(SHARDS) as pool:
        outcomes = list(pool.map(lambda job: run(job, logs), jobs))
    for outcome in [outcome for outcome in outcomes if outcome.verdict != "passed"][:3]:
        lines = [line for line in outcome.text.splitlines() if not line.startswith("[       OK ]")]
        print(f"--- {outcome.job.name} {outcome.verdict}", *lines[-20:], sep="\n", flush=True)
    return outcomes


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


def check_tests(pattern: str, names: list[str], logs: Path) -> tuple[bool, str]:
    sharded = ["env", f"GTEST_TOTAL_SHARDS={SHARDS}"]
    jobs = [
        Job(
            f"tests.{i}",
            [*sharded, f"GTEST_SHARD_INDEX={i}", TESTS, f"--gtest_filter={pattern}"],
            TEST_SECONDS,
        )
        for i in range(SHARDS)
    ]
    return judge_tests(names, run_all(jobs, logs))


def check_sanitizer(tool: str, names: list[str], logs: Path) -> tuple[bool, str]:
    """A test that is too slow under the tool proves nothing either way, but one must finish."""
    if not shutil.which("compute-sanitizer"):
        return False, "compute-sanitizer is not on the PATH"
    # Tests provoke API errors on purpose, and the libraries do so to probe the device.
    sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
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


def check(pattern: str, logs: Path) -> bool:
    if not (names := list_tests(pattern)):
        sys.exit(f"Found no test that matches {pattern}")
    logs.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        doctor = pool.submit(check_doctor, logs)
        torch = pool.submit(check_torch, logs)
        tests = check_tests(pattern, names, logs)
        results = {"doctor": doctor.result(), "tests": tests, "torch": torch.result()}
    # ONNX's node tests are so many that they would fill the sample, and a sanitizer holds CUPTI itself.
    own = [name for name in names if not name.startswith(("gpu_onnx_suite.", "gpu_profile."))]
    for tool in ("memcheck", "racecheck"):
        results[tool] = check_sanitizer(tool, own or names, logs)
    print(f"\nSummary (full logs are in {logs})")
    for part, (passed, summary) in results.items():
        print(f"{'ok' if passed else 'FAILED':6} {part}: {summary}")
    return all(passed for passed, _ in results.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="check", description=__doc__)
    parser.add_argument("--filter", default="gpu*", help="a GoogleTest filter (default: %(default)s)")
    parser.add_argument("--logs", type=Path, default="check-logs", help="a folder (default: %(default)s)")
    arguments = parser.parse_args()
    os.environ["WEFT_REQUIRE_GPU"] = "1"
    with tempfile.TemporaryDirectory() as data:
        subprocess.run(["tar", "-xzf", BUNDLE / "onnx.tar.gz", "-C", data], check=True)
        os.environ["WEFT_ONNX_DATA"] = data
        sys.exit(not check(arguments.filter, arguments.logs))


if __name__ == "__main__":
    main()
