"""The job that benchmark.py hands to a peer's process, and how the peer times it."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# As in lib/model/residual.c.
RATE, CLIP, BOUNDS_PULL = 0.003, 5.0, 0.01
LOWER, UPPER = -8.0, -1.0  # where the bounds on the log-variance start
BATCH = 256
ROUNDS = {"four rounds of 64": 4, "one round of 256": 1}  # ways to spend a planner's candidates


@dataclass(frozen=True)
class Job:
    variant: str
    members: int
    widths: list[int]  # the inputs, the hidden layers, and a mean and a log-variance per target
    examples: str  # an .npz file
    seconds: float

    @staticmethod
    def received() -> "Job":
        return Job(**json.load(sys.stdin))

    def load(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        arrays = np.load(self.examples)
        return arrays["inputs"], arrays["targets"]


def seconds_each(work: Callable[[], int], seconds: float) -> float:
    """Repeats `work`, which says how many things it did, for a while. Warm it up first."""
    start = time.perf_counter()
    done = work()
    while time.perf_counter() - start < seconds:
        done += work()
    return (time.perf_counter() - start) / done
