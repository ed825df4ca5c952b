#!/usr/bin/env python3
"""Scores `phorl run` on the benchmark processes, and prints a Markdown table.

A score is the controller's gain over the operator, as a share of the best attainable gain.
Each seed collects a log of its own, and fits and trains afresh. A cell has the median, and the
lowest and highest of the seeds: of five, they hold the true median with 94% confidence.
"""

import argparse
from dataclasses import dataclass
from statistics import mean, median

from common import (
    CONFIGS,
    PROCESSES,
    collect,
    evaluate,
    gain,
    phorl,
    print_header,
    print_row,
    scratch,
)


@dataclass(frozen=True)
class Result:
    gain: float
    worse: bool  # than the operator, beyond the noise of the evaluation
    cpu_seconds: float


def attempt(
    process: str, rows: int, seed: int, options: argparse.Namespace, best: dict[str, float]
) -> Result:
    algo = ["--algo", options.algo] if options.algo else []
    with scratch() as folder:
        log, run = collect(process, folder / "log.csv", rows, seed), folder / "run"
        arguments = [CONFIGS / f"{process}.yaml", log, "-o", run, "--seed", seed, *algo]
        outcome = phorl("run", *arguments, settings=options.set)
        report = evaluate(run, process, ["evaluate.best_steps=0"] if process in best else [])
    if process not in best:
        best[process] = gain(report, "best")
    return Result(gain(report, "policy"), report["gain"]["high"] < 0, outcome.cpu_seconds)


def main() -> None:
    names = sorted(path.stem for path in PROCESSES.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="processes")
    parser.add_argument("--rows", nargs="+", type=int, default=[4000, 500], help="in a log")
    parser.add_argument("--seeds", type=int, default=5, help="how many (5)")
    parser.add_argument("--algo", help="for phorl run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="likewise")
    options = parser.parse_args()
    print_header("Process", *(f"{rows:,} rows" for rows in options.rows), "CPU s")
    best: dict[str, float] = {}
    medians: dict[int, list[float]] = {rows: [] for rows in options.rows}
    losses = dict.fromkeys(options.rows, 0)
    for process in options.only:
        cells, seconds = [], []
        for rows in options.rows:
            runs = [attempt(process, rows, seed, options, best) for seed in range(options.seeds)]
            scores = [run.gain / best[process] for run in runs]
            medians[rows].append(median(scores))
            losses[rows] += sum(run.worse for run in runs)
            seconds.append(median(run.cpu_seconds for run in runs))
            cells.append(f"{median(scores):.3f} ({min(scores):.2f} to {max(scores):.2f})")
        print_row(f"`{process}`", *cells, f"{seconds[0]:.1f}")
    print_row("Mean", *(f"{mean(each):.3f}" for each in medians.values()), "")
    print_row("Runs worse than the operator", *losses.values(), "")


if __name__ == "__main__":
    main()
