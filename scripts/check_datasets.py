#!/usr/bin/env python3
"""Checks `phorl import` on files from the real Minari, d3rlpy and h5py, and the reverse in d3rlpy.

Each library writes random episodes and says which transitions they hold. Install the libraries
from scripts/requirements.txt.
"""

import logging
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import d3rlpy
import h5py
import minari
import numpy as np
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer
from numpy.typing import NDArray

from common import CONFIGS, PHORL, ROOT, phorl, scratch

Arrays = dict[str, NDArray[Any]]
STEPS = ("observations", "actions", "rewards", "next_observations")
LENGTHS = [5, 9, 3, 12, 7, 4, 8, 6, 10, 5, 11, 6]  # over ten, so that names sort out of order
RANDOM = np.random.default_rng(0)


def box(*shape: int) -> Any:
    return spaces.Box(-np.inf, np.inf, shape, np.float64, seed=int(RANDOM.integers(1000)))


def check(title: str, source: Path, expected: Arrays) -> None:
    output = source.parent / "imported.h5"
    phorl("import", source, "-o", output, "--force")
    with h5py.File(output) as file:
        for name, array in expected.items():
            np.testing.assert_array_equal(file[name][:], array, err_msg=f"{title}: {name}")
    print(f"{title}: {len(expected['rewards'])} transitions agree")


