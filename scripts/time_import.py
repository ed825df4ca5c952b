#!/usr/bin/env python3
"""Times `phorl import` on a large CSV file beside pandas, and both it and `fit` as the rows grow.

pandas only reads the file: the same columns, with their dates parsed, by each engine that is
installed. Its time leaves out its start. phorl also writes the dataset and waits for the disk.
OMP_NUM_THREADS sets its threads.
"""

import argparse
import importlib
import sys
import time
from datetime import date, timedelta
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from common import Outcome, execute, phorl, print_header, print_row, scratch

DAY = 86400
STATES, ACTIONS = [f"x{i}" for i in range(6)], ["u0", "u1"]
PLANT = f"sample_time: 1 s\nstates: {STATES}\nactions: {ACTIONS}\nreward: -next(x0)^2 - u0^2\n"
SMALL_PLANT = """sample_time: 1 s
states: [x0]
actions: [u0]
parameters: {k: {fit: [0.01, 1]}}
equations: {d(x0): 0.1 * u0 - k * x0}
"""


def one_day() -> str:
    """A row each second, with @ for the date: six lags, their two inputs and two unused columns."""
    values = np.random.default_rng(0).normal(size=(DAY, 10)) * ([0.1] * 6 + [1] * 4)
    for row in range(1, DAY):
        values[row, :6] += 0.9 * values[row - 1, :6] + 0.1 * np.tile(values[row - 1, 6:8], 3)
    values += [0, 3, 12, 27, 48, 75, 0, 147, 192, 243]
    form = "@ %02d:%02d:%02d,RUN" + ",%.4f" * 10 + "\n"
    rows = enumerate(values.tolist())
    return "".join(form % (s // 3600, s // 60 % 60, s % 60, *row) for s, row in rows)


def write_log(path: Path, day: str, days: int) -> Path:
    with path.open("w") as file:
        print("time", "mode", *STATES, *ACTIONS, "spare0", "spare1", sep=",", file=file)
        for past in range(days):
            file.write(day.replace("@", str(date(2024, 1, 1) + timedelta(past))))
    return path


def read_with_pandas(log: str, engine: str) -> None:
    pandas = importlib.import_module("pandas")
    options = {"usecols": ["time", *STATES, *ACTIONS], "parse_dates": ["time"], "engine": engine}
    start, used = time.perf_counter(), time.process_time()
    pandas.read_csv(log, date_format="ISO8601", **options)
    print([time.perf_counter() - start, time.process_time() - used])


def report(job: str, seconds: float, cpu_seconds: float, megabytes: float) -> None:
    print_row(job, f"{seconds:.2f}", f"{cpu_seconds:.2f}", f"{megabytes:.0f}")


def report_ours(job: str, done: Outcome) -> None:
    report(job, done.seconds, done.cpu_seconds, done.megabytes)


def compare(folder: Path, log: Path, outputs: list[Path]) -> None:
    (folder / "plant.yaml").write_text(PLANT)
    for place in outputs:
        output = place / f"{folder.name}.h5"
        done = phorl("import", folder / "plant.yaml", log, "-o", output)
        report_ours(f"`phorl import`, {output.stat().st_size / 1e9:.2f} GB into {place}", done)
        output.unlink()
    for engine in ["c", "pyarrow"][: 2 if find_spec("pyarrow") else 1]:
        done = execute(sys.executable, __file__, "--peer", log, engine)
        report(f"`read_csv`, engine {engine}", done.json[0], done.json[1], done.megabytes)


def grow(folder: Path, logs: dict[int, Path]) -> None:
    (folder / "small.yaml").write_text(SMALL_PLANT)
    for command in ["import", "fit"]:
        for rows, log in logs.items():
            done = phorl(command, folder / "small.yaml", log, "-o", folder / f"{command}{rows}")
            report_ours(f"`{command}` of one state, {rows:,} rows", done)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=120, help="of a row each second (120)")
    parser.add_argument("--only", choices=["compare", "grow"], help="one of the two parts")
    parser.add_argument("--into", type=Path, nargs="+", help="folders to import into")
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        read_with_pandas(*options.peer)
        return
    with scratch() as folder:
        day, tenth = one_day(), max(options.days // 10, 1)
        log = write_log(folder / "log.csv", day, options.days)
        print(f"{options.days * DAY:,} rows, {log.stat().st_size / 1e9:.2f} GB\n")
        print_header("Job", "Seconds", "CPU seconds", "MB at the peak")
        if options.only != "grow":
            compare(folder, log, options.into or [folder])
        if options.only != "compare":
            short = write_log(folder / "short.csv", day, tenth)
            grow(folder, {tenth * DAY: short, options.days * DAY: log})


if __name__ == "__main__":
    main()
