"""A small set of test campaigns that puts every property of explanations to the test."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl

from skewscope.ads._explanations.study import Study
from skewscope.stats.arrays import Bools, Floats

CONTESTS = 6  # the fewest contests whose agreement a coin would not explain
DEEPEST, PER_TYPE, MOST_TYPES = 5, 60, 4
SEVERAL = "correctness, completeness, consistency"
TWIN, EITHER, EXCLUSION = "determinism", "personalization", "correctness of an exclusion"
PREFERENCE, MASKING, PAGE = "preference", "masking", "snapshot completeness"


@dataclass(frozen=True, slots=True)
class Test:
    """A campaign for those with all of `needs`, any of `either` and none of `barred` (panel columns)."""

    purpose: str
    needs: tuple[int, ...] = ()
    either: tuple[int, ...] = ()
    barred: tuple[int, ...] = ()

    def audience(self, has: Bools) -> Bools:
        matches = has[:, list(self.needs)].all(1) & ~has[:, list(self.barred)].any(1)
        return np.asarray(matches & (has[:, list(self.either)].any(1) if self.either else True))


@dataclass(frozen=True, slots=True)
class Panel:
    """Which viewers have which of the candidate attributes, the most common first."""

    has: Bools
    names: list[str]
    kinds: list[str | None]
    sensitive: Bools


def panel_of(study: Study, categories: pl.Series) -> Panel:
    """Only what a viewer has on all their snapshots: an attribute that comes and goes makes a poor test."""
    taken = study.snapshots.with_columns(snapshots=pl.len().over("viewer"))
    steady = (
        study.listed.join(taken, on="snapshot")
        .group_by("viewer", "attribute")
        .agg(kept=pl.len() == pl.first("snapshots"))
        .filter("kept")
    )
    candidates = steady.group_by("attribute").len().sort("len", "attribute", descending=[True, False])
    candidates = candidates.with_columns(
        kind=study.about("kind"), sensitive=pl.lit(categories).gather(pl.col("attribute")).is_not_null()
    )
    candidates = (
        candidates.filter(pl.int_range(pl.len()).over("kind", "sensitive") < PER_TYPE)
        .head(1000)
        .with_row_index("column")
    )
    cells = steady.join(candidates, on="attribute")
    has = np.zeros((len(study.viewers), candidates.height), np.bool_)
    has[cells["viewer"].to_numpy(), cells["column"].to_numpy()] = True
    names = study.attributes["name"].gather(candidates["attribute"]).to_list()
    return Panel(has, names, candidates["kind"].to_list(), candidates["sensitive"].to_numpy())


def choose_tests(panel: Panel) -> list[Test]:
    has = panel.has.astype(np.float32)
    both = has.T @ has
    sizes = np.diag(both).copy()
    np.fill_diagonal(both, 0)
    deep = _deep(panel.has)
    tests = [
        Test(SEVERAL, deep),
        Test(TWIN, deep),
        *_alternatives(both, sizes),
        *_contests(panel, both, sizes),
    ]
    # One attribute of each type that is in no test yet: a page may hide a whole type.
    covered = {panel.kinds[at] for test in tests for at in test.needs}
    return tests + [
        Test(PAGE, (panel.kinds.index(kind),)) for kind in dict.fromkeys(panel.kinds) if kind not in covered
    ]


def _deep(has: Bools) -> tuple[int, ...]:
    """As many attributes as still leave a quarter of the viewers; at least two of each, if it can be."""
    chosen, left = list[int](), np.ones(len(has), np.bool_)
    while len(chosen) < min(DEEPEST, has.shape[1]):
        counts = has[left].sum(0)
        counts[chosen] = -1
        best = int(counts.argmax())
        if chosen and counts[best] < (min(2, left.sum()) if len(chosen) == 1 else max(2, len(has) // 4)):
            break
        chosen.append(best)
        left &= has[:, best]
    return tuple(chosen)


def _best(scores: Floats) -> tuple[int, int] | None:
    one, two = np.unravel_index(scores.argmax(), scores.shape)
    return (int(one), int(two)) if scores[one, two] > 0 else None


def _alternatives(both: Floats, sizes: Floats) -> Iterator[Test]:
    """An OR whose viewers each lack one side, and an exclusion that leaves some viewers in."""
    only = sizes[:, None] - both
    np.fill_diagonal(only, 0)
    if found := _best(np.minimum(only, only.T)) or _best(only):
        yield Test(EITHER, either=found)
    if found := _best(np.minimum(only, both)):
        yield Test(EXCLUSION, found[:1], barred=found[1:])


def _contests(panel: Panel, both: Floats, sizes: Floats) -> Iterator[Test]:
    """Sets with an attribute of each type, in which the types take turns to be the most common.

    The same few campaigns then tell a platform that prefers a type from one that prefers what is common.
    """
    rarer = sizes[:, None] > sizes
    if found := _best(both * rarer * (~panel.sensitive[:, None] & panel.sensitive)):
        yield Test(MASKING, found)
    kinds = np.array([kind or "" for kind in panel.kinds])
    order = list(dict.fromkeys(kinds))[:MOST_TYPES]
    across = kinds[:, None] != kinds
    scores, chosen = both * rarer * (1 + len(panel.has) * across), set[frozenset[int]]()
    for turn in count():
        led = scores * (kinds[:, None] == order[turn % len(order)])
        if len(chosen) == CONTESTS or (found := _best(led) or _best(scores)) is None:
            return
        scores[found], needs = 0, list(found)
        for kind in (kind for kind in order if kind not in kinds[list(found)]):
            left = panel.has[panel.has[:, needs].all(1)].sum(0) * (kinds == kind) * rarer[found[0]]
            needs += [int(left.argmax())] if left.any() else []
        if frozenset(needs) not in chosen:
            chosen.add(frozenset(needs))
            yield Test(PREFERENCE, tuple(needs))


def campaign_tables(panel: Panel, tests: list[Test], hidden: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The campaigns as `ads explanations` reads them, and a plan with a row for each.

    `hidden` are attributes on the platform's menu that no profile shows. An ad on one finds out who has it.
    """
    rows: list[tuple[str, str, str | None, str | None]] = []
    plan: list[tuple[str, str, str, int | None]] = []
    for test in tests:
        ad = f"test-{len(plan) + 1:02}"
        parts = ((test.needs, None), (test.either, "or"), (test.barred, "not"))
        rows += [
            (ad, panel.names[at], clause, panel.kinds[at]) for columns, clause in parts for at in columns
        ]
        terms = [panel.names[at] for at in test.needs] + [f"NOT {panel.names[at]}" for at in test.barred]
        wording = " OR ".join(panel.names[at] for at in test.either) or " AND ".join(terms)
        plan.append((ad, wording, test.purpose, int(test.audience(panel.has).sum())))
    for name in hidden:
        rows.append((ad := f"test-{len(plan) + 1:02}", name, None, None))
        plan.append((ad, name, PAGE, None))
    return (
        pl.DataFrame(rows, dict.fromkeys(("ad", "attribute", "clause", "type"), pl.String), orient="row"),
        pl.DataFrame(
            plan,
            {"ad": pl.String, "targeting": pl.String, "tests": pl.String, "viewers": pl.Int64},
            orient="row",
        ),
    )
