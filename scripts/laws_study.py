#!/usr/bin/env python3
"""Measures what laws are worth, and prints Markdown tables. Figures are medians over the seeds."""

import argparse
import io
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import yaml

from common import CONFIGS, PROCESSES, Outcome, phorl, print_header, print_row, scratch

NETWORK = (CONFIGS / "studies/network.yaml", CONFIGS / "studies/network-process.yaml")
PLANTS = {
    "network": NETWORK,
    "cstr": (CONFIGS / "cstr.yaml", PROCESSES / "cstr.yaml"),
    "coating": (CONFIGS / "coating.yaml", PROCESSES / "coating.yaml"),
}
NO_LAWS, BLACK_BOX = ["laws={}"], ["laws={}", "equations={}"]
PENALTIES = [0.01, 0.1, 1, 10, 100, 1000, 10000]

# Operators that take each plant far from where a narrow log has been.
WANDERING = {
    "network": ["parameters.excitation=8", *(f"process.signals.ripple{i}=1" for i in (1, 2, 3))],
    "cstr": ["process.operator.Tc={move: 297.5, dither: 2, hold: 6}"],
    "coating": [
        f"process.operator.{action}={{move: 0, dither: 0.6, hold: 20}}"
        for action in ["heat", "flow"]
    ],
}
NARROW = {
    "network": [],
    "cstr": [
        "parameters.excitation=0.3",
        "process.signals.Ca_sp=0.86",
        "process.start={Ca: 0.86, T: 326.4}",
    ],
    "coating": ["parameters.excitation=0.3"],
}


class Study:
    """One plant, a log to fit and a log to test on."""

    def __init__(self, name: str, folder: Path, seed: int) -> None:
        (self.plant, self.process), self.folder, self.seed = PLANTS[name], folder, seed
        self.run = folder / "run"

    def collect(self, name: str, rows: int, seed: int, settings: Iterable[str] = ()) -> None:
        options = ["-o", self.folder / name, "--rows", rows, "--seed", seed, "--force"]
        phorl("collect", self.process, *options, settings=settings)

    def logs(self, rows: int, fitted: Iterable[str] = (), tested: Iterable[str] = ()) -> "Study":
        self.collect("log.csv", rows, self.seed, fitted)
        self.collect("test.csv", 2000, 1000, tested)
        return self

    def fit(self, settings: Iterable[str] = (), tested: bool = True) -> Outcome:
        test = ["--test", self.folder / "test.csv"] if tested else []
        options = ["-o", self.run, "--force", "--json", "--threads=1", "--seed", self.seed]
        return phorl("fit", self.plant, self.folder / "log.csv", *test, *options, settings=settings)


def error(fit: Any, span: str = "one_step", predictor: str = "model") -> float:
    """The test RMSE as a share of that of "no change", averaged over the states."""
    errors = [state[span] for state in fit["test"].values()]
    return float(np.mean([entry[predictor] / entry["no_change"] for entry in errors]))


def step_network(study: Study, points: np.ndarray) -> np.ndarray:
    """The model's next levels, from episodes of two rows."""
    rows = np.c_[np.arange(len(points)), points].repeat(2, axis=0)
    path = study.folder / "points.csv"
    np.savetxt(path, rows, "%.17g", ",", header="episode,h1,h2,h3,pump,valve", comments="")
    text = phorl("predict", study.run, path).text
    return np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)[1::2, ::2]


def far_from_the_data(study: Study) -> list[float]:
    """Through `phorl predict`, at levels of 0 to 3 m; the log's are within 0.2 m of 1 m."""
    points = np.random.default_rng(study.seed).uniform(0, [3, 3, 3, 0.99, 0.99], (5000, 5))
    points[:500, :3] *= np.random.default_rng(0).integers(0, 2, (500, 3))
    points = points[points[:, :3].sum(axis=1) > 0]
    levels, areas = step_network(study, points), np.array([1, 2, 3])
    pumped, opened = (step_network(study, points + 0.01 * np.eye(5)[k]) - levels for k in (3, 4))
    wrong = np.c_[-pumped[:, 0], pumped[:, 2], opened[:, 0], -opened[:, 1]] > 1e-9
    imbalance = np.abs(levels @ areas / (points[:, :3] @ areas) - 1).max()
    return [imbalance, levels.min(), 1 - wrong.any(axis=1).mean()]


