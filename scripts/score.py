#!/usr/bin/env python3
"""Scores `phorl run` on the benchmark processes, and prints a Markdown table.

A score is the controller's gain over the operator, as a share of the best attainable gain.
Each seed collects a log of its own, and fits and trains afresh.
"""

import argparse
from statistics import median

from common import (
    CONFIGS,
    PROCESSES,
    Outcome,
    collect,
    evaluate,
    gain,
    listed,
    phorl,
    print_header,
    print_row,
    scratch,
)


def score(process: str, options: argparse.Namespace) -> tuple[list[float], list[Outcome]]:
    plant = CONFIGS / f"{process}.yaml"
    algo = ["--algo", options.algo] if options.algo else []
    runs, reports = [], []
    for seed in range(options.seeds):
        with scratch() as folder:
            log, run = collect(process, folder / "log.csv", options.rows, seed), folder / "run"
            arguments = [plant, log, "-o", run, "--seed", seed, *algo]
            runs.append(phorl("run", *arguments, settings=options.set))
            reports.append(evaluate(run, process, ["evaluate.best_steps=0"] if seed else []))
    return [gain(report, "policy") / gain(reports[0], "best") for report in reports], runs


def main() -> None:
    names = sorted(path.stem for path in PROCESSES.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="processes")
    parser.add_argument("--seeds", type=int, default=5, help="how many (5)")
    parser.add_argument("--rows", type=int, default=4000, help="in each log (4000)")
    parser.add_argument("--algo", help="for phorl run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="likewise")
    options = parser.parse_args()
    print_header("Process", "Median", "Worst", "Each seed", "CPU s (median)", "Peak MB")
    for process in options.only:
        scores, runs = score(process, options)
        print_row(
            process,
            f"{median(scores):.3f}",
            f"{min(scores):.3f}",
            listed(scores, ".3f"),
            f"{median(run.cpu_seconds for run in runs):.1f}",
            f"{max(run.megabytes for run in runs):.0f}",
        )


if __name__ == "__main__":
    main()
