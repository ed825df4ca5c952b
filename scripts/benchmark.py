#!/usr/bin/env python3
"""Times phorl beside JAX, PyTorch and pandas, and prints a Markdown table.

Every measurement has a process of its own, and the sides take turns. A peer's time leaves out
its start, its imports and its compilation. Install the peers from scripts/requirements.txt.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np

from common import (
    BUILD,
    CONFIGS,
    CORES,
    PHORL,
    ROOT,
    Outcome,
    collect,
    execute,
    listed,
    phorl,
    print_header,
    print_row,
    scratch,
)
from peer import BATCH, ROUNDS, Job

Times = dict[str, float]  # seconds, by side; of the sides named "peer: variant" the fastest is kept
COATING, COATING_LOG = CONFIGS / "coating.yaml", ROOT / "datasets/coating.csv"


@dataclass(frozen=True)
class Task:
    title: str
    ours: Callable[[], Times]
    others: Callable[[], Times] = dict
    flops: float = 0


@dataclass(frozen=True)
class Ensemble:
    members: int
    states: int
    actions: int
    hidden: tuple[int, ...]
    epochs: int  # enough for a few seconds
    learns_reward: bool = False

    @property
    def widths(self) -> list[int]:
        return [self.states + self.actions, *self.hidden, 2 * (self.states + self.learns_reward)]

    def __str__(self) -> str:
        return f"{self.members} x ({'-'.join(map(str, self.widths))})"

    def flops(self, learning: bool) -> int:
        """For one row, in matrix products alone. No side needs the gradient of the inputs."""
        sizes = [inputs * outputs for inputs, outputs in pairwise(self.widths)]
        return 2 * self.members * (3 * sum(sizes) - sizes[0] if learning else sum(sizes))


DEFAULT = Ensemble(5, states=5, actions=2, hidden=(64, 64), epochs=200)
MEDIUM = Ensemble(5, states=5, actions=2, hidden=(128, 128), epochs=100)
LARGE = Ensemble(7, states=17, actions=6, hidden=(200,) * 4, epochs=20, learns_reward=True)


class BlackBox:
    """A log of a random nonlinear plant: a CSV file for phorl, and scaled arrays for the peers."""

    def __init__(self, ensemble: Ensemble, rows: int, folder: Path) -> None:
        self.ensemble, self.examples = ensemble, folder / f"{rows}.npz"
        self.plant, self.log, self.run = folder / "box.yaml", folder / f"{rows}.csv", folder / "run"
        states = [f"x{i}" for i in range(ensemble.states)]
        actions = [f"u{i}" for i in range(ensemble.actions)]
        self.write_plant(states, actions)
        self.write_log(rows, [*states, *actions, "reward"])

    def write_plant(self, states: list[str], actions: list[str]) -> None:
        shape = self.ensemble
        plant = {
            "name": "black-box",
            "sample_time": 1,
            "states": states,
            "actions": {action: {"range": [-1, 1]} for action in actions},
            "reward": "logged" if shape.learns_reward else "-x0^2",
            "model": {"members": shape.members, "hidden": shape.hidden, "batch": BATCH},
        }
        self.plant.write_text(json.dumps(plant))

    def write_log(self, rows: int, names: list[str]) -> None:
        random, states, width = np.random.default_rng(0), self.ensemble.states, len(names) - 1
        mixing = random.normal(0, 2 / width**0.5, (width, states))
        log = random.uniform(-1, 1, (rows, width + 1))
        for now, after in pairwise(log):
            drive = np.sin(now[:width] @ mixing) + 0.1 * after[:states]
            after[:states] = 0.7 * now[:states] + 0.3 * drive
        log[:, width] = 0.01 * log[:, width] - log[:, 0] ** 2
        np.savetxt(self.log, log, "%.9g", ",", header=",".join(names), comments="")
        targets = np.c_[np.diff(log[:, :states], axis=0), log[:-1, width]]
        scaled = ((targets - targets.mean(0)) / targets.std(0)).astype("f4")
        count = self.ensemble.widths[-1] // 2
        np.savez(self.examples, inputs=log[:-1, :width].astype("f4"), targets=scaled[:, :count])

    def fit(self, epochs: int) -> Outcome:
        options = ["-o", self.run, "--force", "--json"]
        return phorl("fit", self.plant, self.log, *options, settings=[f"model.epochs={epochs}"])

    def time_peer(self, peer: str, variant: str, seconds: float) -> float:
        job = Job(variant, self.ensemble.members, self.ensemble.widths, str(self.examples), seconds)
        return run_peer(peer, feed=json.dumps(asdict(job)))

    def time_jax(self, variants: Iterable[str], seconds: float) -> Times:
        return {f"JAX: {variant}": self.time_peer("jax", variant, seconds) for variant in variants}


def run_peer(peer: str, *arguments: object, feed: str = "") -> float:
    script = ROOT / f"scripts/peer_{peer}.py"
    return float(execute(sys.executable, script, *arguments, feed=feed).text)


def time_api(call: str, run: Path, log: Path, seconds: float) -> float:
    return float(execute(BUILD / "scripts/time-api", call, run, log, seconds).text)


def run_coating(folder: Path, *options: str) -> Outcome:
    return phorl("run", COATING, COATING_LOG, "-o", folder / "run", "--force", *options)


def training(ensemble: Ensemble, folder: Path, effort: float) -> Task:
    box, epochs = BlackBox(ensemble, 10_000, folder), max(round(effort * ensemble.epochs), 2)

    def ours() -> Times:
        short, long = box.fit(max(epochs // 5, 1)), box.fit(epochs)
        updates, fewer = long.json["updates"], short.json["updates"]
        return {
            f"`phorl fit`, whole command of {updates:,} updates": long.seconds / updates,
            "`phorl fit`, marginal": (long.seconds - short.seconds) / (updates - fewer),
        }

    def others() -> Times:
        mapped = {"JAX, members mapped": box.time_peer("jax", "vmap over members", 2 * effort)}
        tuned = box.time_jax(["members in turn", "a member on each core"], 2 * effort)
        torch = {
            f"PyTorch, {variant}": box.time_peer("torch", variant, 2 * effort)
            for variant in ["batched members", "as in the book"]
        }
        return mapped | tuned | torch

    title = f"An update of {ensemble}, batch {BATCH}"
    return Task(title, ours, others, BATCH * ensemble.flops(learning=True))


def prediction(folder: Path, effort: float) -> Task:
    rows = max(round(100_000 * effort), 2000)
    box = BlackBox(MEDIUM, rows, folder)
    box.fit(1)

    def ours() -> Times:
        command = phorl("predict", box.run, box.log, "--uncertainty")
        return {
            "`phorl predict`, CSV to CSV": command.seconds / rows,
            "`phorl_run_predict`": time_api("predict", box.run, box.log, effort),
        }

    others = partial(box.time_jax, ["all rows", "blocks of rows", "blocks of rows on each core"])
    title = f"Predicting one of {rows:,} rows, {MEDIUM}"
    return Task(title, ours, partial(others, effort), MEDIUM.flops(learning=False))


def importing(folder: Path, effort: float) -> Task:
    rows, output = max(round(500_000 * effort), 2000), folder / "log.h5"
    log = collect("coating", folder / "log.csv", rows)
    return Task(
        f"{rows:,} rows ({log.stat().st_size / 1e6:.0f} MB) from CSV to HDF5",
        lambda: {"`phorl import`": phorl("import", COATING, log, "-o", output, "--force").seconds},
        lambda: {"pandas and h5py": run_peer("pandas", log, output)},
    )


def stepping(folder: Path, effort: float) -> Task:
    run_coating(folder)
    time_step = partial(time_api, "step", folder / "run", COATING_LOG, effort)
    return Task("A move on the coating line", lambda: {"`phorl_controller_step`": time_step()})


def filtering(folder: Path, effort: float) -> Task:
    """The limit is at the temperature's target, so the filter changes many of the moves."""
    run_coating(folder, "--set=limits.hot=T <= 0.6", "--set=shaping.terms.hot.weight=0")
    time_step = partial(time_api, "step", folder / "run", COATING_LOG, effort)
    return Task("The same, with a limit on a state", lambda: {"With the filter": time_step()})


