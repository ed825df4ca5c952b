#!/usr/bin/env python3
"""Scores d3rlpy's TD3+BC, IQL and CQL on phorl's logs and episodes, and prints a Markdown table.

Scores are those of score.py. The peers see what phorl's policy sees. Their best checkpoint is
chosen by its true return, which no user could do, and their CPU time counts the updates alone.
Each result is kept as a file and never made again, so empty the folder after any change.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any

import d3rlpy
import numpy as np
import pandas as pd
import torch

from check_best import ask_phorl
from common import PROCESSES, SEED, collect, listed, print_header, print_row, scratch
from process_file import Array, Episode, Process

HISTORY = 2  # earlier rows in an observation: the least that phorl's policy sees
WIDTHS = [64, 64]
ACTOR_RATE, CRITIC_RATE = 1e-3, 2e-3
SHARED = {"batch_size": 256, "gamma": 0.9, "tau": 0.05}
TD3 = {"target_smoothing_sigma": 0.05}
CQL = {"batch_size": 128, "n_action_samples": 2, "alpha_learning_rate": 0.0}
CQL |= {"initial_temperature": 0.05, "temp_learning_rate": CRITIC_RATE}
# No one strength of conservatism suits every process, so TD3+BC and CQL enter more than once.
ALGORITHMS: dict[str, tuple[Any, Mapping[str, float]]] = {
    "td3+bc": (d3rlpy.algos.TD3PlusBCConfig, TD3 | {"alpha": 0.4}),
    "iql": (d3rlpy.algos.IQLConfig, {"expectile": 0.8, "weight_temp": 10}),
    "cql": (d3rlpy.algos.CQLConfig, CQL | {"conservative_weight": 0.25}),
    "cql-firm": (d3rlpy.algos.CQLConfig, CQL | {"conservative_weight": 3}),
    "td3+bc-firm": (d3rlpy.algos.TD3PlusBCConfig, TD3 | {"alpha": 0.1}),
    "td3+bc-bold": (d3rlpy.algos.TD3PlusBCConfig, TD3 | {"alpha": 2.5}),
}
# The scores peak before these, and then fall as the networks learn the log's noise by heart.
UPDATES = {name: 2400 if name.startswith("td3") else 1600 for name in ALGORITHMS}
CHECKPOINTS = 4
SCREENING = 12  # episodes for every checkpoint; the last and the best then meet `--episodes`

Driver = Callable[[list[Episode]], Iterable[Array]]


class Task:
    """A process and its log, in the standardised form that the peers learn from."""

    def __init__(self, name: str, rows: int, seed: int) -> None:
        self.process = p = Process(PROCESSES / f"{name}.yaml")
        p.depth = max(p.depth, HISTORY)
        p.compile()
        with scratch() as folder:
            log = pd.read_csv(collect(name, folder / "log.csv", rows, seed))
        self.states = [i for i, state in enumerate(p.names[p.states]) if state in log]
        self.worst = log["reward"].min()
        episodes = [self.transitions(episode) for _, episode in log.groupby("episode")]
        before, actions, rewards, after, ends = map(np.concatenate, zip(*episodes, strict=True))
        self.centre, self.spread = before.mean(0), before.std(0) + 1e-12
        rewards = (rewards - rewards.mean()) / rewards.std()
        columns = self.standardise(before), actions, rewards, self.standardise(after), ends
        self.columns = [column.astype(np.float32).reshape(len(ends), -1) for column in columns]

    def standardise(self, features: Array) -> Array:
        return np.asarray((features - self.centre) / self.spread)

    def features(self, windows: Array) -> Array:
        """From windows stacked on the first axis."""
        p = self.process
        states, now = windows[:, self.states], windows[:, :, 0]
        parts = [states[..., 0], np.diff(states), windows[:, p.actions, 1:], now[:, p.signals]]
        parts += [now[:, p.elapsed]] if p.batch else []
        return np.hstack([part.reshape(len(windows), -1) for part in parts])

    def action_scale(self, windows: Array) -> tuple[Array, Array]:
        """The middle and the reach of [-1, 1]: the range, or `max_change` if that is narrower."""
        p = self.process
        reach = np.minimum((p.high - p.low) / 2, p.max_change)
        middle = np.where(reach == p.max_change, windows[:, p.actions, 1], (p.low + p.high) / 2)
        return middle, reach

    def windows(self, episode: Any) -> Array:
        """The first row stands in for those before it, but for an action with a fixed start."""
        p = self.process
        rows = episode.reindex(columns=p.names).to_numpy(float, copy=True)
        rows[:, p.elapsed] = np.arange(len(rows)) * p.dt
        earlier = rows[0].copy()
        for column, name in enumerate(p.names[p.actions], p.actions.start):
            if isinstance(start := p.section["start"].get(name), int | float):
                earlier[column] = start
        padded = np.vstack([*[earlier] * HISTORY, rows])
        return np.lib.stride_tricks.sliding_window_view(padded, HISTORY + 1, axis=0)[..., ::-1]

    def transitions(self, episode: Any) -> tuple[Array, ...]:
        """Only a trip or a batch's end is terminal, and a trip pays for the steps it cuts off."""
        p, windows = self.process, self.windows(episode)
        features, (middle, reach) = self.features(windows), self.action_scale(windows)
        actions = ((windows[:, p.actions, 0] - middle) / reach).clip(-1, 1)
        rewards, ends = episode["reward"].to_numpy(copy=True)[:-1], np.zeros(len(episode) - 1)
        if "episode_end" in episode and episode["episode_end"].iloc[-1] == "terminal":
            ends[-1] = 1
            rewards[-1] += self.worst * sum(SHARED["gamma"] ** np.arange(p.steps - len(ends)))
        # As in phorl, a jump of a set point is left out: it only adds noise to the values.
        targets = windows[:, p.signals][:, len(p.file.get("inputs", [])) :]
        steady = targets[..., 0] == targets[..., 1]
        kept = ~(steady[:-1] & ~steady[1:]).any(1) | (ends > 0)
        return tuple(x[kept] for x in (features[:-1], actions[:-1], rewards, features[1:], ends))

    def sample(self, random: np.random.Generator, size: int) -> Any:
        """d3rlpy's own buffer gathers row by row, which would only add to its time."""
        rows = random.integers(len(self.columns[0]), size=size)
        before, actions, rewards, after, ends = (column[rows] for column in self.columns)
        return d3rlpy.dataset.TransitionMiniBatch(
            before, actions, rewards, after, np.zeros_like(actions), ends, np.ones_like(ends), []
        )

    def drive(self, policy: Any, episodes: list[Episode]) -> Array:
        windows = np.array([episode.seen[:, : HISTORY + 1] for episode in episodes])
        middle, reach = self.action_scale(windows)
        observations = self.standardise(self.features(windows)).astype(np.float32)
        return np.asarray(middle + reach * policy.predict(observations))


