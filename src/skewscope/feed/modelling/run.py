"""Run `feed whatif`: fit each rule to the measured feed, then change its inputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed.audit_tables import has_zeros
from skewscope.feed.exposure import measure_exposure
from skewscope.feed.loading import Feed
from skewscope.feed.modelling.rules import RULES, apply_rule
from skewscope.feed.modelling.telling import whatif_report
from skewscope.feed.replay import followed_by
from skewscope.feed.timeline import Timeline
from skewscope.options import Names, as_names, check_choice
from skewscope.report import Report
from skewscope.stats.arrays import Floats, divide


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
            factors[feed.catalogue.sources.find(name)] = number
        return factors


def predict(top: tuple[int, ...], feed: Feed, scenario: Scenario, rule: Names, alpha: float) -> Report:
    rules = [check_choice("rule", name.lower(), RULES) for name in dict.fromkeys(as_names(rule))]
    catalogue, factors = feed.catalogue, scenario.factors(feed)
    if not alpha > 0 or not rules or (scenario.new_top is not None and scenario.new_top < 1):
        raise InputError("Give at least one --rule, an --alpha above 0, and a --new-top from 1 up.")
    if scenario.unfiltered and catalogue.no_baseline:
        raise InputError(
            "--unfiltered needs a feed of followed sources. Give --sources, and --posts if you have them."
        )
    names, weights = catalogue.sources.names, np.ones(len(catalogue.sources.names))
    weights[list(factors)] = list(factors.values())

    def of_viewer(line: Timeline) -> pl.DataFrame:
        published = catalogue.published * followed_by(line, catalogue)
        parts = []
        for k, exposure in zip(top, measure_exposure(line, top), strict=True):
            measured = np.zeros((3, len(names)))
            measured[:, exposure.sources] = np.array(
                [exposure.impressions, exposure.present, exposure.unique_posts]
            ) / len(line.started)
            rates = (
                divide(published * measured[2].sum(), published.sum(), 0)
                if scenario.unfiltered
                else measured[2]
            )
            shown = np.flatnonzero((measured[0] + rates > 0) | has_zeros(len(feed.viewers), len(names)))
            for name in rules:
                columns = _rule_columns(
                    name, measured[:, shown], (rates * weights)[shown], k, scenario.new_top or k, alpha
                )
                keys = {
                    "viewer": line.viewer.name,
                    "source": names.gather(shown),
                    "rule": name,
                    "k": k,
                    "new_k": scenario.new_top or k,
                }
                parts.append(pl.DataFrame(keys | columns))
        return pl.concat(parts)

    table = pl.concat(feed.each_viewer(of_viewer))
    fit = (
        table.group_by("rule", "k", maintain_order=True)
        .agg(
            fit_r=pl.corr("fitted_occupancy", "measured_occupancy").fill_nan(None),
            fit_error=((pl.col("fitted_occupancy") - pl.col("measured_occupancy")) ** 2).mean().sqrt(),
            visibility_r=pl.corr("fitted_visibility", "measured_visibility").fill_nan(None),
        )
        .with_columns(pl.selectors.float().round(12))
    )
    table = table.join(fit.drop("visibility_r"), on=["rule", "k"], maintain_order="left")
    changes = {names[code]: factor for code, factor in factors.items()}
    return feed.completed(whatif_report(table, fit, changes, scenario.unfiltered, catalogue.listed, alpha))


def _rule_columns(
    rule: str, measured: Floats, changed: Floats, k: int, new_k: int, alpha: float
) -> dict[str, Floats]:
    occupancy, visibility, rates = measured
    lifetime = divide(occupancy.sum(), rates.sum(), 0)  # Little's law
    fitted = apply_rule(rule, rates, k, lifetime, alpha) if len(rates) else (rates, rates)
    predicted = apply_rule(rule, changed, new_k, lifetime * new_k / k, alpha) if len(rates) else fitted
    return {
        "occupancy": predicted[0],
        "visibility": predicted[1],
        "fitted_occupancy": fitted[0],
        "fitted_visibility": fitted[1],
        "measured_occupancy": occupancy,
        "measured_visibility": visibility,
    }
