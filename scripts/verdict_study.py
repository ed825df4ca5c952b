#!/usr/bin/env python3
"""Sets the verdict from the log alone beside the truth, and prints a Markdown table.

Each case spoils the ordinary job in one way, by the same rule on every process. The runs of a
case go through the processes in turn, each with a new seed.
"""

import argparse
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from common import CONFIGS, CORES, PROCESSES, phorl, print_header, print_row, scratch


@dataclass
class Job:
    plant: Any
    process: Any
    seed: int
    variety: int  # counts the earlier runs of this case on this process
    rows: int = 4000

    def replace_action(self, file: Any, replacement: Callable[[str, float, float], str]) -> str:
        """In the file's equations, for one of the actions, whose name is returned."""
        actions = self.process["actions"]
        action = list(actions)[self.variety % len(actions)]
        low, high = map(float, actions[action]["range"])
        text = f"({replacement(action, (low + high) / 2, high - low)})"
        for name, equation in file["equations"].items():
            file["equations"][name] = re.sub(rf"\b{action}\b", text, str(equation))
        return str(action)


def ordinary(job: Job) -> None:
    """4,000 rows, and the engineer's partial physics."""


def wrong_physics(job: Job) -> None:
    """An action's effect is half, a fifth or the reverse of what it should be, with no laws."""
    factor = [0.5, -1, 0.2][job.seed % 3]
    job.replace_action(
        job.plant, lambda name, middle, _: f"{middle} + {factor} * ({name} - {middle})"
    )
    job.plant.pop("laws", None)


def no_excitation(job: Job) -> None:
    """No dither, and every set point stays at one value."""
    job.process["parameters"]["excitation"] = 0
    signals = job.process["process"].get("signals", {})
    for name in job.process.get("setpoints", []):
        if isinstance(signals[name], dict):
            signals[name] = sum(signals[name]["uniform"]) / 2


def tiny_log(job: Job) -> None:
    """60 to 200 rows."""
    job.rows = [60, 100, 200][job.seed % 3]


def hidden_disturbance(job: Job) -> None:
    """An upset of a tenth of an action's range is not logged, but the operator cancels it.

    The dither, which is all that shows the true effect, is from ordinary to a tenth of that.
    """
    action = job.replace_action(job.process, lambda name, _, width: f"{name} + {width} * upset")
    low, high = job.process["actions"][action]["range"]
    job.process["parameters"]["excitation"] = [1, 0.3, 0.1][job.variety % 3]
    section = job.process["process"]
    job.process["inputs"] = job.process.get("inputs", {}) | {"upset": {}}
    upset = {"normal": [0, 0.1], "within": [-0.2, 0.2], "hold": [1, 4, 15][job.seed // 2 % 3]}
    section["signals"] = section.get("signals", {}) | {"upset": upset}
    section["operator"][action]["move"] = (
        f"{section['operator'][action]['move']} - {high - low} * upset"
    )


CASES = [ordinary, wrong_physics, no_excitation, tiny_log, hidden_disturbance]


@dataclass(frozen=True)
class Result:
    process: str
    judged: Any  # the summary of `phorl run`
    true: Any  # that of `phorl evaluate --process`

    def verdict(self, verdict: str) -> bool:
        return bool(self.judged["verdict"] == verdict)

    def worse_than(self, gain: str) -> bool:
        return bool(self.true[gain]["high"] < 0)

    @property
    def covered(self) -> bool:
        gain, truth = self.judged["gain"], self.true["gain_over_logged"]["estimate"]
        return gain["low"] is None or bool(gain["low"] <= truth <= gain["high"])


def attempt(case: Callable[[Job], None], name: str, seed: int, variety: int) -> Result:
    files = [
        yaml.safe_load((folder / f"{name}.yaml").read_text()) for folder in (CONFIGS, PROCESSES)
    ]
    job = Job(files[0], files[1], seed, variety)
    case(job)
    with scratch() as folder:
        plant, process, log, run = (
            folder / n for n in ["plant.yaml", "true.yaml", "log.csv", "run"]
        )
        plant.write_text(yaml.safe_dump(job.plant, sort_keys=False))
        process.write_text(yaml.safe_dump(job.process, sort_keys=False))
        options = ["--seed", seed, "--threads=1", "--json"]
        phorl("collect", process, "-o", log, "--rows", job.rows, *options)
        judged = phorl("run", plant, log, "-o", run, *options).json
        settings = ["evaluate.best_steps=0", "evaluate.episodes=256"]
        true = phorl("evaluate", run, "--process", process, *options, settings=settings).json
    return Result(name, judged, true)


def share(results: list[Result], test: Callable[[Result], bool]) -> str:
    return f"{sum(map(test, results))} of {len(results)}"


def report(case: str, results: list[Result]) -> None:
    better = [result for result in results if result.verdict("better")]
    gainers = [result for result in results if result.true["gain"]["low"] > 0]
    print_row(
        case.replace("_", " "),
        *(
            sum(result.verdict(word) for result in results)
            for word in ["better", "unproven", "worse"]
        ),
        sum(result.worse_than("gain_over_logged") for result in better),
        sum(result.worse_than("gain") for result in better),
        share(gainers, lambda result: result.verdict("better")),
        share(results, lambda result: result.covered),
    )


def main() -> None:
    names = sorted(path.stem for path in PROCESSES.glob("*.yaml"))
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=cases, default=cases, help="cases")
    parser.add_argument("--processes", nargs="+", choices=names, default=names)
    parser.add_argument("--runs", type=int, default=50, help="of each case (50)")
    parser.add_argument("--details", type=Path, help="a file for each run's own figures")
    options = parser.parse_args()
    wrong = ["`better`, yet below the log", "`better`, yet below the operator"]
    found = ["Real gains called `better`", "Interval holds the gain"]
    print_header("Case", "`better`", "`unproven`", "`worse`", *wrong, *found)
    count = len(options.processes)
    for name in options.only:
        with ThreadPoolExecutor(len(CORES)) as pool:
            runs = [
                pool.submit(attempt, cases[name], options.processes[i % count], i, i // count)
                for i in range(options.runs)
            ]
        results = [run.result() for run in runs]
        report(name, results)
        if options.details:
            with options.details.open("a") as file:
                yaml.safe_dump_all(
                    [{"case": name} | vars(r) for r in results], file, explicit_start=True
                )


if __name__ == "__main__":
    main()
