#!/usr/bin/env python3
"""Tries phorl where something is not known or not measured, and prints two Markdown tables.

The first has the stirred tank's learned kinetics against the true ones. The second has scores with
one state taken out of the log, and sensors whose noise is 2% of what they read.
"""

import argparse
import json
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import yaml

from common import (
    CONFIGS,
    PROCESSES,
    SEED,
    collect,
    gain,
    listed,
    phorl,
    print_header,
    print_row,
    scratch,
)

# The process, the hidden state and its first guess, and the constants that are given a `fit` range.
# Only the physics can estimate a hidden state, so it must be right about one that is rewarded.
CASES = [
    ("cstr", "T", 326.0, []),
    ("cstr", "Ca", 0.85, ["0.116917", "7000"]),
    ("four-tank", "h1", 0.18, []),
    ("four-tank", "h3", 0.3, ["0.0042", "0.0024", "0.0020", "split"]),
]
CELSIUS = 0.02 * (325 - 273.15)  # 2% of a reading in kelvin would be more than the whole range


def kinetics(seed: int, folder: Path) -> list[float]:
    """The rate constant's worst error, and the energy balance's outside the log."""
    log, run = collect("cstr", folder / f"log-{seed}.csv", 4000, seed), folder / "run"
    phorl("fit", CONFIGS / "cstr-learned.yaml", log, "-o", run, "--force", "--seed", seed)
    table = phorl("learned", run, "--json").json
    errors = table["k"] / (7.2e10 * np.exp(-8750 / np.array(table["T"]))) - 1
    # At rest under a coolant far colder than any in the log, what reacts must match what is heated.
    probe, coolant = folder / "probe.csv", 280
    probe.write_text("Ca,T,Tc,Ca_sp\n" + f"0.9,320,{coolant},0.85\n" * 100)
    rest = phorl("predict", run, probe, "--horizon=all", "--json").json
    reacted, warmth = 1 - rest["Ca"][-1], rest["T"][-1]
    given, removed = 350 - warmth + 5e4 / 239 * reacted, 5e4 / 23900 * (warmth - coolant)
    return [float(abs(errors).max()), abs(given / removed - 1)]


def free(plant: Any, constants: list[str]) -> None:
    """Each may be half or twice what the engineer believes."""
    for name, equation in plant["equations"].items():
        for constant in (c for c in constants if c in equation):
            fitted = constant if constant in plant["parameters"] else f"{name}_{constant[-4:]}"
            if not isinstance(value := plant["parameters"].get(fitted, constant), dict):
                plant["parameters"][fitted] = {
                    "value": value,
                    "fit": [float(value) / 2, float(value) * 2],
                }
            plant["equations"][name] = plant["equations"][name].replace(constant, fitted)


def scores(case: tuple[str, str, float, list[str]], seeds: int, folder: Path) -> list[float]:
    name, hidden, guess, constants = case
    plant, process = (
        yaml.safe_load((f / f"{name}.yaml").read_text()) for f in (CONFIGS, PROCESSES)
    )
    free(plant, constants)
    plant["states"][hidden] |= {"measured": False, "initial": guess}
    for state, noise in process["process"]["noise"].items():
        if state != hidden:
            typical = np.mean(process["process"]["start"][state]["uniform"])
            noise["sensor"] = CELSIUS if state == "T" else 0.02 * float(typical)
    for file, path in [(plant, "plant.yaml"), (process, "true.yaml")]:
        (folder / path).write_text(json.dumps(file))
    reports = []
    for seed in range(seeds):
        log, run, options = folder / "log.csv", folder / "run", ["--force", "--seed", seed]
        phorl("collect", folder / "true.yaml", "-o", log, "--rows=4000", *options)
        phorl("run", folder / "plant.yaml", log, "-o", run, *options)
        settings = ["evaluate.best_steps=0"] if seed else []
        options = ["--process", folder / "true.yaml", "--seed", SEED, "--json"]
        reports.append(phorl("evaluate", run, *options, settings=settings).json)
    return [gain(report, "policy") / gain(reports[0], "best") for report in reports]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many (3)")
    seeds = parser.parse_args().seeds
    with scratch() as folder:
        print_header("Worst error of the rate", "Energy imbalance outside the log")
        found = np.array([kinetics(seed, folder) for seed in range(seeds)])
        print_row(*(listed(column, ".1%") for column in found.T))
        print()
        print_header("Process", "Hidden", "Constants fitted", "Median score", "Each seed")
        for case in CASES:
            each = scores(case, seeds, folder)
            print_row(*case[:2], len(case[3]), f"{median(each):.3f}", listed(each, ".3f"))


if __name__ == "__main__":
    main()
