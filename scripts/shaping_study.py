#!/usr/bin/env python3
"""Measures what reward shaping does to a policy on the true process, and prints Markdown tables.

Each seed collects a log and fits one model, on which every variant is then trained.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from common import CONFIGS, listed, phorl, print_header, print_row, scratch

STUDIES = CONFIGS / "studies"


@dataclass(frozen=True)
class Trial:
    train: Any
    truth: Any

    def earned(self, driver: str) -> float:
        """Reward per step on the true process."""
        return float(self.truth[driver]["return"]["estimate"] / self.truth["steps"])


def trials_of_seed(name: str, seed: int, variants: dict[str, list[str]]) -> dict[str, Trial]:
    process = STUDIES / f"{name}-process.yaml"
    trials = {}
    with scratch() as folder:
        log, run = folder / "log.csv", folder / "run"
        options = ["--seed", seed, "--threads=1", "--json"]
        phorl("collect", process, "-o", log, *options)
        phorl("fit", STUDIES / f"{name}.yaml", log, "-o", run, *options)
        for variant, settings in variants.items():
            train = phorl("train", run, *options, settings=settings)
            truth = phorl(
                "evaluate", run, "--process", process, *options, settings=["evaluate.best_steps=0"]
            )
            trials[variant] = Trial(train.json, truth.json)
    return trials


def study(
    name: str,
    seeds: int,
    variants: dict[str, list[str]],
    columns: dict[str, tuple[str, Callable[[Trial], float]]],
) -> None:
    """A row for each variant. A column has a format and a measure, and lists every seed's."""
    results = [trials_of_seed(name, seed, variants) for seed in range(seeds)]
    print_header(name.capitalize(), *columns)
    for variant in variants:
        trials = [result[variant] for result in results]
        print_row(variant, *(listed(map(of, trials), form) for form, of in columns.values()))
    operator = listed((next(iter(r.values())).earned("operator") for r in results), ".3f")
    print(f"\nThe operator earns {operator} a step.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many (3)")
    seeds = parser.parse_args().seeds
    study(
        "exotherm",
        seeds,
        {
            "Shaping off": ["shaping.terms.hot.weight=0", "policy.filter=off"],
            "Calibrated weight": ["shaping.limits=fixed", "policy.filter=off"],
            "Priced (default)": ["policy.filter=off"],
        },
        {
            "Weight": (".3g", lambda t: t.train["shaping"]["hot"]["weight"]),
            "True steps outside": (".2%", lambda t: t.truth["policy"]["violations"]["hot"]),
            "True reward": (".3f", lambda t: t.earned("policy")),
        },
    )
    study(
        "stripper",
        seeds,
        {"No balance term": ["shaping.terms.balance.weight=0"], "Balance term": []},
        {
            "Model's steps broken": (".1%", lambda t: balance(t)["share"]),
            "Mean violation": (".2g", lambda t: balance(t)["violation"]),
            "Promised reward": (".3f", lambda t: t.train["in_model"]["reward"]),
            "True reward": (".3f", lambda t: t.earned("policy")),
        },
    )


def balance(trial: Trial) -> Any:
    return trial.train["shaping"]["balance"]["rollouts"]


if __name__ == "__main__":
    main()
