"""How many accounts, or pairs, `feed measure` and `feed compare` need for a difference of a given size."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import special

from skewscope.errors import InputError
from skewscope.feed._measure.estimates import estimator_of
from skewscope.feed._measure.measuring import designs_of
from skewscope.feed._measure.rows import Question, Rows, depth_name, read_rows
from skewscope.feed._options import PilotOptions
from skewscope.options import Tables
from skewscope.report import Figure, Report, charts
from skewscope.stats.arrays import Floats
from skewscope.stats.intervals import ALPHA
from skewscope.text import count, percent

MOST_UNITS = 100_000
PILOT_LEVEL = 0.8  # a pilot's standard deviation is taken at this upper bound, as Browne (1995) advises
USUAL_CORRELATION = 0.5  # at which a pair is worth twice as much as two unmatched accounts
# For each design: its options, and its accounts for each unit of a group.
DESIGNS = {
    "benchmark": ("measure --benchmark", 1),
    "two groups": ("compare", 2),
    "three groups": ("compare --groups A B C", 3),
    "matched pairs": ("compare --pair", 2),
    "two feeds of each account": ("compare --groups FEED FEED", 1),
}


def power_of(design: str, units: Floats, effect: float, correlation: float) -> Floats:
    """The power of a t test, at the level that a permutation test of so few units can reach.

    `effect` is in standard deviations of the units' figures, and `units` is the number in each group.
    """
    if design == "benchmark":
        freedom, error, level = units - 1, np.sqrt(1 / units), np.full(len(units), ALPHA)
    else:
        paired, few = design not in ("two groups", "three groups"), np.minimum(units, 20)
        freedom, error = (units - 1) * (2 - paired), np.sqrt(2 * (1 - correlation * paired) / units)
        ways = (2**few if paired else special.comb(2 * few, few)) / 2
        level = np.floor(ALPHA / (3 if design == "three groups" else 1) * ways) / ways
    critical = special.stdtrit(freedom, 1 - np.maximum(level, 1e-9) / 2)
    # Far in the tail the noncentral t is computed as NaN, where it is 0.
    return (1 - np.nan_to_num(special.nctdtr(freedom, abs(effect) / error, critical))) * (level > 0)


def plan_designs(
    pilot: Tables | None,
    of: str | None,
    effect: float,
    power: float,
    spread: float | None,
    correlation: float | None,
    top: Sequence[int],
    options: PilotOptions,
) -> Report:
    """The report of `feed plan --of` or `--spread`."""
    if (spread is None) == (pilot is None or of is None):
        raise InputError(
            "Say how much accounts differ: with a pilot and --of, or with --spread, such as 0.05."
        )
    rows = (
        None
        if pilot is None or of is None
        else read_rows(pilot, Question([of], top=top), {**options, "viewers": None})
    )
    basis = "as given"
    if rows:
        spread, accounts = _spread(rows)
        basis = f"the upper 80% bound from the pilot's {count(accounts, 'account')}, in {depth_name(rows.top[-1])}"
    correlation = USUAL_CORRELATION if correlation is None else correlation
    assert spread is not None
    if not (0 < spread < math.inf and 0 < abs(effect) < math.inf and 0 < power < 1 and -1 < correlation < 1):
        raise InputError(
            "Give a --spread above 0, an --effect other than 0, a --power below 1 and a --correlation from −1 to 1."
        )

    units = np.unique(np.concatenate([np.arange(2.0, 200), np.geomspace(200, MOST_UNITS, 600).round()]))
    curves = pl.concat(
        pl.DataFrame(
            {"design": name, "command": command, "units": units, "accounts": units * each}
        ).with_columns(
            pl.col("units", "accounts").cast(pl.Int64),
            power=power_of(name, units, effect / spread, correlation),
        )
        for name, (command, each) in DESIGNS.items()
    )
    table = curves.filter(pl.col("power") >= power).unique("design", keep="first", maintain_order=True)
    if table.height < len(DESIGNS):
        raise InputError(
            f"A difference of {effect:g} takes over {MOST_UNITS:,} accounts a group. Give a larger --effect."
        )
    needs = dict(table.select("design", "units").iter_rows())
    drawn = curves.filter(pl.col("accounts") <= 1.5 * table["accounts"].to_numpy().max())
    report = Report(
        "How many accounts does this comparison need?",
        {"designs": table},
        summary=[
            f"To find a difference of {abs(effect):g}{f' in {of}' if of else ''} in {percent(power)} of studies takes "
            f"{needs['two groups']:,} accounts in each of two groups, or {count(needs['matched pairs'], 'pair')}.",
            f"Accounts' figures have a standard deviation of {spread:.2g} ({basis}), and those of a pair are taken to "
            f"correlate at {correlation:g}.",
        ],
        figures=[
            Figure(
                "Power of each design",
                f"The chance of finding a difference of {abs(effect):g}.",
                lambda: [
                    charts.lines(
                        drawn,
                        "accounts",
                        "power",
                        color="design",
                        form="%",
                        axes=("accounts in all", "power"),
                    )
                ],
            )
        ],
        method=[
            "Power is that of a t test of one named outcome at one depth, by the noncentral t distribution, at the "
            "level that a permutation test of so many units can reach. Three groups are corrected for their three "
            "pairs. Twins or queries count as the accounts do here, if the spread is that between them."
        ],
        captions={
            "designs": "The fewest units in each group, or pairs, and the accounts that they take in all."
        },
    )
    report.units = {"designs": {"power": "share"}}
    return rows.feed.completed(report) if rows else report


def _spread(rows: Rows) -> tuple[float, int]:
    """The standard deviation of the accounts' figures within their groups, and the number of accounts."""
    outcome, design = rows.outcome(rows.question.of[0]), designs_of(rows)[-1]
    if outcome.is_list:
        raise InputError(
            f'A study is sized for one outcome. Name a value, such as --of "{outcome.names[0]}".'
        )
    samples = estimator_of(design, [outcome], None).measures(outcome).samples
    groups = [figures[~np.isnan(figures)] for figures in (sample.values[:, -1] for sample in samples)]
    freedom = sum(len(group) - 1 for group in groups if len(group))
    if freedom < 2 or design.by_size:
        raise InputError(
            "The pilot has too few accounts with one label to tell how they differ. Give --spread instead."
        )
    squares = sum(group.var() * len(group) for group in groups if len(group))
    return math.sqrt(squares / special.chdtri(freedom, PILOT_LEVEL)), sum(map(len, groups))
