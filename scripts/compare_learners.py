#!/usr/bin/env python3
"""Sets phorl beside the results that peer_d3rlpy.py has kept, and prints Markdown tables.

Both sides learn from the same log, on one thread, and meet the same episodes. `default` is the
whole `run` with its verdict, and `no-physics` is the same without the states' equations, or laws.
"""

import argparse
import json
from operator import itemgetter
from pathlib import Path
from statistics import mean
from typing import Any

import yaml

from common import (
    CONFIGS,
    Outcome,
    collect,
    evaluate,
    gain,
    phorl,
    print_header,
    print_row,
    scratch,
)

PEERS = {"td3bc": "td3+bc", "iql": "iql", "cql": "cql"}
ENTRIES = ["default", "no-physics", *PEERS, "combo", "mopo-sac", "morel-sac"]


def without_physics(process: str, path: Path) -> Path:
    plant = yaml.safe_load((CONFIGS / f"{process}.yaml").read_text())
    plant["equations"] = {key: text for key, text in plant["equations"].items() if "(" not in key}
    plant["parameters"] = {
        name: value["value"] if isinstance(value, dict) else value
        for name, value in plant.get("parameters", {}).items()
    }
    kept = {key: section for key, section in plant.items() if section != {} and key != "laws"}
    path.write_text(yaml.safe_dump(kept, sort_keys=False))
    return path


def measure(process: str, entry: str, results: Path) -> tuple[float, Outcome]:
    reference = json.loads((results / f"{process}.json").read_text())
    with scratch() as folder:
        plant, run = CONFIGS / f"{process}.yaml", folder / "run"
        plant = without_physics(process, folder / "plant.yaml") if entry == "no-physics" else plant
        algo = [] if entry in ("default", "no-physics") else ["--algo", entry]
        log = collect(process, folder / "log.csv", 4000)
        outcome = phorl("run", plant, log, "-o", run, "--threads=1", "--json", *algo)
        report = evaluate(run, process, ["evaluate.best_steps=0"])
    return gain(report, "policy") / (mean(reference["best"]) - mean(reference["operator"])), outcome


def peer_results(results: Path, process: str, peer: str = "*") -> list[Any]:
    return [json.loads(path.read_text()) for path in results.glob(f"{process}.{peer}.0.json")]


def peer_cells(results: Path, process: str, entries: list[str]) -> list[tuple[float, float]]:
    """The best checkpoint of any peer, timed to its training's end; then each peer's best last."""
    best = max(peer_results(results, process), key=lambda result: result["best"]["score"])
    variants = [peer_results(results, process, f"{PEERS[e]}*") for e in entries if e in PEERS]
    lasts = [max((each["last"] for each in runs), key=itemgetter("score")) for runs in variants]
    cells = [(best["best"]["score"], best["last"]["cpu_seconds"])]
    return cells + [(last["score"], last["cpu_seconds"]) for last in lasts]


def print_scores(name: str, cells: list[tuple[float, float]]) -> None:
    print_row(name, *(f"{score:.2f} ({seconds:.1f} s)" for score, seconds in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, required=True, help="peer_d3rlpy.py's folder")
    parser.add_argument("--entries", nargs="+", choices=ENTRIES, default=ENTRIES, help="phorl's")
    options = parser.parse_args()
    peers = [f"d3rlpy's `{entry}`" for entry in options.entries if entry in PEERS]
    print_header("Process", "d3rlpy's best", *peers, *(f"`{entry}`" for entry in options.entries))
    rows = []
    for process in sorted({path.name.split(".")[0] for path in options.results.glob("*.0.json")}):
        own = [measure(process, entry, options.results) for entry in options.entries]
        cells = [(score, outcome.cpu_seconds) for score, outcome in own]
        rows.append(peer_cells(options.results, process, options.entries) + cells)
        print_scores(f"`{process}`", rows[-1])
    columns = list(zip(*rows, strict=True))
    print_scores("Mean", [(mean(c[0] for c in col), mean(c[1] for c in col)) for col in columns])


if __name__ == "__main__":
    main()
