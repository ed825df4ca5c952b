"""Turns a coating log into D4RL's layout with pandas and h5py, for benchmark.py.

Prints the seconds that takes, without Python's start or its imports.
"""

import sys
import time

import h5py
import numpy as np
import pandas as pd


def convert(source: str, target: str) -> None:
    log = pd.read_csv(source).dropna()
    continues = ((log["episode"].diff(-1) == 0) & (log["time"].diff(-1) == -1)).to_numpy()
    rows = np.flatnonzero(continues)
    states = log[["T", "f", "v", "d", "L"]].to_numpy()
    with h5py.File(target, "w") as file:
        file["observations"], file["next_observations"] = states[rows], states[rows + 1]
        file["actions"] = log[["heat", "flow"]].to_numpy()[rows]
        file["rewards"] = log["reward"].to_numpy()[rows]
        file["terminals"], file["timeouts"] = np.zeros(len(rows), bool), ~continues[rows + 1]


if __name__ == "__main__":
    start = time.perf_counter()
    convert(*sys.argv[1:])
    print(time.perf_counter() - start)
