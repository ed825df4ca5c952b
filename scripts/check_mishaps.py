#!/usr/bin/env python3
"""Kills jobs at random moments and fills their disk, and checks that what is left is the earlier
result or the new one, whole."""

import argparse
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from common import CONFIGS, PHORL, PROCESSES, ROOT, print_header, print_row, scratch

PLANT, LOG = CONFIGS / "coating.yaml", ROOT / "datasets/coating.csv"
TINY = ["model.members=2", "model.hidden=4", "model.epochs=2", "policy.hidden=4"]
TINY += ["policy.steps=20", "policy.horizon=8", "policy.batch=32", "policy.algo=mopo"]
SETTINGS = [f"--set={setting}" for setting in TINY]
Files = dict[str, bytes]


@dataclass(frozen=True)
class Job:
    """It replaces `output`, which holds what `before` leaves there."""

    name: str
    output: str
    before: list[list[object]]
    command: list[object]
    interrupted: bool = False  # first by Ctrl-C, so that the mishap meets the checkpoint


FIT: list[object] = ["fit", PLANT, LOG, "-o", "run", *SETTINGS]
TRAIN: list[object] = ["train", "run"]
COLLECT: list[object] = ["collect", PROCESSES / "coating.yaml", "--force", "-o"]
JOBS = [
    Job("`run --force`", "run", [FIT, TRAIN], ["run", *FIT[1:], "--force", "--seed=1"]),
    Job("`fit --force`", "run", [FIT, TRAIN], [*FIT, "--force", "--seed=1"]),
    Job("`train`", "run", [FIT, TRAIN], [*TRAIN, "--seed=1"]),
    Job("`train`, after Ctrl-C", "run", [FIT, TRAIN], [*TRAIN, "--seed=1", "--resume"], True),
    Job("`import`", "a.h5", [[*COLLECT, "a.h5"]], ["import", PLANT, LOG, "--force", "-o", "a.h5"]),
    Job("`collect`", "a.csv", [[*COLLECT, "a.csv"]], [*COLLECT, "a.csv", "--seed=1"]),
]


def start(command: list[object], folder: Path, size_limit: int = -1) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [str(word) for word in [PHORL, *command, "--threads=1"]],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit)),
    )


def finish(command: list[object], folder: Path) -> None:
    child = start(command, folder)
    messages = child.communicate()[1]
    if child.returncode != 0:
        sys.exit(messages)


def contents(output: Path) -> Files:
    """The files that count, by the rule in docs/formats.md, and what phorl makes of them."""
    if output.is_file():
        return {"": output.read_bytes()}
    paths = [*output.iterdir(), *output.glob(".phorl-incoming/*")]
    files = {p.name: p.read_bytes() for p in paths if p.is_file() and "checkpoint" not in p.name}
    files = {name: data for name, data in files.items() if data}
    head = "".join(LOG.read_text().splitlines(keepends=True)[:9])
    use: list[object] = ["act", output] if "policy.h5" in files else ["predict", output, LOG]
    answer = subprocess.run([str(PHORL), *map(str, use)], input=head.encode(), capture_output=True)
    return files | {"answer": answer.stdout, "status": bytes(answer.returncode)}


class Trial:
    def __init__(self, job: Job, home: Path, place: Path) -> None:
        self.job, self.original, self.place = job, home / "original", place
        self.original.mkdir()
        for command in job.before:
            finish(command, self.original)
        self.old = contents(self.original / job.output)
        self.reset()
        began = time.perf_counter()
        finish(job.command, place)
        self.seconds = time.perf_counter() - began
        self.new = contents(place / job.output)

    def reset(self) -> None:
        shutil.rmtree(self.place, ignore_errors=True)
        shutil.copytree(self.original, self.place)

    def launch(self, size_limit: int = -1) -> subprocess.Popen[str]:
        child = start(self.job.command, self.place, size_limit)
        while self.job.interrupted and child.stderr and (line := child.stderr.readline()):
            if "training" in line:
                child.send_signal(signal.SIGINT)
                break
        return child

    def outcome(self) -> str:
        """Whatever happened, the same command must then finish the job."""
        left = contents(self.place / self.job.output)
        finish(self.job.command, self.place)
        if contents(self.place / self.job.output) != self.new:
            return "harmed"
        return "earlier" if left == self.old else "new" if left == self.new else "harmed"

    def is_writing(self) -> bool:
        patterns = ["*.phorl-part", "*/*.phorl-part", "*/.phorl-*"]
        return any(any(self.place.glob(pattern)) for pattern in patterns)

    def kill(self, chance: random.Random) -> str:
        """Writing takes a small part of a job, so half of the kills wait for it to begin."""
        child, waits = self.launch(), chance.random() < 0.5
        while waits and child.poll() is None and not self.is_writing():
            time.sleep(0.0002)
        time.sleep(
            chance.uniform(0, 0.04) * chance.random() if waits else chance.uniform(0, self.seconds)
        )
        child.kill()
        child.communicate()
        return self.outcome() if child.returncode == -signal.SIGKILL else "ended first"

    def starve(self, chance: random.Random, fills: bool) -> str:
        needed = sum(len(data) for data in self.new.values()) + 70_000
        room, filler = chance.randrange(needed), self.place.with_name("filler")
        if fills:
            filler.write_bytes(bytes(max(shutil.disk_usage(self.place).free - room, 0)))
        child = self.launch(-1 if fills else room)
        messages = child.communicate()[1]
        filler.unlink(missing_ok=True)
        if "cannot write" not in messages:
            return "ended first" if child.returncode in (0, -signal.SIGINT) else "harmed"
        return "earlier" if not self.is_writing() and self.outcome() == "earlier" else "harmed"


def tally(trial: Trial, mishap: Callable[[], str], count: int) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    while outcomes.total() < count:
        trial.reset()
        outcomes[mishap()] += 1
        del outcomes["ended first"]
    return outcomes


def check(job: Job, arguments: argparse.Namespace, chance: random.Random) -> int:
    with scratch() as home, scratch(arguments.disk) as disk:
        trial = Trial(job, home, disk / "job")
        kills = tally(trial, lambda: trial.kill(chance), arguments.kills)
        full = tally(trial, lambda: trial.starve(chance, bool(arguments.disk)), arguments.fills)
    harmed = kills["harmed"] + full["harmed"]
    print_row(job.name, kills["earlier"], kills["new"], full["earlier"], harmed)
    return harmed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=17, help="for each job")
    parser.add_argument("--fills", type=int, default=5, help="for each job")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--disk", type=Path, help="a file system of 4 to 64 MB to fill; else file sizes are limited"
    )
    arguments = parser.parse_args()
    if arguments.disk and shutil.disk_usage(arguments.disk).total > 64 << 20:
        parser.error("--disk is filled to the brim, so it must be a small one of its own")
    print_header("Job", "Killed: earlier result", "Killed: new one", "Full disk: earlier", "Harmed")
    chance = random.Random(arguments.seed)
    harmed = sum(check(job, arguments, chance) for job in JOBS)
    sys.exit(harmed > 0)


if __name__ == "__main__":
    main()
