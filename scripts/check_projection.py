#!/usr/bin/env python3
"""Checks the runtime's projection onto ranges, rates and linear limits, on random cases.

Cases whose limits can all be kept are compared with DAQP, through CasADi. Those with a conflict
are compared with a linear program for each limit in turn, by SciPy's HiGHS.
"""

import argparse
import sys
from dataclasses import dataclass

import casadi
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

from common import BUILD, execute, print_header, print_row, scratch

Array = NDArray[np.float64]
ACTIONS, LINES, CHUNK = 4, 5, 20_000
TOLERANCE = 1e-5  # in shares of a range


@dataclass(frozen=True)
class Cases:
    """In shares of each action's range. A line is kept where slopes . move <= bound."""

    max_change: Array
    held: Array
    wanted: Array
    least: Array  # that the range and the rate allow
    most: Array
    slopes: Array
    bounds: Array


def draw(random: np.random.Generator, count: int, slack: float) -> Cases:
    """Each line passes one reachable point by up to `slack`, so a negative one makes conflicts."""
    shape = (count, ACTIONS)
    max_change = np.where(random.random(shape) < 0.5, np.inf, random.random(shape))
    held = random.uniform(-0.1, 1.1, shape)
    least, most = np.clip(held - max_change, 0, 1), np.clip(held + max_change, 0, 1)
    wanted, inside = (np.clip(random.random(shape), least, most) for _ in range(2))
    slopes = random.normal(size=(count, LINES, ACTIONS))
    slopes *= random.random(slopes.shape) < 0.7
    slopes[::4] = slopes[::4].round()  # so that some lines are parallel
    gaps = slack * random.uniform(1e-4, 1, (count, LINES))
    bounds = np.einsum("cla,ca->cl", slopes, inside) + gaps
    return Cases(max_change, held, wanted, least, most, slopes, bounds)


def project(cases: Cases, random: np.random.Generator) -> tuple[Array, NDArray[np.bool_], Array]:
    """Runs them in random units. Gives the moves, which leave a range or rate, and the excesses."""
    span = 10 ** random.uniform(-3, 3, cases.held.shape)
    low = span * random.normal(0, 10, span.shape)
    high, held, rate = low + span, low + span * cases.held, span * cases.max_change
    slopes = cases.slopes / span[:, None]
    constants = -cases.bounds - np.einsum("cla,ca->cl", slopes, low)
    lines = np.dstack([slopes, constants]).reshape(len(low), -1)
    with scratch() as folder:
        np.hstack([low, high, rate, held, low + span * cases.wanted, lines]).tofile(folder / "in")
        execute(BUILD / "scripts/project-cases", folder / "in", folder / "out")
        moves = np.fromfile(folder / "out").reshape(span.shape)
    kept = (moves >= np.clip(held - rate, low, high)) & (moves <= np.clip(held + rate, low, high))
    excesses = np.einsum("cla,ca->cl", slopes, moves) + constants
    return (moves - low) / span, np.asarray(~kept.all(1)), excesses


def nearest(cases: Cases) -> Array:
    shapes = {
        "h": casadi.Sparsity.dense(ACTIONS, ACTIONS),
        "a": casadi.Sparsity.dense(LINES, ACTIONS),
    }
    solver = casadi.conic("nearest", "daqp", shapes, {"daqp": {"primal_tol": 1e-10}})
    found = solver.map(len(cases.held))(
        h=np.eye(ACTIONS),
        g=-cases.wanted.T,
        a=cases.slopes.transpose(1, 0, 2).reshape(LINES, -1),
        uba=cases.bounds.T,
        lbx=cases.least.T,
        ubx=cases.most.T,
    )
    return np.asarray(found["x"].full().T, np.float64)


def least_misses(cases: Cases, case: int) -> Array:
    slopes, bounds = cases.slopes[case], cases.bounds[case].copy()
    box = list(zip(cases.least[case], cases.most[case], strict=True))
    for line in range(LINES):
        earlier = slopes[:line], bounds[:line]
        lowest = linprog(slopes[line], *earlier, bounds=box, options={"presolve": False}).fun
        bounds[line] = max(bounds[line], lowest + 1e-10)
    return np.asarray(bounds - cases.bounds[case], np.float64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1_000_000, help="that can be kept (1000000)")
    parser.add_argument("--conflicts", type=int, default=1000, help="(1000)")
    options, random = parser.parse_args(), np.random.default_rng(0)
    strays, crossings, gap = 0, 0, 0.0
    for first in range(0, options.cases, CHUNK):
        cases = draw(random, min(CHUNK, options.cases - first), 0.5)
        moves, outside, excesses = project(cases, random)
        strays, crossings = strays + outside.sum(), crossings + (~(excesses <= 0)).any(1).sum()
        gap = max(gap, np.abs(moves - nearest(cases)).max())
    cases = draw(random, options.conflicts, -0.5)
    _, outside, excesses = project(cases, random)
    misses = np.array([least_misses(cases, case) for case in range(options.conflicts)])
    miss_gap = np.abs(np.maximum(excesses, 0) - misses).max()
    print_header("Cases", "Outside a range or rate", "Outside a line", "Furthest from the peer")
    print_row(f"{options.cases:,} that can be kept", strays, crossings, f"{gap:.1e}")
    print_row(f"{options.conflicts:,} drawn to conflict", outside.sum(), "", f"{miss_gap:.1e}")
    if strays or crossings or outside.any() or not max(gap, miss_gap) < TOLERANCE:
        sys.exit("the projection failed")


if __name__ == "__main__":
    main()