def planning(folder: Path, effort: float) -> Task:
    box = BlackBox(DEFAULT, 400, folder)
    box.fit(1)
    phorl("train", box.run, "--algo=mppi", settings=["policy.steps=1"])

    def others() -> Times:
        variants = [
            f"{rounds}, {cores}" for rounds in ROUNDS for cores in ["one core", "all cores"]
        ]
        return {f"JAX: {variant}": box.time_peer("mppi", variant, effort) for variant in variants}

    return Task(
        f"An MPPI step of 256 candidates and 20 steps, {DEFAULT}",
        lambda: {"`phorl_controller_step`": time_api("step", box.run, box.log, effort)},
        others,
    )


def starting(folder: Path, effort: float) -> Task:
    run_coating(folder)
    first_row = "".join(COATING_LOG.read_text().splitlines(keepends=True)[:2])
    tries = range(max(round(20 * effort), 1))

    def ours() -> Times:
        answers = [phorl("act", folder / "run", feed=first_row) for _ in tries]
        return {
            "`phorl --help`": median(execute(PHORL, "--help").seconds for _ in tries),
            "`phorl act`, one row": median(answer.seconds for answer in answers),
        }

    return Task("Start to exit", ours)


def threading(folder: Path, _effort: float) -> Task:
    return Task(
        "`phorl run` on the coating line",
        lambda: {"two threads": run_coating(folder, "--threads=2").seconds},
        lambda: {"one thread": run_coating(folder, "--threads=1").seconds},
    )


