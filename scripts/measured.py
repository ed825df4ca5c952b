#!/usr/bin/env python3
"""Fits the measured logs of datasets/*.md, runs free over others, and prints Markdown tables.

Beside phorl's default model are its physics alone, phorl with no physics, and a linear ARX model
whose order is chosen on the fit logs. Nothing is chosen on a test log.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray

from common import CONFIGS, listed, phorl, print_header, print_row, scratch
from intervals import HORIZONS, coverage

Array = NDArray[np.float64]


@dataclass
class Job:
    name: str
    plant: str
    fit: list[Path]
    test: Path


def halves(log: pd.DataFrame, cut: int, folder: Path) -> tuple[list[Path], Path]:
    log[:cut].to_csv(folder / "first.csv", index=False)
    log[cut:].to_csv(folder / "rest.csv", index=False)
    return [folder / "first.csv"], folder / "rest.csv"


def list_jobs(data: Path, folder: Path) -> list[Job]:
    board = pd.read_csv(data / "tclab/tclab_prbs.csv")
    jobs = [Job("TCLab, the last 30%", "tclab", *halves(board, len(board) * 7 // 10, folder))]
    runs = sorted(data.glob("tclab/*_mimo_data.txt"))
    for run in runs:
        name, others = run.stem.removesuffix("_mimo_data"), [r for r in runs if r != run]
        jobs.append(Job(f"TCLab, `{name}`", "tclab-cold", others, run))
    first, second = sorted(data.glob("battery/*_0p5C_*.csv"))
    return [*jobs, Job("Battery, another cell", "battery", [first], second)]


def without_physics(plant: Any) -> Any:
    states = {n: s for n, s in plant["states"].items() if s.get("measured", True)}
    for name, output in plant.get("outputs", {}).items():
        states[name] = {key: value for key, value in output.items() if key != "equals"}
    kept = ["sample_time", "actions", "log"]
    return {key: plant[key] for key in kept if key in plant} | {"states": states}


def on_grid(job: Job, plant: Any, log: Path, folder: Path) -> pd.DataFrame:
    """The log as phorl reads it, under the variables' names."""
    arguments = [CONFIGS / f"{job.plant}.yaml", log, "-o", folder / "grid.csv", "--force"]
    phorl("import", *arguments)
    table = pd.read_csv(folder / "grid.csv")
    for name, details in (plant["states"] | plant["actions"]).items():
        table[name] = table[np.atleast_1d(details.get("column", name))[0]]
    return table[[*plant["states"], *plant["actions"]]].ffill()


def arx_free_run(fit: list[Array], test: Array, outputs: int, order: int) -> Array:
    """Each output is linear in `order` earlier rows, and in its own row's moves."""

    def padded(log: Array) -> Array:
        return np.vstack([np.repeat(log[:1], order - 1, axis=0), log])

    def regressors(log: Array, row: int) -> Array:
        return np.concatenate([log[row - order : row].ravel(), log[row, outputs:], [1.0]])

    logs = [padded(log) for log in fit]
    rows = [regressors(log, row) for log in logs for row in range(order, len(log))]
    weights = np.linalg.lstsq(np.array(rows), np.vstack([log[order:, :outputs] for log in logs]))[0]
    run = padded(test)
    for row in range(order, len(run)):
        run[row, :outputs] = np.clip(regressors(run, row) @ weights, -1e6, 1e6)
    errors: Array = np.sqrt(((run[order:] - test[1:])[:, :outputs] ** 2).mean(axis=0))
    return errors


