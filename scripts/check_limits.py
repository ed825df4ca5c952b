#!/usr/bin/env python3
"""Gives phorl input past each stated limit, and checks that it is refused within 1 s and 200 MB.

Where an input can first use up other limits, it does, since that makes the refusal slowest."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py

from common import PHORL, execute, print_header, print_row, scratch

PLANT = "sample_time: 1\nstates: [x]\nactions: [u]\n"
LOG = "time,x,u\n0,1,2\n1,2,3\n"
MIB = 1 << 20

Maker = Callable[[Path], object]
Case = tuple[str, str, str | Maker, str]  # what, the plant file, the log, words of the refusal


def many(form: str, count: int) -> str:
    """`@` counts from 0, and `$` from 1."""
    return "".join(form.replace("@", str(i)).replace("$", str(i + 1)) for i in range(count))


def with_table(rows: int) -> Maker:
    def write(path: Path) -> None:
        path.write_text(LOG)
        with path.with_name("table.csv").open("w") as table:
            table.writelines(["1,2\n" * 1000] * (rows // 1000))

    return write


def declaring(rows: int, columns: int = 1) -> Maker:
    def write(path: Path) -> None:
        with h5py.File(path, "w") as file:
            for name in ("observations", "actions", "rewards", "terminals"):
                shape = (rows, columns) if name in ("observations", "actions") else (rows,)
                file.create_dataset(name, shape, "f4", chunks=True, compression="gzip")

    return write


def plant_cases() -> Iterator[tuple[str, str, str]]:
    yield "File size", PLANT + "#" * 4 * MIB, "limit of 4194304"
    yield "Keys and values", "states: [" + "a," * 200_001 + "]", "200000 items"
    section = "s@:\n" + many(f"  {'k' * 28}@: 1\n", 4096)
    yield "Keys, in full sections", many(section, 25), "200000 items"
    yield "Keys in a section", many("k" * 990 + "@: 1\n", 4097), "4096 keys"
    yield "Aliases", "a0: &a0 [x]\n" + many("a$: &a$ [*a@, *a@]\n", 99), "200000 items"
    yield "Anchors", many("a@: &a@ x\n", 257), "256 anchors"
    yield "Nesting of lists", "states: " + "[" * (4 * MIB - 9), "limit of 16"
    yield "Nesting of blocks", "states:\n" + "- " * (2 * MIB - 9), "limit of 16"
    yield "Variables", "states: [" + many("x@,", 1023) + "]", "1022 variables"
    names = "parameters:\n" + many("  p@: 1\n", 4096) + "equations:\n" + many("  e@: x\n", 4096)
    yield "Names", PLANT + names, "8190 names"
    yield "Letters in a name", PLANT + "reward: " + "x" * 3 * MIB, "64 letters"
    yield "Arguments", PLANT + "reward: max(" + "x," * MIB + "x)", "8 arguments"
    yield "A lag", PLANT + "reward: (x[-600])[-401]", "more than 1000"
    yield "Depth of parentheses", PLANT + "reward: " + "(" * 3 * MIB, "limit of 200"
    yield "Depth of signs", PLANT + "reward: x" + "^-x" * MIB, "limit of 200"
    yield "Depth of names", PLANT + "equations:\n" + many("  a@: a$\n", 4000), "limit of 200"
    yield "Terms", PLANT + "reward: x" + "+x" * MIB, "524288 terms"
    yield "Terms of derivatives", PLANT + "equations:\n  d(x): x" + "*x" * 100_000, "524288 terms"
    lags = "equations:\n  a: x" + "+x" * 200_000 + "\nreward: a" + "+a[-1]" * 1000
    yield "Terms at each lag", PLANT + lags, "16777216 terms"
    uses = "equations:\n  a: x" + "+x" * 200_000 + "\nlimits:\n" + many("  l@: a < @\n", 200)
    yield "Terms at each use", PLANT + uses, "terms"
    yield "Tables", PLANT + "tables:\n" + many("  t@: [[0, 0], [1, 1]]\n", 257), "256 tables"
    yield "Rows of tables", PLANT + "tables:\n  t: [" + many("[@, 0],", 50_001) + "]", "50000 rows"


def cases() -> Iterator[Case]:
    for what, plant, words in plant_cases():
        yield what, plant, LOG, words
    yield (
        "Lines of a table's file",
        PLANT + 'reward: table(x, "table.csv")',
        with_table(10**7),
        "limit of 100000",
    )
    yield "A line", PLANT, LOG + "1" * 8 * MIB, "longer than the limit"
    yield "An endless line", PLANT, lambda path: path.symlink_to("/dev/zero"), "than the limit"
    yield "Columns", PLANT, "time,x,u" + ",c" * 16_384 + "\n", "more columns than the limit"
    yield "Lines above the header", PLANT, "title\n" * 10**6 + LOG, "no column"
    wide = "states: [" + many("x@,", 1022) + "]"
    yield "Bytes above the header", wide, (many("c@,", 16_000) + "\n") * 50, "no column"
    yield "Tags", PLANT, "tag,time,value\n" + many("t@,0,1\n", 500_001), "tags"
    held = PLANT + "log: {max_gap: none}"
    yield "Values on a grid", held, LOG + "1e12,1,1\n", "past the limit"
    yield "Codes", PLANT + "log: {bad: [" + many("@,", 65) + "]}", LOG, "64"
    yield "Values in an array", PLANT, declaring(1 << 40), "more than the limit"
    yield "Columns of an array", PLANT, declaring(4, 1 << 40), "more than the limit"
    yield "Values for the file's size", PLANT, declaring(10**9), "a file of this size"


def passes(what: str, plant: str, log: str | Maker, words: str) -> bool:
    with scratch() as folder:
        (folder / "plant.yaml").write_text(plant)
        if isinstance(log, str):
            (folder / "log").write_text(log)
        else:
            log(folder / "log")
        command = [PHORL, "diagnose", "plant.yaml", "log", "--threads=1"]
        outcome = execute(*command, folder=folder, status=2)
    passed = words in outcome.text and outcome.cpu_seconds < 1 and outcome.megabytes < 200
    result = "refused" if passed else f"FAILS: {outcome.text[:200].strip()}"
    print_row(what, f"{outcome.cpu_seconds:.2f}", f"{outcome.megabytes:.0f}", result)
    return passed


def main() -> None:
    """Arguments pick the cases whose names hold them."""
    print_header("Past the limit on", "CPU seconds", "MB, at most", "Result")
    picks = sys.argv[1:] or [""]
    results = [passes(*case) for case in cases() if any(pick in case[0] for pick in picks)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