TASKS: dict[str, Callable[[Path, float], Task]] = {
    "train-default": partial(training, DEFAULT),
    "train-medium": partial(training, MEDIUM),
    "train-large": partial(training, LARGE),
    "predict": prediction,
    "import": importing,
    "step": stepping,
    "filter": filtering,
    "mppi": planning,
    "start": starting,
    "threads": threading,
}


def fastest_variants(repeats: Iterable[Times]) -> dict[str, list[float]]:
    runs = list(repeats)
    times = {side: [run[side] for run in runs] for side in runs[0]}
    slowest_first = sorted(times, key=lambda side: -median(times[side]))
    kept = {side.partition(":")[0]: side for side in slowest_first}.values()
    return {side: times[side] for side in times if side in kept}


def spread(times: list[float]) -> str:
    middle = median(times)
    scale, unit = (1, "s") if middle >= 1 else (1e3, "ms") if middle >= 1e-3 else (1e6, "µs")
    return f"{middle * scale:.3g} {unit} ({min(times) * scale:.3g} to {max(times) * scale:.3g})"


def report(task: Task, repeats: int, peak: float) -> None:
    rounds = [(task.ours(), task.others()) for _ in range(repeats)]
    ours, others = map(fastest_variants, zip(*rounds, strict=True))
    for row, (side, times) in enumerate((ours | others).items()):
        ratios = [median(times) / median(own) for own in ours.values() if side in others]
        rate = task.flops / median(times) / 1e9
        speed = f"{rate:.1f} ({rate / peak:.0%})" if rate else ""
        print_row("" if row else task.title, side, spread(times), listed(ratios, ".2f"), speed)


def describe_machine() -> float:
    """Prints what the figures depend on, and returns the peak GFLOP/s of all cores."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.partition(": ")[2] for line in lines if "model name" in line), "Processor")
    core = execute(BUILD / "scripts/peak").json
    peak = float(core["gflops"] * len(CORES))
    print(f"{name}, {len(CORES)} cores, {core['kernels']} kernels.", end=" ")
    print(f"Measured peak: {core['gflops']:.0f} GFLOP/s on one core, so {peak:.0f} in all.")
    print(", ".join(f"{peer} {version(peer)}" for peer in ["jax", "torch", "pandas"]), end=".\n\n")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TASKS, default=TASKS, help="rows to measure")
    parser.add_argument("--repeats", type=int, default=3, help="turns for each side (3)")
    parser.add_argument("--effort", type=float, default=1, help="scales each measurement (1)")
    options = parser.parse_args()
    peak = describe_machine()
    print_header("Task", "Side", "Median (range)", "Over each phorl row", "GFLOP/s (of peak)")
    for name in options.only:
        with scratch() as folder:
            report(TASKS[name](folder, options.effort), options.repeats, peak)


if __name__ == "__main__":
    main()
