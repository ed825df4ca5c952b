#!/usr/bin/env python3
"""Runs the examples of README.md and docs/, each page in a scratch folder of its own.

First, each `yaml` block that starts with `# name.yaml` is saved under that name, and must load.
Then the `sh` blocks run in order, without the lines that install, build or benchmark. Last, each
`c` block that has a main is compiled against the shared library, and run.
"""

import argparse
import ctypes
import os
import re
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

from common import BUILD, PHORL, ROOT, execute, scratch

BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
SKIPPED = re.compile(r"^ *(scripts/|sudo|meson|python)(.*\\\n)*.*", re.MULTILINE)

# Any failure counts, even inside a pipeline, except that of a writer whose reader has had enough.
STRICT_SHELL = "set -Euo pipefail; trap '[ $? = 141 ] || exit 1' ERR\n"


class Error(ctypes.Structure):
    """phorl_error, from phorl/status.h."""

    _fields_ = [("status", ctypes.c_int), ("message", ctypes.c_char * 1024)]


def load_plant(code: str, folder: Path) -> bool:
    name = re.match(r"# ([\w.-]+\.yaml)$", code, re.MULTILINE)
    if not name:
        return False
    path = folder / name[1]
    path.write_text(code)
    library = ctypes.CDLL(str(BUILD / "lib/libphorl.so"))
    library.phorl_init()
    plant, error = ctypes.c_void_p(), Error()
    if library.phorl_plant_load(bytes(path), None, ctypes.byref(plant), ctypes.byref(error)) != 0:
        sys.exit(error.message.decode())
    library.phorl_plant_free(plant)
    return True


def run_shell(code: str, folder: Path) -> bool:
    commands = SKIPPED.sub("", code).strip()
    if commands:
        execute("bash", "-c", STRICT_SHELL + commands, folder=folder)
    return bool(commands)


def run_program(code: str, folder: Path) -> bool:
    if not re.search(r"\bint main\(", code):
        return False
    program, library = folder / "example", BUILD / "lib"
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "lib/include"]
    linking = ["-L", library, f"-Wl,-rpath,{library}", "-lphorl", "-lm"]
    execute("cc", *flags, "-x", "c", "-", "-o", program, *linking, feed=code)
    execute(program, folder=folder)
    return True


# Each says whether the block was an example that it could check.
CHECKS: dict[str, Callable[[str, Path], bool]] = {
    "yaml": load_plant,
    "sh": run_shell,
    "c": run_program,
}


def check_page(page: Path, folder: Path) -> None:
    for name in ["configs", "datasets"]:
        (folder / name).symlink_to(ROOT / name)
    text, checked = page.read_text(), 0
    for language, check in CHECKS.items():
        for block in (block for block in BLOCK.finditer(text) if block[1] == language):
            try:
                checked += check(textwrap.dedent(block[2]), folder)
            except SystemExit as failure:
                line = text.count("\n", 0, block.start()) + 1
                sys.exit(f"{page}:{line}: this example fails\n{failure}")
    print(f"{page.name}: examples that work: {checked}", flush=True)


def main() -> None:
    pages = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=pages, help="all, by default")
    os.environ["PATH"] = f"{PHORL.parent}:{os.environ['PATH']}"
    for page in parser.parse_args().pages:
        with scratch() as folder:
            check_page(page, folder)


if __name__ == "__main__":
    main()
