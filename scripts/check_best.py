#!/usr/bin/env python3
"""Checks that the "best attainable" behind phorl's scores is not too low.

Each process is simulated here from its file, on phorl's random numbers, under its operator and
under a nonlinear MPC that knows the true equations. Like phorl's best, the MPC has noisy sensors,
has no preview of set points, and keeps the limits. The operator's returns should agree with phorl's
to the integrators' error, and the MPC should score no more than 1. Intervals are 90%.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np
from scipy.stats import t as student

from common import (
    CONFIGS,
    PROCESSES,
    SEED,
    collect,
    evaluate,
    phorl,
    print_header,
    print_row,
    scratch,
)
from process_file import Array, Episode, Process, Stream, Symbolic

BACK_OFF = 2.75  # standard deviations inside a limit, which 0.3% of steps pass, as phorl allows
SLACK_PRICE = 100  # of one more standard deviation, in the operator's cost of a step
RADAU_DEGREE = 3
COLLOCATION = {  # Newton's tolerance is absolute, so large states never meet it
    "number_of_finite_elements": 2,
    "rootfinder_options": {"max_iter": 10, "error_on_fail": False},
}
IPOPT = {
    "print_level": 0,
    "sb": "yes",
    "tol": 1e-5,
    "max_iter": 100,
    "mu_init": 1e-4,
    "warm_start_init_point": "yes",
}


class Filter:
    """An extended Kalman filter. `window` is what was seen, with the states as estimated."""

    def __init__(self, process: Process) -> None:
        self.process = p = process
        window = ca.MX.sym("window", len(p.names), p.depth + 1)
        noise = ca.MX.sym("noise", p.states.stop)
        state = p.stepper("collocation", COLLOCATION)(window, noise)
        slopes = [ca.jacobian(state, window)[:, p.states], ca.jacobian(state, noise)]
        self.linearise = ca.Function("linearise", [window, noise], [state, *slopes])
        self.starts = np.array([p.first_row(Stream(i))[p.states] for i in range(500)])

    def start(self, episode: Episode) -> None:
        self.state, self.covariance = self.starts.mean(0), np.atleast_2d(np.cov(self.starts.T))
        self.window = episode.seen.copy()
        self.correct(episode)

    def correct(self, episode: Episode) -> None:
        p = self.process
        noise = np.abs(p.sensor_noise[p.states] * p.scale_of_noise(self.state))
        innovation = self.covariance + np.diag(noise**2)
        sizes = np.sqrt(np.diag(innovation)) + 1e-100
        scale = np.outer(sizes, sizes)
        trust = self.covariance @ (np.linalg.pinv(innovation / scale, 1e-9) / scale)
        seen = episode.seen[p.states, 0]
        self.state = np.where(noise > 0, self.state + trust @ (seen - self.state), seen)
        self.covariance = self.covariance - trust @ self.covariance
        earlier, self.window = self.window[p.states, :-1], episode.seen.copy()
        self.window[p.states] = np.c_[self.state, earlier]

    def predict(self, moves: Array) -> None:
        p = self.process
        self.window[p.actions, 0] = moves
        state, by_state, by_noise = (value.full() for value in self.linearise(self.window, 0))
        disturbance = by_noise * p.process_noise[p.states]
        self.state = state.ravel()
        self.covariance = by_state @ self.covariance @ by_state.T + disturbance @ disturbance.T


class Problem:
    """Gathers a nonlinear programme."""

    def __init__(self) -> None:
        self.variables: list[Symbolic] = []
        self.constraints: list[Symbolic] = []
        self.guesses: list[Symbolic] = []
        self.bounds: dict[str, list[float]] = {"lbx": [], "ubx": [], "lbg": [], "ubg": []}

    def variable(self, guess: Symbolic, size: Array, low: Any = -np.inf, high: Any = np.inf) -> Any:
        self.variables.append(ca.SX.sym("variable", len(size)))
        self.guesses.append(guess / ca.DM(size))
        self.bounds["lbx"] += list(low / size)
        self.bounds["ubx"] += list(high / size)
        return self.variables[-1] * ca.DM(size)

    def require(self, values: Symbolic, low: float = 0, high: float = 0) -> None:
        self.constraints.append(values)
        self.bounds["lbg"] += [low] * values.numel()
        self.bounds["ubg"] += [high] * values.numel()


class PredictiveController:
    """Radau collocation, which stiff processes need, with soft limits, solved by IPOPT."""

    def __init__(self, process: Process, horizon: int, step_cost: float) -> None:
        self.process, self.filter, self.failures = process, Filter(process), 0
        p, problem = process, Problem()
        self.sizes = np.abs(self.filter.starts).max(0) + 1e-9
        window = first = ca.SX.sym("window", len(p.names), p.depth + 1)
        state = ca.SX.sym("state", p.states.stop)
        excess = ca.vertcat(p.limits(state, window), p.stops(state, window))
        self.excess = ca.Function("excess", [state, window], [excess])
        self.normals = ca.Function("normals", [state, window], [ca.jacobian(excess, state)])
        spreads, cost = ca.SX.sym("spreads", excess.numel()), 0
        for _ in range(p.steps if p.batch else horizon):
            counts = window[p.elapsed, 0] < (p.steps - 0.5) * p.dt if p.batch else 1
            window, reward, slack = self.add_step(problem, first, window, spreads)
            cost += SLACK_PRICE * slack - counts * reward / step_cost
        programme = {
            "x": ca.vcat(problem.variables),
            "p": ca.veccat(first, spreads),
            "f": cost,
            "g": ca.vcat(problem.constraints),
        }
        options = {"ipopt": IPOPT, "print_time": False, "show_eval_warnings": False}
        self.solve = ca.nlpsol("solve", "ipopt", programme, options)
        self.guess = ca.Function("guess", [first], [ca.vcat(problem.guesses)])
        self.bounds = {key: ca.DM(values) for key, values in problem.bounds.items()}

    def add_step(
        self, problem: Problem, first: Symbolic, window: Symbolic, spreads: Symbolic
    ) -> Any:
        """Gives the next window, in which the signals hold, then the reward and the slack."""
        p, window, sizes = self.process, ca.SX(window), ca.DM(self.sizes)
        moves = problem.variable(first[p.actions, 1], p.high - p.low, p.low, p.high)
        window[p.actions, 0] = moves
        for i in np.flatnonzero(p.max_change < p.high - p.low).tolist():
            problem.require((moves - window[p.actions, 1])[i] / p.max_change[i], -1, 1)
        state = window[p.states, 0]
        if p.has_rates:
            points = [problem.variable(first[p.states, 0], self.sizes) for _ in range(RADAU_DEGREE)]
            weights = ca.collocation_coeff(ca.collocation_points(RADAU_DEGREE, "radau"))[0]
            for point, slope in zip(
                points, ca.horzsplit(ca.hcat([state, *points]) @ weights), strict=True
            ):
                problem.require((slope - p.dt * p.rates(point, window)) / sizes)
            state = p.update(points[-1], window, 0)
        else:
            state = problem.variable(first[p.states, 0], self.sizes)
            problem.require((state - p.update(window[p.states, 0], window, 0)) / sizes)
        slack = problem.variable(ca.SX.zeros(spreads.numel()), np.ones(spreads.numel()), 0)
        problem.require(self.excess(state, window) + spreads * (BACK_OFF - slack), -np.inf)
        row = window[:, 0]
        row[p.states] = state
        row[p.elapsed] += p.dt
        return ca.horzcat(row, window[:, :-1]), p.reward(state, window), ca.sum1(slack)

    def move(self, episode: Episode) -> Array:
        p, estimate = self.process, self.filter
        if episode.time == 0:
            estimate.start(episode)
            self.plan = {"x0": self.guess(estimate.window)}
            doubt = estimate.covariance
        else:
            estimate.predict(episode.seen[p.actions, 1])
            doubt = estimate.covariance  # of a prediction one sample ahead
            estimate.correct(episode)
        normals = self.normals(estimate.state, estimate.window).full()
        spreads = np.sqrt(np.diag(normals @ doubt @ normals.T))
        found = self.solve(p=np.r_[estimate.window.ravel("F"), spreads], **self.plan, **self.bounds)
        self.failures += not self.solve.stats()["success"]
        self.plan = {f"{key}0": found[key] for key in ("x", "lam_x", "lam_g")}
        return np.asarray(found["x"].full().ravel()[: len(p.low)] * (p.high - p.low))


def simulate(process: Process, index: int, move: Callable[[Episode], Array]) -> Array:
    """An episode's return, its steps outside a limit, and whether it tripped."""
    episode, sums = Episode(process, SEED, index), np.zeros(3)
    while episode.time < process.steps and not sums[2]:
        sums += episode.step(move(episode))
    return sums


