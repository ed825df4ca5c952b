#!/usr/bin/env python3
"""Counts how often 90% prediction intervals hold fresh readings, and prints a Markdown table."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from common import CONFIGS, PROCESSES, collect, phorl, print_header, print_row, scratch

HORIZONS = [1, 10, 50]


def coverage(run: Path, log: Path, readings: pd.DataFrame, horizon: int) -> dict[str, float]:
    """For each state in `readings`, over the rows that have a whole horizon before them."""
    predicted = pd.DataFrame(phorl("predict", run, log, f"--horizon={horizon}", "--json").json)
    states = [name for name in readings if f"{name}_sd" in predicted]
    begins = predicted[f"{states[0]}_sd"] == 0
    far = predicted.groupby(begins.cumsum()).cumcount() >= horizon
    return {
        name: float(
            np.mean((abs(predicted[name] - readings[name]) <= 1.645 * predicted[f"{name}_sd"])[far])
        )
        for name in states
    }


def cell(shares: list[float]) -> str:
    return f"{np.mean(shares):.1%} ({min(shares):.0%} to {max(shares):.0%})" if shares else ""


def main() -> None:
    names = sorted(path.stem for path in PROCESSES.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="processes")
    parser.add_argument("--seeds", type=int, default=3, help="how many (3)")
    options = parser.parse_args()
    print_header("Process", *(f"{horizon} ahead" for horizon in HORIZONS))
    for process in options.only:
        shares: dict[int, list[dict[str, float]]] = {horizon: [] for horizon in HORIZONS}
        for seed in range(options.seeds):
            with scratch() as folder:
                log = collect(process, folder / "log.csv", 4000, seed)
                fresh = collect(process, folder / "fresh.csv", 4000, 100 + seed)
                phorl("fit", CONFIGS / f"{process}.yaml", log, "-o", folder / "run", "--seed", seed)
                readings = pd.read_csv(fresh)
                longest = readings.groupby("episode").size().max()
                for horizon in (horizon for horizon in HORIZONS if horizon < longest):
                    shares[horizon].append(coverage(folder / "run", fresh, readings, horizon))
        print_row(process, *(cell(list(pd.DataFrame(shares[h]).mean())) for h in HORIZONS))


if __name__ == "__main__":
    main()
