"""Turns a coating log into D4RL's layout with pandas and h5py, for benchmark.py.

It does what `phorl import` does: it parses floats exactly (as pandas 3.1 does by default), works
out the rewards, writes the same arrays with checksums, and waits for the disk.
Prints the seconds that takes, without Python's start or its imports.
"""

import os
import sys
import time

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

STATES, ACTIONS = ["T", "f", "v", "d", "L"], ["heat", "flow"]
CHUNK_VALUES = 1 << 16


def transitions(source: str) -> dict[str, NDArray[np.generic]]:
    log = pd.read_csv(source, usecols=["episode", "time", *STATES, *ACTIONS]).dropna()
    continues = ((log["episode"].diff(-1) == 0) & (log["time"].diff(-1) == -1)).to_numpy()
    rows = np.flatnonzero(continues)
    states, actions = (np.stack([log[name] for name in names], 1) for names in (STATES, ACTIONS))
    costs = log.eval("2 * (T - 0.6)**2 + 2 * (f - 0.5)**2 + 0.5 * (L - 0.5)**2").to_numpy()
    efforts = log.eval("0.05 * (heat**2 + flow**2)").to_numpy()
    return {
        "observations": states.take(rows, 0),
        "actions": actions.take(rows, 0),
        "rewards": (-costs[1:] - efforts[:-1])[rows],
        "next_observations": states.take(rows + 1, 0),
        "terminals": np.zeros(len(rows), bool),
        "timeouts": ~continues[rows + 1],
        "infos/episode": log["episode"].to_numpy()[rows],
        "infos/sample": log["time"].to_numpy()[rows],
    }


def convert(source: str, target: str) -> None:
    with h5py.File(target, "w") as file:
        for name, array in transitions(source).items():
            chunk = array[: CHUNK_VALUES // array[0].size].shape
            file.create_dataset(name, data=array, chunks=chunk, fletcher32=True)
        file.flush()
        os.fsync(file.id.get_vfd_handle())


if __name__ == "__main__":
    start = time.perf_counter()
    convert(*sys.argv[1:])
    print(time.perf_counter() - start)