def check_refusal(title: str, source: Path, words: str) -> None:
    command: list[str | Path] = [PHORL, "import", source, "-o", source.parent / "refused.h5"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 2 or words not in done.stderr:
        sys.exit(f"{title}: expected a refusal with '{words}', but got: {done.stderr}")
    print(f"{title}: refused by name")


def gather(samples: list[Any]) -> Any:
    """Samples of a space, as Minari's buffers hold them."""
    if isinstance(samples[0], dict):
        return {key: gather([sample[key] for sample in samples]) for key in samples[0]}
    if isinstance(samples[0], tuple):
        return tuple(gather(list(parts)) for parts in zip(*samples, strict=True))
    return samples if isinstance(samples[0], str) else np.array(samples)


def write_minari(folder: Path, name: str, seen: Any, moved: Any) -> Any:
    buffers = [
        EpisodeBuffer(
            observations=gather([seen.sample() for _ in range(steps + 1)]),
            actions=gather([moved.sample() for _ in range(steps)]),
            rewards=list(RANDOM.normal(size=steps)),
            terminations=[False] * (steps - 1) + [episode % 3 == 0],
            truncations=[False] * (steps - 1) + [episode % 3 != 0],
        )
        for episode, steps in enumerate(LENGTHS)
    ]
    os.environ["MINARI_DATASETS_PATH"] = str(folder)
    minari.create_dataset_from_buffers(name, buffers, observation_space=seen, action_space=moved)
    return minari.load_dataset(name)


def flatten(space: Any, values: Any) -> NDArray[Any]:
    if isinstance(space, spaces.Dict):
        return np.hstack([flatten(part, values[key]) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return np.hstack([flatten(part, values[i]) for i, part in enumerate(space)])
    return np.reshape(values, (len(values), -1))


def minari_transitions(dataset: Any, space: Any) -> Arrays:
    """Some versions of Gymnasium sort a Dict on loading, so the space is the one written."""
    episodes = list(dataset.iterate_episodes())
    seen = [flatten(space, episode.observations) for episode in episodes]
    return {
        "observations": np.vstack([states[:-1] for states in seen]),
        "next_observations": np.vstack([states[1:] for states in seen]),
        "actions": np.vstack([flatten(dataset.action_space, e.actions) for e in episodes]),
        "rewards": np.hstack([episode.rewards for episode in episodes]),
        "terminals": np.hstack([episode.terminations for episode in episodes]),
        "timeouts": np.hstack([episode.truncations for episode in episodes]),
    }


def check_minari(folder: Path) -> None:
    nested = spaces.Dict([("speed", box(2, 2)), ("goal", spaces.Tuple([box(1)] * 11))])
    for name, seen in {"box": box(3), "nested": nested}.items():
        dataset = write_minari(folder, f"{name}-v0", seen, box(2))
        check(f"Minari, {name}", folder / f"{name}-v0", minari_transitions(dataset, seen))
    refused = {
        "Discrete": (box(3), spaces.Discrete(4)),
        "Text": (spaces.Text(5), box(1)),
        "images": (spaces.Box(0, 255, (64, 64, 3), np.uint8), box(1)),
    }
    for name, pair in refused.items():
        write_minari(folder, f"{name}-v0", *pair)
        check_refusal(f"Minari, {name}", folder / f"{name}-v0/data/main_data.hdf5", name)


def random_steps() -> Arrays:
    rows, ends = sum(LENGTHS), np.cumsum(LENGTHS) - 1
    return {
        "observations": RANDOM.normal(size=(rows, 4)).astype(np.float32),
        "actions": RANDOM.normal(size=(rows, 2)).astype(np.float32),
        "rewards": RANDOM.normal(size=rows).astype(np.float32),
        "terminals": np.isin(np.arange(rows), ends[::2]),
        "timeouts": np.isin(np.arange(rows), ends[1::2]),
    }


def check_d3rlpy(folder: Path) -> None:
    """d3rlpy invents a state after a terminal, which is no transition of the plant."""
    steps = random_steps()
    whole = steps.pop("observations")
    for name, seen in {"array": whole, "tuple": [whole[:, :1], whole[:, 1:]]}.items():
        dataset = d3rlpy.dataset.MDPDataset(seen, **steps)
        with (folder / "d3rlpy.h5").open("w+b") as file:
            dataset.dump(file)
        picked = [dataset.transition_picker(*dataset.buffer[i]) for i in range(len(dataset.buffer))]
        columns = zip(
            *(
                (np.hstack(t.observation), t.action, t.reward[0], np.hstack(t.next_observation))
                for t in picked
                if not t.terminal
            ),
            strict=True,
        )
        expected = {key: np.array(column) for key, column in zip(STEPS, columns, strict=True)}
        check(f"d3rlpy, {name}", folder / "d3rlpy.h5", expected)


def write_flat(path: Path, steps: Arrays, compression: str = "gzip") -> Path:
    with h5py.File(path, "w") as file:
        for name, array in steps.items():
            file.create_dataset(name, data=array, compression=compression)
        file["metadata/algorithm"] = np.bytes_("SAC")
    return path


def check_d4rl(folder: Path) -> None:
    steps = random_steps()
    goes_on = ~(steps["terminals"] | steps["timeouts"])
    following = np.roll(steps["observations"], -1, 0)
    whole = steps | {"next_observations": np.where(goes_on[:, None], following, np.float32(7))}
    check("D4RL", write_flat(folder / "flat.h5", whole), whole)
    inner = {name: whole[name][goes_on] for name in (*STEPS, "terminals")}
    check("D4RL, no next_observations", write_flat(folder / "flat.h5", steps), inner)
    check_refusal("D4RL, LZF", write_flat(folder / "flat.h5", steps, "lzf"), "lzf")


def check_training(folder: Path) -> None:
    output = folder / "coating.h5"
    phorl("import", CONFIGS / "coating.yaml", ROOT / "datasets/coating.csv", "-o", output)
    with h5py.File(output) as file:
        names = ("observations", "actions", "rewards", "terminals", "timeouts")
        dataset = d3rlpy.dataset.MDPDataset(**{name: file[name][:] for name in names})
    quiet = {"show_progress": False, "logger_adapter": d3rlpy.logging.NoopAdapterFactory()}
    learner = d3rlpy.algos.IQLConfig(batch_size=64).create()
    epochs = learner.fit(dataset, n_steps=100, n_steps_per_epoch=25, **quiet)
    first, last = (metrics["actor_loss"] for _, metrics in (epochs[0], epochs[-1]))
    if not last < first:
        sys.exit(f"d3rlpy did not learn from an imported file: {first} to {last}")
    print(
        f"IQL in d3rlpy on an imported log: the actor's loss falls from {first:.3g} to {last:.3g}"
    )


def main() -> None:
    warnings.simplefilter("ignore")
    d3rlpy.logging.logger.structlog.configure(
        wrapper_class=d3rlpy.logging.logger.structlog.make_filtering_bound_logger(logging.ERROR)
    )
    checks: list[Callable[[Path], None]] = [check_d4rl, check_minari, check_d3rlpy, check_training]
    for run in checks:
        with scratch() as folder:
            run(folder)


if __name__ == "__main__":
    main()
