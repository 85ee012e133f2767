"""Fit rules that turn the sources' rates into occupancy and visibility, then change their inputs.

Rates have a row for each viewer and a column for each source.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._exposure import count_top, fifo_model
from skewscope.feed._load import Feed, Impressions
from skewscope.feed._replay.replay import followed_by
from skewscope.options import Names, as_names, check_choice
from skewscope.stats.arrays import Floats, divide

NAMES = {"fifo": "FIFO", "ttl": "time to live", "equal": "equal shares", "alpha-fair": "α-fair shares"}
CELLS_AT_ONCE = 200_000  # viewers × sources
MOST_SOURCES, MOST_ROWS = 1000, 100_000  # in a larger table, a source that a viewer never saw gets no row


def time_to_live(rates: Floats, lifetime: Floats) -> tuple[Floats, Floats]:
    """Each post stays for `lifetime`, so a source's posts on show are Poisson: N = λT and π = 1 − exp(−λT)."""
    occupancy = rates * lifetime
    return occupancy, -np.expm1(-occupancy)


def alpha_fair(rates: Floats, k: int, alpha: float) -> tuple[Floats, Floats]:
    """Each slot goes to a source with a chance in proportion to λ^(1/α): FIFO at α = 1, equal shares at α = ∞."""
    scaled = rates / np.maximum(rates.max(-1, keepdims=True), 1e-300)
    return fifo_model(np.where(rates > 0, scaled ** (1 / alpha), 0), k)


def apply_rule(rule: str, rates: Floats, k: int, lifetime: Floats, alpha: float) -> tuple[Floats, Floats]:
    if rule == "ttl":
        return time_to_live(rates, lifetime)
    return alpha_fair(rates, k, {"fifo": 1, "equal": np.inf}.get(rule, alpha))


@dataclass(frozen=True, slots=True)
class Scenario:
    new_top: int | None
    rate: Mapping[str, float] | Names
    drop: Names
    unfiltered: bool

    def factors(self, feed: Feed) -> dict[int, float]:
        """By how much each named source's rate changes."""
        pairs = (
            self.rate.items()
            if isinstance(self.rate, Mapping)
            else [text.rpartition("=")[::2] for text in as_names(self.rate)]
        )
        factors = {}
        for name, factor in [*pairs, *((name, 0) for name in as_names(self.drop))]:
            try:
                number = float(factor)
            except ValueError:
                number = math.nan
            if not (name and 0 <= number < math.inf):
                raise InputError(
                    f'--rate takes SOURCE=FACTOR, such as "The Post=2", but was given "{name}={factor}".'
                )
            factors[feed.posts.sources.find(name)] = number
        return factors


def predict(
    top: tuple[int, ...], feed: Feed, scenario: Scenario, rule: Names, alpha: float, reposts: str
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, float]]:
    """The tables `whatif` and `fit`, and the factor of each source that was changed."""
    rules = [check_choice("rule", name.lower(), list(NAMES)) for name in dict.fromkeys(as_names(rule))]
    posts, factors = feed.posts, scenario.factors(feed)
    if not alpha > 0 or not rules or (scenario.new_top is not None and scenario.new_top < 1):
        raise InputError("Give at least one --rule, an --alpha above 0, and a --new-top from 1 up.")
    if check_choice("--reposts", reposts, ("author", "sharer")) == "author" and scenario.unfiltered:
        raise InputError("Reposts enter an unfiltered feed as their sharers'. Leave out --reposts author.")
    if scenario.unfiltered and posts.no_baseline:
        raise InputError(
            "--unfiltered needs a feed of followed sources. Give --sources, and --posts if you have them."
        )
    names, weights = posts.sources.names, np.ones(len(posts.sources.names))
    weights[list(factors)] = list(factors.values())

    with_zeros = len(names) <= MOST_SOURCES and len(feed.viewers) * len(names) <= MOST_ROWS

    def of_viewer(impressions: Impressions) -> Floats:
        credited = impressions.credited if reposts == "sharer" else impressions.source
        counts = count_top(impressions, top, len(names), credited).swapaxes(0, 1) / len(impressions.started)
        return np.concatenate([*counts, [posts.published * followed_by(impressions, posts)]])

    # Viewers are taken a few at a time, so that thousands of them with thousands of sources fit in memory.
    def of_batch(batch: Impressions) -> list[pl.DataFrame]:
        lines = iter(batch)
        parts = []
        while group := list(islice(lines, max(1, CELLS_AT_ONCE // len(names)))):
            stacked, viewers = (
                np.stack(list(map(of_viewer, group)), axis=1),
                pl.Series([impressions.viewer.name for impressions in group]),
            )
            for depth, k in enumerate(top):
                measured, published = stacked[3 * depth : 3 * depth + 3], stacked[-1]
                rates = measured[2]
                if scenario.unfiltered:
                    rates = divide(
                        published * rates.sum(1, keepdims=True), published.sum(1, keepdims=True), 0
                    )
                shown = np.nonzero((measured[0] + rates > 0) | with_zeros)
                keys = pl.DataFrame({"viewer": viewers.gather(shown[0]), "source": names.gather(shown[1])})
                for name in rules:
                    columns = _rule_columns(name, measured, rates * weights, k, scenario.new_top or k, alpha)
                    numbers = {column: values[shown] for column, values in columns.items()}
                    parts.append(
                        keys.with_columns(
                            rule=pl.lit(name),
                            k=pl.lit(k, pl.Int64),
                            new_k=pl.lit(scenario.new_top or k, pl.Int64),
                            **numbers,
                        )
                    )
        return parts

    parts = [part for batch in feed.each_batch(of_batch) for part in batch]
    each = len(top) * len(rules)
    tables, fits = zip(
        *(_with_fit(pl.concat(parts[at::each]), *pair) for at, pair in enumerate(product(top, rules))),
        strict=True,
    )
    return pl.concat(tables), pl.concat(fits), {names[code]: factor for code, factor in factors.items()}


def _with_fit(rows: pl.DataFrame, k: int, rule: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows of one rule at one depth, and how well it fits."""
    fit = rows.select(
        rule=pl.lit(rule),
        k=pl.lit(k, pl.Int64),
        fit_r=_correlation("occupancy"),
        fit_error=((pl.col("fitted_occupancy") - pl.col("measured_occupancy")) ** 2).mean().sqrt().round(12),
        visibility_r=_correlation("visibility"),
    )
    return rows.with_columns(
        pl.lit(fit[name][0], pl.Float64).alias(name) for name in ("fit_r", "fit_error")
    ), fit


def _correlation(measure: str) -> pl.Expr:
    """Null where a rule gives every source the same, so that only rounding would be correlated."""
    fitted, measured = pl.col(f"fitted_{measure}"), pl.col(f"measured_{measure}")
    varies = pl.min_horizontal(fitted.std(), measured.std()) > 1e-9
    return pl.when(varies).then(pl.corr(fitted, measured).round(12))


def _rule_columns(
    rule: str, measured: Floats, changed: Floats, k: int, new_k: int, alpha: float
) -> dict[str, Floats]:
    occupancy, visibility, rates = measured
    lifetime = divide(occupancy.sum(1, keepdims=True), rates.sum(1, keepdims=True), 0)  # Little's law
    fitted = apply_rule(rule, rates, k, lifetime, alpha)
    predicted = apply_rule(rule, changed, new_k, lifetime * new_k / k, alpha)
    return {
        "occupancy": predicted[0],
        "visibility": predicted[1],
        "fitted_occupancy": fitted[0],
        "fitted_visibility": fitted[1],
        "measured_occupancy": occupancy,
        "measured_visibility": visibility,
    }
