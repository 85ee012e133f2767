"""The groups of posts that get a lift: by source, by label, and by any column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load import Feed, Grouping
from skewscope.feed_data.feed_rows import extra_name
from skewscope.stats.arrays import Bools, Ints
from skewscope.tables.cells import infer
from skewscope.tables.sheet import key

MOST_NUMBERS = 8  # distinct ones that are taken for categories; more are cut at their quartiles
MOST_VALUES = 200  # of one column, and of all that are held equal together
MOST_TAGS = 30  # of a column of lists: the commonest


@dataclass(frozen=True)
class Groupings:
    """Each has a code for every post of the pool."""

    sources: Grouping
    source_codes: Ints  # the code that the feed has for each of `sources.names`
    labels: Grouping
    columns: list[tuple[Grouping, Bools]]  # each with the posts whose value is known
    adjust: list[Grouping]

    @classmethod
    def of(cls, feed: Feed, reposts: str, by: Sequence[str], adjust: Sequence[str]) -> "Groupings":
        if both := [name for name in adjust if key(name) in {*map(key, by), "source"}]:
            raise InputError(f"--adjust {both[0]} would hold equal what is being compared. Leave it out.")
        sources, pooled = feed.posts.sources, len(feed.posts.pool.time)
        source = feed.grouping("author" if reposts == "author" else "source").codes[:pooled]
        codes = np.union1d(np.flatnonzero(sources.followed), source)
        held = [_held_equal(feed, name) for name in adjust]
        if np.prod([len(one.names) + 1 for one in held]) > MOST_VALUES:
            raise InputError(f"--adjust makes more than {MOST_VALUES} kinds of post. Give fewer columns.")
        given = ("source", "label") if len(sources.label_names) else ("source",)
        return cls(
            Grouping("source", np.searchsorted(codes, source), sources.names.gather(codes)),
            codes,
            Grouping("label", sources.label_codes[source], sources.label_names),
            [one for name in dict.fromkeys(by) if key(name) not in given for one in _compared(feed, name)],
            held,
        )

    @property
    def compared(self) -> list[Grouping]:
        return [self.sources, self.labels, *(grouping for grouping, _ in self.columns)]

    @cached_property
    def starts(self) -> Ints:
        """Where each of `compared` begins in `items`."""
        return np.cumsum([0, *(len(grouping.names) for grouping in self.compared)])

    @cached_property
    def items(self) -> pl.DataFrame:
        """Every group, as `by` and `value`."""
        return pl.concat(
            grouping.names.to_frame("value").select(by=pl.lit(grouping.name), value="value")
            for grouping in self.compared
            if len(grouping.names) or grouping is self.sources
        )


def _values(feed: Feed, name: str) -> tuple[pl.Series, Bools]:
    """Each post's value, and whether it is known.

    The impressions say nothing of a listed post that nobody saw, so its empty cell is no value of its own.
    """
    grouping, pooled = feed.grouping(name), len(feed.posts.pool.time)
    values = grouping.names.extend_constant(None, 1).gather(grouping.codes[:pooled])
    lists = [feed.tables[role].rows for role in ("posts", "sources") if role in feed.tables]
    of_all = not feed.posts.listed or any(
        extra_name(name) in rows and rows[extra_name(name)].count() for rows in lists
    )
    return values, (values.is_not_null() | of_all).to_numpy()


def _compared(feed: Feed, name: str) -> Iterator[tuple[Grouping, Bools]]:
    values, known = _values(feed, name)
    if values.str.contains("|", literal=True).any() and not _is_unique(values):
        tags = values.str.split("|").list.eval(pl.element().str.strip_chars())
        counts = (
            tags.explode()
            .drop_nulls()
            .alias("tag")
            .value_counts()
            .sort("count", "tag", descending=[True, False])
        )
        for tag in counts["tag"].head(MOST_TAGS).sort():
            yield (
                Grouping(name, 1 - tags.list.contains(tag).fill_null(False).to_numpy(), pl.Series([tag])),
                known,
            )
    else:
        yield _in_bands(name, values, known), known


def _held_equal(feed: Feed, name: str) -> Grouping:
    values, known = _values(feed, name)
    if not known.all():
        raise InputError(
            f'--adjust {name} needs "{name}" also for the posts that nobody saw, or being seen would be held equal '
            "too. Add the column to --posts."
        )
    return _in_bands(name, values, known)


def _is_unique(values: pl.Series) -> bool:
    """Most of its cells are a post's own, as links and texts are."""
    return values.n_unique() > max(MOST_NUMBERS, values.count() / 2)


def _in_bands(name: str, values: pl.Series, known: Bools) -> Grouping:
    numbers = infer(values, ".")
    if numbers.dtype.is_numeric() and numbers.n_unique() > MOST_NUMBERS:
        cuts = np.unique(np.quantile(numbers.drop_nulls().to_numpy(), [0.25, 0.5, 0.75], method="lower"))
        names = [f"over {low:g}, up to {high:g}" for low, high in pairwise(cuts)]
        codes = np.where(
            numbers.is_null(), len(cuts) + 1, np.searchsorted(cuts, numbers.fill_null(0).to_numpy())
        )
        return Grouping(name, codes, pl.Series([f"up to {cuts[0]:g}", *names, f"over {cuts[-1]:g}"]))
    if _is_unique(values) and values.filter(pl.Series(known)).has_nulls():
        return Grouping(name, values.is_null().to_numpy().astype(int), pl.Series(["has one", "has none"]))
    if values.n_unique() > MOST_VALUES:
        raise InputError(
            f'"{name}" has {values.n_unique():,} values, which is past the limit of {MOST_VALUES}. Sort the posts '
            "into fewer kinds, as `labels make` does."
        )
    return Grouping.of(name, values)