def best_arx(fit: list[Array], test: Array, outputs: int) -> Array:
    early, cuts = [log[: len(log) * 3 // 4] for log in fit], [len(log) * 3 // 4 for log in fit]

    def misfit(order: int) -> float:
        errors = [
            arx_free_run(early, log[cut:], outputs, order)
            for log, cut in zip(fit, cuts, strict=True)
        ]
        return float(np.log(errors).sum())

    return arx_free_run(fit, test, outputs, min([1, 2, 3, 4, 6, 8, 12, 16, 24], key=misfit))


def free_runs(job: Job, plant: Path, folder: Path, seed: int) -> dict[str, Any]:
    arguments = [*job.fit, "--test", job.test, "-o", folder / "run", "--force", "--seed", seed]
    summary = phorl("fit", plant, *arguments, "--json").json
    return {name: errors["free_run"] for name, errors in summary["test"].items()}


def compare(job: Job, folder: Path, seeds: int) -> None:
    blind = without_physics(yaml.safe_load((CONFIGS / f"{job.plant}.yaml").read_text()))
    (folder / "blind.yaml").write_text(yaml.safe_dump(blind, sort_keys=False))
    test, states = on_grid(job, blind, job.test, folder), list(blind["states"])
    black, hybrid, shares = [], [], []
    for seed in range(seeds):
        black.append(free_runs(job, folder / "blind.yaml", folder, seed))
        hybrid.append(free_runs(job, CONFIGS / f"{job.plant}.yaml", folder, seed))
        shares.append(
            [list(coverage(folder / "run", job.test, test, h).values()) for h in HORIZONS]
        )

    def medians(runs: list[dict[str, Any]], key: str) -> str:
        return listed(
            (median(run[state][key] or np.inf for run in runs) for state in states), ".3g"
        )

    fit = [on_grid(job, blind, log, folder).to_numpy() for log in job.fit]
    print_row(
        f"{job.name}: {', '.join(states)}",
        listed(best_arx(fit, test.to_numpy(), len(states)), ".3g"),
        medians(black, "model"),
        medians(hybrid, "physics"),
        medians(hybrid, "model"),
        listed(np.mean(shares, axis=(0, 2)), ".0%"),
    )


def cascaded_tanks(data: Path, folder: Path) -> None:
    """By the published protocol: 50 test samples set the state, and the rest are scored."""
    records = pd.read_csv(data / "cascaded_tanks/dataBenchmark.csv")
    for name in ["Est", "Val"]:
        record = pd.DataFrame({"u": records[f"u{name}"], "y": records[f"y{name}"]})
        record.to_csv(folder / f"{name}.csv", index=False)
    errors, times, shares = [], [], []
    for seed in range(10):
        arguments = [folder / "Est.csv", "-o", folder / "run", "--force", "--seed", seed]
        times.append(phorl("fit", CONFIGS / "cascaded-tanks.yaml", *arguments).cpu_seconds)
        options = ["--horizon=all", "--warmup=50", "--json"]
        predicted = phorl("predict", folder / "run", folder / "Val.csv", *options).json["y"]
        errors.append(float(np.sqrt(((predicted - record["y"])[50:] ** 2).mean())))
        shares.append(
            [coverage(folder / "run", folder / "Val.csv", record, h)["y"] for h in HORIZONS]
        )
    print_header("Test RMSE (V)", "Each seed", "CPU s a fit", "Intervals hold")
    cells = [
        listed(sorted(errors), ".3f"),
        f"{max(times):.1f}",
        listed(np.mean(shares, axis=0), ".0%"),
    ]
    print_row(f"{median(errors):.3f}", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cascaded_tanks/, tclab/, battery/")
    parser.add_argument("--only", nargs="+", choices=["tanks", "tclab", "battery"])
    parser.add_argument("--seeds", type=int, default=3, help="for the board and the battery (3)")
    options = parser.parse_args()
    with scratch() as folder:
        if not options.only or "tanks" in options.only:
            cascaded_tanks(options.data, folder)
            print()
        print_header("Test log", "ARX", "No physics", "Physics alone", "phorl", "Intervals hold")
        for job in list_jobs(options.data, folder):
            if not options.only or job.plant.split("-")[0] in options.only:
                compare(job, folder, options.seeds)


if __name__ == "__main__":
    main()
