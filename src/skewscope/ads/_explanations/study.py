"""Explanations, campaigns and profiles in whole numbers, so that no two are ever compared as a pair."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.stats.arrays import Bools, Ints


@dataclass(frozen=True, slots=True)
class Study:
    """`ad`, `viewer` and `attribute` index the lists of names; explanations and snapshots count from 0.

    shown: explanation, ad, viewer, seen_at, advertiser, handle, the snapshots `before` and `after`, and
        whether it was `parsed` from a platform's own words, and read `whole`; in the order of ad, viewer and time
    said: explanation, attribute, stated; in that order
    targeting: ad, attribute, clause, options (the size of the clause), negated
    snapshots: snapshot, viewer, seen_at
    listed: snapshot, attribute; in that order
    reasons: viewer, attribute, seen_at, reason, activity; for the rows of a page that records reasons
    attributes: name, key (its plain spelling), kind, prevalence (as the campaigns give it)
    """

    shown: pl.DataFrame
    said: pl.DataFrame
    targeting: pl.DataFrame
    snapshots: pl.DataFrame
    listed: pl.DataFrame
    reasons: pl.DataFrame
    attributes: pl.DataFrame
    ads: pl.Series
    viewers: pl.Series

    def lists(self, snapshot: pl.Series, attribute: pl.Series) -> pl.Series:
        """Whether each snapshot lists each attribute; null where there is no snapshot."""
        found = pl.Series(among(snapshot, attribute, self.listed["snapshot"], self.listed["attribute"]))
        return found.set(snapshot.is_null(), None) if snapshot.has_nulls() else found

    def about(self, column: str, attribute: str = "attribute") -> pl.Expr:
        return pl.lit(self.attributes[column]).gather(pl.col(attribute))

    def of(self, column: str) -> pl.Expr:
        """A column of `shown`, for rows that name an explanation."""
        return pl.lit(self.shown[column]).gather(pl.col("explanation")).alias(column)

    def total(self, rows: pl.DataFrame, values: pl.Expr) -> Ints:
        """For every explanation, the sum of `values` over its `rows`."""
        sums = np.zeros(self.shown.height, np.uint64)
        addends = rows.with_columns(addend=values.cast(pl.UInt64).fill_null(0))["addend"]
        np.add.at(sums, rows["explanation"].to_numpy(), addends.to_numpy())
        return sums


def pair(first: str, second: str) -> pl.Expr:
    return pl.col(first).cast(pl.Int64) * (1 << 32) + pl.col(second)


def among(first: pl.Series, second: pl.Series, firsts: pl.Series, seconds: pl.Series) -> Bools:
    """Whether each pair of `first` and `second` is one of the known pairs."""
    if first.is_empty() or firsts.is_empty():
        return np.zeros(len(first), np.bool_)
    a, b, known_a, known_b = (side.fill_null(-1).to_numpy() for side in (first, second, firsts, seconds))
    width = np.int64(max(b.max(), known_b.max()) + 1)
    asked, known = a * width + b, known_a * width + known_b
    # A table of flags is far faster than hashing, as long as it is not much larger than the data.
    if known.max() < 100 * (len(asked) + len(known)):
        return np.isin(asked, known, kind="table")
    return pl.Series(asked).is_in(pl.Series(known).implode()).to_numpy()


def fingerprint(attributes: pl.Expr) -> pl.Expr:
    """One number for a set of attributes, so that sets are compared by grouping."""
    return attributes.hash().sum()
