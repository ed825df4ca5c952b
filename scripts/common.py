"""What the scripts share: finding the build, running and timing programs, and printing tables."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("PHORL_BUILD", "build")
PHORL = BUILD / "apps/phorl"
CONFIGS = ROOT / "configs"
PROCESSES = CONFIGS / "processes"
CORES = sorted(os.sched_getaffinity(0))
SEED = 1000  # of every evaluation


@dataclass(frozen=True)
class Outcome:
    text: str
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak; Linux never reports less than the calling script has used

    @property
    def json(self) -> Any:
        return json.loads(self.text)


def execute(
    *command: object, feed: str = "", folder: Path | None = None, status: int = 0
) -> Outcome:
    """Runs a program with `feed` as its input, and ends the script unless it exits with `status`.
    The text of one that is meant to fail includes its messages."""
    words = [str(word) for word in command]
    if words[0].startswith(str(BUILD)) and not Path(words[0]).exists():
        sys.exit(f"{words[0]} is missing: run scripts/build, or set PHORL_BUILD to a build folder")
    with tempfile.TemporaryFile("w+") as source, tempfile.TemporaryFile("w+") as output:
        source.write(feed)
        source.seek(0)
        start = time.perf_counter()
        errors = output if status else None
        with subprocess.Popen(
            words, stdin=source, stdout=output, stderr=errors, cwd=folder
        ) as child:
            _, ended, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if os.waitstatus_to_exitcode(ended) != status:
        sys.exit(f"{text}failed ({os.waitstatus_to_exitcode(ended)}): {shlex.join(words)}")
    return Outcome(text, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def phorl(*arguments: object, settings: Iterable[str] = (), feed: str = "") -> Outcome:
    overrides = [f"--set={setting}" for setting in settings]
    return execute(PHORL, *arguments, *overrides, "--quiet", feed=feed)


def collect(process: str, log: Path, rows: int, seed: int = 0) -> Path:
    phorl("collect", PROCESSES / f"{process}.yaml", "-o", log, "--rows", rows, "--seed", seed)
    return log


def evaluate(run: Path, process: str, settings: Iterable[str]) -> Any:
    """The seed is fixed, so every run meets the same episodes, the same operator and one best."""
    options = ["--process", PROCESSES / f"{process}.yaml", f"--seed={SEED}", "--json"]
    return phorl("evaluate", run, *options, settings=settings).json


def gain(report: Any, driver: str) -> float:
    """An episode's return under "policy" or "best", less the operator's."""
    return float(report[driver]["return"]["estimate"] - report["operator"]["return"]["estimate"])


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="phorl-", dir=parent) as folder:
        yield Path(folder)


def print_row(*cells: object) -> None:
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)


def print_header(*headings: str) -> None:
    print_row(*headings)
    print("|" + "---|" * len(headings))


def listed(values: Iterable[float], form: str) -> str:
    return ", ".join(format(value, form) for value in values)
