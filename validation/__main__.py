"""Run the checks in full: all, or those whose names are given. `page` writes docs/validation.md from the last rows."""

import inspect
import sys
import time
from itertools import groupby
from pathlib import Path

from tests.conftest import SHARED_DATA
from validation.check import check_functions

PAGE = Path(__file__).parents[1] / "docs" / "validation.md"
RESULTS = Path(__file__).with_name("results")
INTRODUCTION = """# Can the numbers be trusted?

Each row sets a statistic against an outside witness (a published number, another library, or a slow and obvious
version), or measures an error rate in a seeded simulation. `make validation` writes this page from the code in
`validation/`, and the tests fail if any row breaks its requirement. A simulation shows that a method works on data
like the simulated; [Methods and their limits](methods.md) says where real data differs.
"""


def row(check):
    bounds = [
        f"{sign} {bound:g}"
        for sign, bound in (("≥", check.at_least), ("≤", check.at_most))
        if bound is not None
    ]
    if check.at_least == check.at_most:
        bounds = [f"= {check.at_least:g}"]
    cells = [
        check.statistic,
        check.witness,
        check.measure,
        f"{check.value:.3g}",
        ", ".join(bounds) + ("" if check.holds else " **broken**"),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def run(name, function):
    start = time.perf_counter()
    checks = list(function(*[SHARED_DATA][: len(inspect.signature(function).parameters)]))
    (RESULTS / name).write_text("".join(row(check) + "\n" for check in checks))
    print(f"{name}, {time.perf_counter() - start:.1f} s", *map(row, checks), sep="\n", flush=True)
    return all(check.holds for check in checks)


def write_page():
    parts = [INTRODUCTION]
    for module, named in groupby(dict(check_functions()), key=lambda name: name.partition(".")[0]):
        parts.append(f"\n## {module.replace('_', ' ').capitalize()}\n\n")
        parts.append("| statistic | witness | measure | value | required |\n|---|---|---|--:|---|\n")
        parts += [(RESULTS / name).read_text() for name in named]
    PAGE.write_text("".join(parts))


def main(names):
    RESULTS.mkdir(exist_ok=True)
    functions = check_functions(*(name.partition(".")[0] for name in names))
    held = [run(name, check) for name, check in functions if name.startswith(tuple(names) or "")]
    if not names or "page" in names:
        write_page()
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