def create(algorithm: str, task: Task, updates: int) -> Any:
    config, own = ALGORITHMS[algorithm]
    decay = d3rlpy.optimizers.CosineAnnealingLRFactory(updates)
    encoder = d3rlpy.models.VectorEncoderFactory(WIDTHS, activation="swish")
    settings = {f"{net}_encoder_factory": encoder for net in ("actor", "critic", "value")}
    settings = {key: value for key, value in settings.items() if key in config.__annotations__}
    settings |= {
        "actor_learning_rate": ACTOR_RATE,
        "critic_learning_rate": CRITIC_RATE,
        "actor_optim_factory": d3rlpy.optimizers.AdamFactory(lr_scheduler_factory=decay),
        "critic_optim_factory": d3rlpy.optimizers.AdamFactory(lr_scheduler_factory=decay),
    }
    policy = config(**{**SHARED, **settings, **own}).create()
    policy.create_impl(task.centre.shape, len(task.process.low))
    return policy


def train(algorithm: str, task: Task, updates: int, seed: int) -> Iterator[tuple[Any, Any]]:
    """Gives a copy of the policy at each checkpoint, with the updates and CPU seconds so far."""
    d3rlpy.seed(seed)
    policy, random, seconds = create(algorithm, task, updates), np.random.default_rng(seed), 0.0
    for checkpoint in range(1, CHECKPOINTS + 1):
        start = time.process_time()
        while policy.grad_step < updates * checkpoint // CHECKPOINTS:
            policy.update(task.sample(random, policy.batch_size))
        seconds += time.process_time() - start
        copy = create(algorithm, task, updates)
        copy.copy_policy_from(policy)
        yield copy, {"updates": policy.grad_step, "cpu_seconds": seconds}


