"""Set a saved report beside its rerun."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from skewscope.report import Finding, Report
from skewscope.text import count

TOLERANCE = 5e-7  # processors round differently, and an iterative solver carries that into the eighth digit
Check = tuple[str, str, int, int, str | None]  # kind, name, compared, different, the first difference


def compare_reports(saved: dict[str, Any], again: dict[str, Any]) -> Report:
    old, new = saved["provenance"], again["provenance"]
    checks = [*_inputs(old.get("inputs", {}), new["inputs"])]
    for name in saved["tables"] | again["tables"]:
        checks.append(("table", name, *_rows(saved["tables"].get(name, []), again["tables"].get(name, []))))
    checks.append(("list", "findings", *_rows(saved["findings"], again["findings"])))
    warnings = ([{"text": text} for text in report.get("warnings") or ()] for report in (saved, again))
    checks.append(("list", "warnings", *_rows(next(warnings), next(warnings))))
    wrong = [check for check in checks if check[3]]
    values = count(sum(check[2] for check in checks if check[0] == "table"), "value")
    return Report(
        "Can this report be reproduced?",
        {
            "checks": pl.DataFrame(
                checks, schema=["kind", "name", "compared", "different", "first_difference"], orient="row"
            )
        },
        [
            Finding(f"{kind}_differs", f'The {kind} "{name}" is not as recorded: {first}.')
            for kind, name, _, _, first in wrong
        ],
        [
            f"No: `{old['command']}` gave another result."
            if wrong
            else f"Yes: `{old['command']}` had the same inputs, and gave the same {values} and the same "
            "findings."
        ],
        [f"The report was made by release {old.get('version')}, and this is {new['version']}."]
        * (old.get("version") != new["version"]),
        method=[
            "The command was run again with the recorded parameters and seed. Numbers must agree to six "
            "significant digits, and inputs by SHA-256."
        ],
        failed=bool(wrong),
    )


def _inputs(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Check]:
    for name in old | new:
        was, now = (
            {part.get("sha256"): part.get("file", "a table") for part in side.get(name, ())}
            for side in (old, new)
        )
        changed = [file for digest, file in (now | was).items() if (digest in was) != (digest in now)]
        yield (
            "input",
            name,
            len(was),
            max(len(was.keys() - now), len(now.keys() - was)),
            f"{changed[0]} has another hash" if changed else None,
        )


def _rows(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> tuple[int, int, str | None]:
    cells = sum(map(len, old))
    if len(old) != len(new):
        return cells, max(cells, 1), f"{count(len(old), 'row')} were recorded, and the rerun has {len(new):,}"
    different = [
        f"row {at}, {column}: {was.get(column)} was recorded, and the rerun has {now.get(column)}"
        for at, (was, now) in enumerate(zip(old, new, strict=True), start=1)
        if was != now
        for column in was | now
        if not _same(was.get(column), now.get(column))
    ]
    return cells, len(different), different[0] if different else None


def _same(was: Any, now: Any) -> bool:
    if isinstance(was, float) and isinstance(now, float):
        return math.isclose(was, now, rel_tol=TOLERANCE, abs_tol=1e-13)
    return bool(was == now)
