#!/usr/bin/env python3
"""Tries phorl on a measured TCLab log (see datasets/tclab.md), and prints a Markdown table.

phorl learns from the first 70% of the log. Its controller then drives a simulated board, which is
fitted here without phorl.
"""

import argparse
import csv
import io
import subprocess
from dataclasses import astuple, dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from common import CONFIGS, PHORL, listed, phorl, print_header, print_row, scratch

Array = NDArray[np.float64]
State = tuple[float, float, float, float]  # the two heaters and the two thermometers, in degC

# The targets are where the board settles at these powers. The log has 20% to 40%.
POWERS = [(30, 30), (40, 40), (20, 20), (38, 22), (22, 38), (50, 50)]
DRIVEN_SECONDS, SETTLED_SECONDS = 1500, 300


@dataclass(frozen=True)
class Board:
    """Heat flows are over the heater's capacity, so in K/s."""

    gain1: float = 0.005
    gain2: float = 0.004
    loss: float = 0.005
    coupling: float = 0.001
    lag1: float = 20
    lag2: float = 20
    room: float = 23

    def cooling(self, heater: float) -> float:
        glow = (heater + 273.15) ** 4 - (self.room + 273.15) ** 4
        return self.loss * (heater - self.room) + 0.9 * 5.67e-8 * 1e-3 / 2 * glow

    def step(self, state: State, power1: float, power2: float) -> State:
        """One second by Euler's method, which the lags of many seconds allow."""
        heater1, heater2, sensor1, sensor2 = state
        across = self.coupling * (heater2 - heater1)
        return (
            heater1 + self.gain1 * power1 - self.cooling(heater1) + across,
            heater2 + self.gain2 * power2 - self.cooling(heater2) - across,
            sensor1 + (heater1 - sensor1) / self.lag1,
            sensor2 + (heater2 - sensor2) / self.lag2,
        )

    def replay(self, start: Array, powers: Array) -> Array:
        states = [tuple(start.tolist() * 2)]
        for power1, power2 in powers[:-1].tolist():
            states.append(self.step(states[-1], power1, power2))
        return np.array(states)[:, 2:]

    def settle(self, powers: tuple[int, int]) -> Array:
        return np.array(self.replay(np.full(2, self.room), np.tile(powers, (3000, 1)))[-1])


@dataclass(frozen=True)
class Thermometers:
    noise: Array
    quantum: float

    @staticmethod
    def like(temperatures: Array) -> "Thermometers":
        quantum = float(np.median(np.diff(np.unique(temperatures))))
        bends = np.diff(temperatures, 2, axis=0)
        without_spikes = bends[(abs(bends) < 2).all(axis=1)]
        return Thermometers(without_spikes.std(axis=0) / 6**0.5, quantum)

    def read(self, state: State, random: np.random.Generator) -> Array:
        return np.round(random.normal(state[2:], self.noise) / self.quantum) * self.quantum


def rms(errors: Array) -> Array:
    return np.array(np.sqrt((errors**2).mean(axis=0)))


def read_columns(text: str, *names: str) -> Array:
    rows = csv.DictReader(io.StringIO(text))
    return np.array([[float(row[name]) for name in names] for row in rows])


def fit_board(powers: Array, temperatures: Array) -> Board:
    def errors(values: Array) -> Array:
        return (Board(*values.tolist()).replay(temperatures[0], powers) - temperatures).ravel()

    guess = np.array(astuple(Board()))
    bounds = np.r_[guess[:-1] / 10, 15], np.r_[guess[:-1] * 10, 30]
    fit = least_squares(errors, guess, bounds=bounds, x_scale=guess, loss="soft_l1")
    return Board(*fit.x.tolist())


def drive(run: Path, board: Board, sensors: Thermometers, start: Array, target: Array) -> Array:
    """For each second, the true errors of both temperatures and whether phorl knew the state."""
    random, state, trace = np.random.default_rng(0), tuple(start.tolist() * 2), []
    pipe = subprocess.PIPE
    with subprocess.Popen([PHORL, "act", run], stdin=pipe, stdout=pipe, text=True) as act:
        assert act.stdin and act.stdout
        print("T1,T2,T1_sp,T2_sp", file=act.stdin, flush=True)
        answers = csv.DictReader(act.stdout)
        for _ in range(DRIVEN_SECONDS):
            print(*sensors.read(state, random), *target, sep=",", file=act.stdin, flush=True)
            answer = next(answers)
            state = board.step(state, float(answer["Q1"]), float(answer["Q2"]))
            trace.append([*(state[2:] - target), float(answer["known"])])
    return np.array(trace)


def train(log: Path, folder: Path, seeds: int) -> list[Path]:
    header, *rows = log.read_text().splitlines(keepends=True)
    early = folder / "early.csv"
    early.write_text("".join([header, *rows[: len(rows) * 7 // 10]]))
    runs = [folder / f"run-{seed}" for seed in range(seeds)]
    for seed, run in enumerate(runs):
        phorl("run", CONFIGS / "tclab.yaml", early, "-o", run, "--seed", seed)
    return runs


def report_control(log: Path, runs: list[Path]) -> None:
    powers, temperatures = np.hsplit(read_columns(log.read_text(), "Q1", "Q2", "T1", "T2"), 2)
    board, sensors = fit_board(powers, temperatures), Thermometers.like(temperatures)
    misfit = listed(rms(board.replay(temperatures[0], powers) - temperatures), ".2f")
    print(f"The simulated board follows the whole log with an RMSE of {misfit} K.")
    print(f"Its room is at {board.room:.1f} degC, and its thermometers have", end=" ")
    print(f"noise of {listed(sensors.noise, '.3f')} K and steps of {sensors.quantum:.3f} K.")
    print(f"A settled error is the largest in the last {SETTLED_SECONDS} of {DRIVEN_SECONDS} s.\n")
    headings = [f"Settled error (K), seed {seed}" for seed in range(len(runs))]
    print_header("Targets (degC)", "Held by (%)", "Start", *headings, "Moves known")
    starts = {"warm": temperatures[0], "room": np.full(2, board.room)}
    for held, start in product(POWERS, starts):
        target = board.settle(held).round(1)
        traces = np.array([drive(run, board, sensors, starts[start], target) for run in runs])
        errors = [listed(pair, ".2f") for pair in abs(traces[:, -SETTLED_SECONDS:, :2]).max(axis=1)]
        known = f"{traces[..., 2].mean():.0%}"
        print_row(listed(target, ".1f"), listed(held, "d"), start, *errors, known)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="tclab_prbs.csv")
    parser.add_argument("--seeds", type=int, default=1, help="how many runs of phorl to try (1)")
    options = parser.parse_args()
    with scratch() as folder:
        report_control(options.log, train(options.log, folder, options.seeds))


if __name__ == "__main__":
    main()