def simulate(process: Process, count: int, drive: Driver) -> Array:
    """Each step's reward in each episode, with NaN for the steps that a trip cuts off."""
    running = {index: Episode(process, SEED, index) for index in range(count)}
    rewards = np.full((count, process.steps), np.nan)
    for step in range(process.steps):
        for index, moves in zip(list(running), drive(list(running.values())), strict=True):
            rewards[index, step], _, tripped = running[index].step(moves)
            if tripped:
                del running[index]
        if not running:
            break
    return rewards


def find_reference(name: str) -> Any:
    """phorl's returns for the operator and the best, once the simulator here has matched them."""
    report, process = ask_phorl(name, []), Process(PROCESSES / f"{name}.yaml")
    operator, best = (report[driver]["returns"] for driver in ("operator", "best"))
    rewards = simulate(process, len(operator), lambda each: (e.operate()[0] for e in each))
    difference = np.abs(rewards.sum(1) / operator - 1).max()
    if not difference < 1e-4:
        sys.exit(f"{name}: the operator trips, or its returns differ from phorl's ({difference})")
    return {"operator": operator, "best": best, "worst": rewards.min(), "difference": difference}


def judge(task: Task, policy: Any, reference: Any, count: int) -> dict[str, float]:
    """As in phorl, the steps that a trip cuts off earn the worst reward that was met."""
    rewards = simulate(task.process, count, partial(task.drive, policy))
    returns = np.nan_to_num(rewards, nan=min(np.nanmin(rewards), reference["worst"])).sum(1)
    operator, best = (np.take(reference[who], range(count)).mean() for who in ("operator", "best"))
    score = (returns.mean() - operator) / (best - operator)
    return {"episodes": count, "score": score, "trips": np.isnan(rewards[:, -1]).mean()}


def measure(name: str, algorithm: str, seed: int, options: argparse.Namespace) -> Any:
    reference = cached(options.results / f"{name}.json", partial(find_reference, name))
    task = Task(name, options.rows, seed)
    policies, costs = zip(*train(algorithm, task, UPDATES[algorithm], seed), strict=True)
    curve = [
        cost | judge(task, policy, reference, SCREENING)
        for policy, cost in zip(policies, costs, strict=True)
    ]
    chosen = sorted({int(np.argmax([point["score"] for point in curve])), CHECKPOINTS - 1})
    finals = [costs[i] | judge(task, policies[i], reference, options.episodes) for i in chosen]
    return {"curve": curve, "last": finals[-1], "best": max(finals, key=itemgetter("score"))}


def cached(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def read_results(folder: Path, name: str, algorithm: str) -> list[Any]:
    """One for each seed that has been run."""
    paths = sorted(folder.glob(f"{name}.{algorithm}.*.json"))
    return [json.loads(path.read_text()) for path in paths]


def print_summary(name: str, algorithm: str, results: list[Any]) -> None:
    def middle(checkpoint: str, key: str) -> float:
        return float(median(result[checkpoint][key] for result in results))

    counts = ["updates", "episodes"]
    curves = [[point["score"] for point in result["curve"]] for result in results]
    print_row(
        *(name, algorithm, len(results), *(f"{middle('last', key):.0f}" for key in counts)),
        *(f"{middle('last', 'score'):.3f}", f"{middle('last', 'cpu_seconds'):.1f}"),
        *(f"{middle('best', 'score'):.3f}", f"{middle('best', 'cpu_seconds'):.1f}"),
        f"{middle('best', 'trips'):.0%}",
        listed(np.median(curves, axis=0), ".2f"),
    )


def main() -> None:
    names = sorted(path.stem for path in PROCESSES.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True, help="a folder to keep them in")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="processes")
    parser.add_argument("--algos", nargs="+", choices=ALGORITHMS, default=list(ALGORITHMS))
    parser.add_argument("--seeds", type=int, default=1, help="how many; 0 only prints (1)")
    parser.add_argument("--rows", type=int, default=4000, help="in each log (4000)")
    parser.add_argument("--episodes", type=int, default=128, help="the first of phorl's 128 (128)")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for seed, algorithm, name in product(range(options.seeds), options.algos, options.only):
        path = options.results / f"{name}.{algorithm}.{seed}.json"
        cached(path, partial(measure, name, algorithm, seed, options))
    print_header(
        *("Process", "Peer", "Seeds", "Updates", "Episodes", "Last (median)", "CPU s"),
        *("Best (median)", "CPU s", "Trips (best)", f"Each checkpoint, on {SCREENING} episodes"),
    )
    for name, algorithm in product(options.only, options.algos):
        if results := read_results(options.results, name, algorithm):
            print_summary(name, algorithm, results)


if __name__ == "__main__":
    main()
