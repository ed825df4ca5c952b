#!/usr/bin/env python3
"""Learns Gymnasium's HalfCheetah from a half-trained agent's replay buffer, with no physics.

The buffer, the model and each controller are kept in the folder, and never made again.
"""

import argparse
import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import h5py
import jax
import numpy as np

import peer_sac
from common import PHORL, SEED, phorl, print_header, print_row

TASK, STATES, ACTIONS, EPISODE = "HalfCheetah-v5", 17, 6, 1000
RANDOM_STEPS, STEPS_BETWEEN_TRAINING = 5000, 250
STATE_NAMES = [f"s{i}" for i in range(STATES)]
PLANT = {
    "name": "half-cheetah",
    "sample_time": 1,
    "states": STATE_NAMES,
    "actions": {f"a{i}": {"range": [-1, 1]} for i in range(ACTIONS)},
    "reward": "logged",
    "model": {"members": 7, "hidden": [200] * 4, "history": 0, "rate": 0.001, "decay": 0.01},
}
# The published sizes, with rates that suit a hundredth of the published updates.
MOPO = ["hidden=256,256", "batch=256", "horizon=5", "real=0.05", "imagined=32", "exploration=0.089"]
MOPO += ["discount=0.98", "rate=0.001", "critic_rate=0.002", "polyak=0.02", "decay=0"]
MOPO += ["pessimism=30"]


def write_buffer(path: Path, rows: int) -> None:
    """Everything that an online SAC agent met in its first `rows` steps, in D4RL's layout."""
    task, random = gymnasium.make(TASK), np.random.default_rng(0)
    agent = peer_sac.new_agent(STATES, ACTIONS, [64, 64], seed=0)
    columns = [
        np.zeros((rows, *shape), np.float32) for shape in ([STATES], [ACTIONS], [], [STATES])
    ]
    actor = None
    for row in range(rows):
        if row % EPISODE == 0:
            state, _ = task.reset(seed=SEED + EPISODE + row)
        if row >= RANDOM_STEPS and row % STEPS_BETWEEN_TRAINING == 0:
            agent = peer_sac.train(agent, columns, row, STEPS_BETWEEN_TRAINING)
            actor = jax.tree.map(np.array, agent.actor.weights)
        if actor:
            mean, log_sd = peer_sac.forward(actor, state).reshape(2, ACTIONS)
            action = np.tanh(random.normal(mean, np.exp(log_sd.clip(-5, 2))))
        else:
            action = random.uniform(-1, 1, ACTIONS)
        following, reward, *_ = task.step(action)
        for column, value in zip(columns, (state, action, reward, following), strict=True):
            column[row] = value
        state = following
    with h5py.File(path, "w") as file:
        names = "observations", "actions", "rewards", "next_observations"
        file.update(zip(names, columns, strict=True))
        file["terminals"] = np.zeros(rows, bool)
        file["timeouts"] = np.arange(1, rows + 1) % EPISODE == 0


def drive(run: Path, episode: int) -> float:
    """The return of an episode under `phorl act`."""
    task, total = gymnasium.make(TASK), 0.0
    state, _ = task.reset(seed=SEED + episode)
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # A runner has no steady state, so there is no offset to correct.
    with subprocess.Popen([PHORL, "act", run, "--quiet", "--set=policy.drift=off"], **pipes) as act:

        def ask(cells: Any) -> list[str]:
            assert act.stdin and act.stdout
            print(*cells, sep=",", file=act.stdin, flush=True)
            return str(act.stdout.readline()).split(",")

        ask(STATE_NAMES)
        for _ in range(EPISODE):
            state, reward, *_ = task.step(np.array(ask(state)[:ACTIONS], float))
            total += float(reward)
    return total


def timed(folder: Path, make: Callable[[], float]) -> float:
    """The CPU seconds that it took to make a run folder, now or earlier."""
    record = folder.with_suffix(".seconds")
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)
        record.write_text(str(make()))
    return float(record.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="to keep the buffer and the runs in")
    parser.add_argument("--rows", type=int, default=100_000, help="in the buffer (100000)")
    parser.add_argument("--epochs", type=int, default=20, help="of the model's fit (20)")
    parser.add_argument("--updates", type=int, default=22_000, help="of mopo-sac (22000)")
    parser.add_argument("--episodes", type=int, default=10, help="for each controller (10)")
    parser.add_argument("--threads", type=int, default=1, help="for phorl (1)")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    buffer, plant, model = (options.folder / name for name in ("buffer.h5", "plant.yaml", "model"))
    if not buffer.exists():
        write_buffer(buffer, options.rows)
    plant.write_text(json.dumps(PLANT))
    threads = f"--threads={options.threads}"

    def fit() -> float:
        epochs = [f"model.epochs={options.epochs}"]
        return phorl("fit", plant, buffer, "-o", model, threads, settings=epochs).cpu_seconds

    def print_controller(algo: str, settings: list[str]) -> None:
        def train() -> float:
            shutil.copytree(model, run)
            own = [f"policy.{setting}" for setting in settings]
            return phorl("train", run, "--algo", algo, threads, settings=own).cpu_seconds

        run = options.folder / algo
        seconds = timed(run, train)
        print_returns(algo, [drive(run, episode) for episode in range(options.episodes)], seconds)

    def print_returns(name: str, returns: Any, seconds: float | None = None) -> None:
        error = np.std(returns, ddof=1) / len(returns) ** 0.5
        print_row(
            name, f"{np.mean(returns):.0f} ± {error:.0f}", f"{seconds:.0f}" if seconds else ""
        )

    with h5py.File(buffer) as file:
        logged = np.reshape(file["rewards"], (-1, EPISODE)).sum(1)
    print(f"The model took {timed(model, fit):.0f} CPU seconds.\n")
    print_header("Controller", "Return, with its standard error", "CPU s")
    print_returns("The buffer's episodes", logged)
    print_returns("Its last five", logged[-5:])
    print_controller("bc", ["steps=3000"])
    print_controller("mopo-sac", [*MOPO, f"steps={options.updates}"])


if __name__ == "__main__":
    main()
