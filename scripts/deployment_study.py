#!/usr/bin/env python3
"""Measures the deployed controller on the benchmark processes, and prints Markdown tables."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from common import (
    CONFIGS,
    PROCESSES,
    collect,
    evaluate,
    gain,
    listed,
    phorl,
    print_header,
    print_row,
    scratch,
)

SETTLING, STEPS = 200, 600


@dataclass(frozen=True)
class Drift:
    process: str
    state: str
    what: str
    change: str  # a setting of the process, with a place for the factor
    targets: tuple[str, ...] = ()  # held still


DRIFTS = [
    Drift("coating", "T", "The heater", "equations.power={} * (heat + 1) / 2"),
    Drift(
        "cstr-limited",
        "Ca",
        "The cooling",
        "parameters.cooling={} * 2.092",
        ("Ca_sp=0.87",),
    ),
    Drift("four-tank", "h4", "A pump", "parameters.k1={} * 0.00085", ("h3_sp=0.3", "h4_sp=0.15")),
    Drift(
        "reactor",
        "h",
        "The outlet",
        "equations.d(h)=(q_in - {} * q_out) / area",
        ("Ca_sp=0.875", "h_sp=0.65"),
    ),
]


def fitted(process: str, folder: Path, seed: int = 0) -> Path:
    log = collect(process, folder / "log.csv", 4000, seed)
    phorl("fit", CONFIGS / f"{process}.yaml", log, "-o", folder / "run", "--seed", seed)
    return folder / "run"


def steady_error(run: Path, drift: Drift, factor: float) -> float:
    """The same episodes are run for two lengths, and the shorter is taken out of the longer."""
    settings = [drift.change.format(factor), "evaluate.best_steps=0", "evaluate.episodes=16"]
    settings += [f"process.signals.{target}" for target in drift.targets]

    def squares(steps: int) -> float:
        report = evaluate(run, drift.process, [*settings, f"process.steps={steps}"])
        return steps * float(report["policy"]["tracking"][drift.state]["rmse"]) ** 2

    return float(((squares(STEPS) - squares(SETTLING)) / (STEPS - SETTLING)) ** 0.5)


def study_drift(options: argparse.Namespace) -> None:
    print_header("Process", "Changed", "State", "Unchanged", "-15%, +15%", "With `drift: off`")
    for drift in DRIFTS:
        with scratch() as folder:
            run, errors = fitted(drift.process, folder), []
            for setting in ["policy.drift=on", "policy.drift=off"]:
                phorl("train", run, "--algo", options.algo, settings=[setting])
                errors.append([steady_error(run, drift, factor) for factor in [1, 0.85, 1.15]])
        (usual, *on), (_, *off) = errors
        names = f"`{drift.process}`", drift.what, f"`{drift.state}`"
        print_row(*names, f"{usual:.2g}", listed(on, ".2g"), listed(off, ".2g"))


def study_limits(options: argparse.Namespace) -> None:
    print_header("Process", "Score", "Steps outside the limits")
    for process in ["cstr-limited", "evaporator"]:
        reports = []
        for seed in range(options.seeds):
            with scratch() as folder:
                run = fitted(process, folder, seed)
                phorl("train", run, "--algo", options.algo, "--seed", seed)
                reports.append(evaluate(run, process, ["evaluate.best_steps=0"] if seed else []))
        scores = [gain(report, "policy") / gain(reports[0], "best") for report in reports]
        outside = [sum(report["policy"]["violations"].values()) for report in reports]
        print_row(f"`{process}`", listed(scores, ".3f"), listed(outside, ".2%"))


def study_planner(options: argparse.Namespace) -> None:
    print_header("Process", "Score", "Steps outside the limits")
    scores = []
    for process in sorted(path.stem for path in PROCESSES.glob("*.yaml")):
        with scratch() as folder:
            run = fitted(process, folder)
            phorl("train", run, "--algo=mppi", settings=["policy.steps=120"])  # with no verdict
            report = evaluate(run, process, [f"evaluate.episodes={options.episodes}"])
        scores.append(report["score"])
        outside = report["policy"].get("violations", {}).values()
        print_row(f"`{process}`", f"{scores[-1]:.3f}", f"{sum(outside):.2%}" if outside else "")
    print_row("Mean", f"{mean(scores):.3f}", "")


def main() -> None:
    studies = {"limits": study_limits, "drift": study_drift, "planner": study_planner}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=studies, default=studies, help="tables")
    parser.add_argument("--algo", default="auto", help="for the limits and drift (auto)")
    parser.add_argument("--seeds", type=int, default=3, help="for the limits (3)")
    parser.add_argument("--episodes", type=int, default=16, help="for the planner (16)")
    options = parser.parse_args()
    for name in options.only:
        studies[name](options)
        print()


if __name__ == "__main__":
    main()
