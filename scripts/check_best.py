#!/usr/bin/env python3
"""Checks that the "best attainable" behind phorl's scores is not too low.

Each process is written out again here, and driven by its operator and by a classical controller
that knows the true equations. Like phorl's best, that one has noisy sensors and no preview of set
points. The two share random numbers with each other, but not with phorl. Intervals are 90%.
"""

import argparse
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_discrete_are
from scipy.optimize import least_squares

from common import CONFIGS, collect, evaluate, gain, phorl, print_header, print_row, scratch

Array = NDArray[np.float64]  # the last axis holds the variables, and the first the episodes


def stack(*variables: Array) -> Array:
    return np.stack(np.broadcast_arrays(*variables), axis=-1)


def linearise(function: Callable[[Array], Array], at: Array) -> tuple[Array, Array]:
    """The value, and the Jacobian by forward differences."""
    step, size = 1e-6, at.shape[-1]
    values = np.stack([function(at + step * nudge) for nudge in np.eye(size + 1, size, -1)], -1)
    return values[..., 0], (values[..., 1:] - values[..., :1]) / step


# ---- The coating line. A state is T, f, L and the last two feeds; v and d affect nothing. ----


def coating_step(state: Array, action: Array) -> Array:
    temperature, filler, level, last_feed, earlier_feed = state.T
    power, feed = (action.T + 1) / 2
    return stack(
        temperature + (0.85 * power - temperature) / 12 + 0.03 * filler * power,
        filler + (0.9 * earlier_feed - filler) / 8,
        0.65 * level + 0.4 * feed + 0.05 * power,
        feed,
        last_feed,
    )


def coating_errors(state: Array, action: Array) -> Array:
    """Their squares add up to the cost."""
    errors = np.concatenate([state[..., :3] - [0.6, 0.5, 0.5], action], axis=-1)
    return np.asarray(errors * np.sqrt([2, 2, 0.5, 0.05, 0.05]))


def coating_regulator() -> Callable[[Array], Array]:
    """LQR about the cheapest steady state. The line is linear but for one small product."""

    def settle(action: Array) -> Array:
        state = np.zeros(5)
        for _ in range(500):
            state = coating_step(state, action)
        return state

    held = least_squares(lambda action: coating_errors(settle(action), action), [0.1, 0.1]).x
    steady = settle(held)
    point = np.r_[steady, held]
    a, b = np.hsplit(linearise(lambda z: coating_step(z[:5], z[5:]), point)[1], [5])
    c, d = np.hsplit(linearise(lambda z: coating_errors(z[:5], z[5:]), point)[1], [5])
    value = solve_discrete_are(a, b, c.T @ c, d.T @ d)
    feedback = np.linalg.solve(d.T @ d + b.T @ value @ b, b.T @ value @ a)
    return lambda state: held - (state - steady) @ feedback.T


def coating_returns(episodes: int, strong: bool) -> Array:
    random, returns = np.random.default_rng(0), np.zeros(episodes)
    start = random.normal([0.6, 0.5, 0.5], [0.08, 0.07, 0.05], (episodes, 3))
    state = start.clip([0.35, 0.2, 0.15], [0.85, 0.75, 0.85])[:, [0, 1, 2, 1, 1]]
    regulate = coating_regulator()
    for _ in range(200):
        action = (regulate(state) if strong else 1.8 * ([0.6, 0.5] - state[:, :2])).clip(-1, 1)
        noise = random.normal(0, [0.015, 0.015, 0.0075, 0, 0], state.shape)
        state = (coating_step(state, action) + noise).clip(0, 1)
        returns -= (coating_errors(state, action) ** 2).sum(-1)
    return returns


# ---- The stirred tank. A state is Ca and T, and the move is the coolant's temperature. ----

SAMPLE_MINUTES, COLDEST, WARMEST = 26 / 60, 295.0, 302.0
START_LOW, START_HIGH = np.array([0.80, 323]), np.array([0.88, 330])
PROCESS_NOISE, SENSOR_NOISE = np.array([0.0005, 0.05]), np.array([0.00085, 0.325])


def cstr_rates(state: Array, coolant: Array) -> Array:
    concentration, temperature = state.T
    reaction = 7.2e10 * np.exp(-8750 / temperature) * concentration
    heat = 5e4 * reaction + 500 * (coolant - temperature)
    return stack(1 - concentration - reaction, 350 - temperature + heat / 239)


def cstr_step(state: Array, coolant: Array, substeps: int = 1) -> Array:
    h = SAMPLE_MINUTES / substeps
    for _ in range(substeps):
        k1 = cstr_rates(state, coolant)
        k2 = cstr_rates(state + h / 2 * k1, coolant)
        k3 = cstr_rates(state + h / 2 * k2, coolant)
        state = state + h / 6 * (k1 + 2 * k2 + 2 * k3 + cstr_rates(state + h * k3, coolant))
    return state