def operator_returns(process: Process, episodes: int) -> Array:
    return np.array([simulate(process, i, lambda e: e.operate()[0])[0] for i in range(episodes)])


def ask_phorl(name: str, settings: list[str]) -> Any:
    with scratch() as folder:  # the best does not depend on the run, so any run will do
        log, run = collect(name, folder / "log.csv", 300), folder / "run"
        brief = ["model.epochs=1", "policy.steps=1"]
        phorl("run", CONFIGS / f"{name}.yaml", log, "-o", run, settings=brief)
        return evaluate(run, name, settings)


def ratio(gains: Array, attainable: Array) -> str:
    """With the delta method's interval."""
    score = gains.mean() / attainable.mean()
    error = (gains - score * attainable).std(ddof=1) / len(gains) ** 0.5 / abs(attainable.mean())
    return f"{score:.3f} ± {student.ppf(0.95, len(gains) - 1) * error:.3f}"


def compare(name: str, options: argparse.Namespace) -> None:
    process, deadline = Process(PROCESSES / f"{name}.yaml"), time.process_time() + options.seconds
    step_cost = abs(operator_returns(process, 2).mean()) / process.steps
    controller = PredictiveController(process, options.horizon, step_cost)
    outcomes: list[Array] = []
    while len(outcomes) < 2 or time.process_time() < deadline:
        outcomes.append(simulate(process, len(outcomes), controller.move))
    episodes, (mpc, outside, trips) = len(outcomes), np.transpose(outcomes)
    report = ask_phorl(name, [f"evaluate.episodes={episodes}", *options.set])
    theirs, best = (np.array(report[driver]["returns"]) for driver in ("operator", "best"))
    ours, violations = operator_returns(process, episodes), report["best"].get("violations", {})
    print_row(
        name,
        episodes,
        f"{np.abs(ours / theirs - 1).max():.0e}",
        *(f"{returns.mean():.4g}" for returns in (ours, best, mpc)),
        ratio(mpc - ours, best - theirs),
        f"{sum(violations.values()):.2%}, {outside.mean() / process.steps:.2%}",
        f"{report['best']['trips']:.0%}, {trips.mean():.0%}",
        f"{controller.failures / (episodes * process.steps):.1%}",
    )


def main() -> None:
    names = sorted(path.stem for path in PROCESSES.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="processes")
    parser.add_argument("--seconds", type=float, default=20, help="of CPU for each MPC (20)")
    parser.add_argument("--horizon", type=int, default=15, help="the MPC's, but for batches (15)")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="for phorl's best"
    )
    options = parser.parse_args()
    print_header(
        *("Process", "Episodes", "Simulators differ by", "Operator", "Best", "MPC", "MPC's score"),
        *("Outside (best, MPC)", "Trips (best, MPC)", "Moves unsolved"),
    )
    for name in options.only:
        compare(name, options)


if __name__ == "__main__":
    main()