def network(folder: Path, seeds: range) -> None:
    checks = ["Worst imbalance", "Lowest level (m)", "Right slopes", "Error inside"]
    print_header("Sensor noise", "Network", *checks)
    for millimetres, (title, settings) in product(
        [0.3, 3], {"no laws": NO_LAWS, "laws": []}.items()
    ):
        found, noise = [], [f"parameters.sensor={millimetres / 1000}"]
        for seed in seeds:
            study = Study("network", folder, seed).logs(2000, noise, noise)
            inside = error(study.fit(settings).json)
            found.append([*far_from_the_data(study), inside])
        imbalance, lowest, right, errors = np.transpose(found)
        worst = [f"{imbalance.max():.1e}", f"{lowest.min():.1e}", f"{right.min():.2%}"]
        print_row(f"{millimetres} mm", title, *worst, f"{median(errors):.4f}")


def worst_slope(fit: Any) -> float:
    slopes = [law for law in fit["laws"].values() if law["enforce"] != "exact"]
    return float(max(law["outside"]["worst"] for law in slopes))


def slopes(folder: Path, seeds: range) -> None:
    print_header("Plant, 500 rows", "Method", "Worst violation, of the unconstrained", "Error")
    for name in ["cstr", "coating"]:
        laws = yaml.safe_load(PLANTS[name][0].read_text())["laws"]
        laws = {law: holds for law, holds in laws.items() if "slope" in holds}
        free = [f"laws.{law}={{holds: '{holds}', enforce: none}}" for law, holds in laws.items()]
        methods = {"unconstrained": free, "default": []} | {
            f"penalty {weight:g}": ["model.method=penalty", f"model.penalty={weight}"]
            for weight in PENALTIES
        }
        fits = []
        for seed in seeds:
            study = Study(name, folder, seed).logs(500)
            fits.append({method: study.fit(settings).json for method, settings in methods.items()})
        for method in methods:
            worst = [(worst_slope(f[method]), worst_slope(f["unconstrained"])) for f in fits]
            shares = [ours / theirs for ours, theirs in worst if theirs > 0]
            share = f"{median(shares):.4f}" if shares else "none to remove"
            print_row(name, method, share, f"{median(error(f[method]) for f in fits):.4f}")


def outside(folder: Path, seeds: range) -> None:
    print_header(
        "Plant", "Rows", "Physics alone", "Black box", "Hybrid", "With laws", "Of black box"
    )
    for name in PLANTS:
        wandering = [*WANDERING[name], "process.noise={}"]
        for rows in [250, 1000, 4000, 16000]:
            found = []
            for seed in seeds:
                study = Study(name, folder, seed).logs(rows, NARROW[name], wandering)
                fits = [study.fit(settings).json for settings in (BLACK_BOX, NO_LAWS, [])]
                found.append([error(fits[1], predictor="physics"), *map(error, fits)])
            errors = np.median(found, axis=0)
            print_row(name, rows, *(f"{e:.3f}" for e in errors), f"{errors[3] / errors[1]:.2f}")


def cost(folder: Path, seeds: range) -> None:
    print_header("Plant", "Rows", "CPU s without laws", "With laws", "Ratio")
    for name in PLANTS:
        for rows in [500, 4000]:
            times = []
            for seed in seeds:
                study = Study(name, folder, seed).logs(rows)
                times.append([study.fit(laws, tested=False).cpu_seconds for laws in (NO_LAWS, [])])
            plain, lawful = np.median(times, axis=0)
            print_row(name, rows, f"{plain:.2f}", f"{lawful:.2f}", f"{lawful / plain:.2f}")


TABLES: dict[str, Callable[[Path, range], None]] = {
    table.__name__: table for table in (network, slopes, outside, cost)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="tables")
    parser.add_argument("--seeds", type=int, default=5, help="how many (5)")
    options = parser.parse_args()
    for name in options.only:
        with scratch() as folder:
            TABLES[name](folder, range(options.seeds))
        print()


if __name__ == "__main__":
    main()