def cstr_errors(state: Array, target: Array, move: Array) -> Array:
    return stack((state[:, 0] - target) / 0.3, 0.1 * move / 7)


class Operator:
    def __init__(self, episodes: int) -> None:
        self.integral = np.full(episodes, 300.14)

    def move(self, seen: Array, target: Array, _held: Array) -> Array:
        push = -58.3 * (target - seen[:, 0])
        coolant = (self.integral + push).clip(COLDEST, WARMEST)
        self.integral = (self.integral + push * SAMPLE_MINUTES / 1.242).clip(COLDEST, WARMEST)
        return np.asarray(coolant)


class PredictiveController:
    """An extended Kalman filter, and nonlinear MPC by Gauss-Newton steps from the last plan."""

    HORIZON = 8

    def __init__(self, episodes: int) -> None:
        self.state = np.tile((START_LOW + START_HIGH) / 2, (episodes, 1))
        self.covariance = np.tile(np.diag((START_HIGH - START_LOW) ** 2 / 12), (episodes, 1, 1))
        self.plan = np.full((episodes, self.HORIZON), 300.0)

    def move(self, seen: Array, target: Array, held: Array) -> Array:
        trust = self.covariance @ np.linalg.inv(self.covariance + np.diag(SENSOR_NOISE**2))
        self.state += np.matvec(trust, seen - self.state)
        self.covariance -= trust @ self.covariance
        for _ in range(2):
            self.improve_plan(target, held)
        coolant, self.plan = self.plan[:, 0], np.c_[self.plan[:, 1:], self.plan[:, -1]]
        self.state, slope = linearise(lambda state: cstr_step(state, coolant, 2), self.state)
        self.covariance = slope @ self.covariance @ slope.mT + np.diag(PROCESS_NOISE**2)
        return coolant

    def improve_plan(self, target: Array, held: Array) -> None:
        def errors_of(plan: Array) -> Array:
            state, errors = self.state, []
            for coolant, move in zip(plan.T, np.diff(np.c_[held, plan]).T, strict=True):
                state = cstr_step(state, coolant)
                errors.append(cstr_errors(state, target, move))
            return np.hstack(errors)

        errors, slopes = linearise(errors_of, self.plan)
        curvature, gradient = slopes.mT @ slopes, np.vecmat(errors, slopes)
        for k in list(range(self.HORIZON)) * 20:  # coordinate descent keeps the bounds
            moved = (self.plan[:, k] - gradient[:, k] / curvature[:, k, k]).clip(COLDEST, WARMEST)
            gradient += curvature[:, k] * (moved - self.plan[:, k])[:, None]
            self.plan[:, k] = moved


def cstr_returns(episodes: int, strong: bool) -> Array:
    random, returns = np.random.default_rng(0), np.zeros(episodes)
    controller = PredictiveController(episodes) if strong else Operator(episodes)
    state, held = random.uniform(START_LOW, START_HIGH, (episodes, 2)), np.zeros(episodes)
    for time, target in enumerate(random.uniform(0.85, 0.90, (3, episodes)).repeat(20, axis=0)):
        seen = random.normal(state, SENSOR_NOISE)
        if time == 0:  # the coolant has been at the operator's first move
            held = Operator(episodes).move(seen, target, held)
        coolant = controller.move(seen, target, held)
        state = random.normal(cstr_step(state, coolant, 8), PROCESS_NOISE)
        returns -= (cstr_errors(state, target, coolant - held) ** 2).sum(-1)
        held = coolant
    return returns


PROCESSES = {"coating": ("LQR", coating_returns), "cstr": ("EKF and MPC", cstr_returns)}


def interval(values: Array) -> str:
    return f"{values.mean():.4g} ± {1.645 * values.std(ddof=1) / len(values) ** 0.5:.2g}"


def compare(process: str, episodes: int) -> None:
    with scratch() as folder:  # the best does not depend on the run, so any run will do
        log, run = collect(process, folder / "log.csv", 1000), folder / "run"
        brief = ["model.epochs=1", "policy.steps=1"]
        phorl("run", CONFIGS / f"{process}.yaml", log, "-o", run, settings=brief)
        report = evaluate(run, process, [f"evaluate.episodes={episodes}"])
    name, returns = PROCESSES[process]
    operator, theirs = returns(episodes, False), report["operator"]["return"]
    gains = returns(episodes, True) - operator
    print_row(
        process,
        interval(operator),
        f"{theirs['estimate']:.4g} ± {theirs['high'] - theirs['estimate']:.2g}",
        f"{interval(gains)} ({name})",
        f"{gain(report, 'best'):.4g}",
        f"{gain(report, 'best') / gains.mean():.3f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROCESSES, default=PROCESSES, help="processes")
    parser.add_argument("--episodes", type=int, default=8192, help="on each side (8192)")
    options = parser.parse_args()
    print_header("Process", "Operator here", "In phorl", "Gain here", "Gain of best", "Ratio")
    for process in options.only:
        compare(process, options.episodes)


if __name__ == "__main__":
    main()
