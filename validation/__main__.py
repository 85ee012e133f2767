"""Run every check and write docs/validation.md. With names, run only those files and print their rows."""

import inspect
import sys
import time
from pathlib import Path

from tests.conftest import SHARED_DATA
from validation.check import check_functions

PAGE = Path(__file__).parents[1] / "docs" / "validation.md"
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
    cells = [
        check.statistic,
        check.witness,
        check.measure,
        f"{check.value:.3g}",
        ", ".join(bounds) + ("" if check.holds else " **broken**"),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def main(names):
    lines, section, holds = [INTRODUCTION], None, True
    for name, function in check_functions():
        if names and not name.startswith(tuple(names)):
            continue
        if (module := name.partition(".")[0]) != section:
            section = module
            lines += [
                f"\n## {module.replace('_', ' ').capitalize()}\n",
                "| statistic | witness | measure | value | required |",
                "|---|---|---|--:|---|",
            ]
        start = time.perf_counter()
        for check in function(*[SHARED_DATA][: len(inspect.signature(function).parameters)]):
            holds &= bool(check.holds)
            lines.append(row(check))
            print(f"{time.perf_counter() - start:5.1f} s", lines[-1], flush=True)
    if not names:
        PAGE.write_text("\n".join(lines).replace("\n\n\n", "\n\n") + "\n")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
