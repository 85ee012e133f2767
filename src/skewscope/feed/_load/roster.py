"""One name for each source and each viewer, however the inputs spell them."""

from collections import defaultdict
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed_data.identity import identities, identity
from skewscope.stats.arrays import Bools, Ints
from skewscope.text import listing

UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Sources:
    """Every source, in the order of their names. A source's code is its place in that order."""

    names: pl.Series
    labels: pl.Series
    followed: Bools
    code_of: dict[str, int]  # by every spelling
    merged: list[tuple[str, str]]  # spellings that no list of aliases told us to merge, with their source

    def codes(self, spellings: pl.Series) -> pl.Series:
        return spellings.fill_null(UNKNOWN).replace_strict(self.code_of, default=-1, return_dtype=pl.Int32)

    def find(self, name: str) -> int:
        """The code of a source that the user names."""
        spellings = (
            [name]
            if name in self.code_of
            else [own for own in self.code_of if identity(own) == identity(name)]
        )
        if not spellings:
            near = get_close_matches(name, self.names.to_list(), 5, 0)
            raise InputError(f'There is no source "{name}". The nearest are {listing(near)}.')
        return self.code_of[spellings[0]]

    @cached_property
    def label_names(self) -> pl.Series:
        return self.labels.drop_nulls().unique().sort()

    @cached_property
    def label_codes(self) -> Ints:
        """Sources without a label share the code after the last label's."""
        places = {label: at for at, label in enumerate(self.label_names)}
        return np.array([places.get(label, len(places)) for label in self.labels], dtype=np.intp)


@dataclass(frozen=True, slots=True)
class Viewer:
    """One feed of one account."""

    name: str
    label: str | None
    feed: str | None
    spellings: tuple[str, ...]
    pieces: frozenset[int]
    rows: int
    follows: tuple[int, ...] | None = None  # where each viewer follows sources of their own
    failed: int = 0  # snapshots that a study records as failed or missed


def name_sources(spellings: pl.DataFrame, listed: pl.DataFrame | None) -> Sources:
    """`spellings` has source, rows, followed, and perhaps source_id and handle. `listed` is the followed sources."""
    hints = [name for name in ("source_id", "handle") if name in spellings.columns]
    spellings = spellings.with_columns(pl.col("source").fill_null(UNKNOWN))
    spellings = spellings.group_by("source").agg(
        pl.col("rows").sum(),
        pl.col("followed").any(),
        *(pl.col(name).drop_nulls().unique().sort() for name in hints),
    )
    exact, owner = _claims(listed) if listed is not None else ({}, {})
    labels = dict(listed.select("source", "label").iter_rows()) if listed is not None else {}
    followed = set(labels)
    name_of, merged = {name: name for name in labels}, []
    # The most frequent spelling comes first, and so gives its source the name.
    for spelling, _, is_followed, *hinted in spellings.sort(
        "rows", "source", descending=[True, False]
    ).iter_rows():
        words = identities(spelling) + [identity(hint) for values in hinted for hint in values]
        name = exact.get(spelling) or next((owner[word] for word in words if word in owner), spelling)
        for word in words:
            owner.setdefault(word, name)
        name_of[spelling] = name
        if name != spelling and name not in labels:
            merged.append((spelling, name))
        if is_followed and listed is None and name != UNKNOWN:
            followed.add(name)
    names = sorted(set(name_of.values()))
    place = {name: at for at, name in enumerate(names)}
    return Sources(
        pl.Series(names, dtype=pl.String),
        pl.Series([labels.get(name) for name in names], dtype=pl.String),
        np.array([name in followed for name in names]),
        {spelling: place[name] for spelling, name in name_of.items()},
        merged,
    )


def _claims(listed: pl.DataFrame) -> tuple[dict[str, str], dict[str, str]]:
    """The source of each listed spelling, and of each identity that only one source claims."""
    exact: dict[str, str] = {name: name for name in listed["source"]}
    claimants = defaultdict(set)
    for name, aliases in listed.select("source", "aliases").iter_rows():
        for alias in (name, *(aliases or ())):
            if exact.setdefault(alias, name) != name:
                raise InputError(
                    f'The list of sources gives "{alias}" to both {exact[alias]} and {name}. Keep one.'
                )
            for word in identities(alias):
                claimants[word].add(name)
    return exact, {word: min(names) for word, names in claimants.items() if len(names) == 1}


def name_viewers(
    seen: pl.DataFrame, tables: dict[str, pl.DataFrame | None], sources: Sources, feed: str | None
) -> list[Viewer]:
    """`seen` has piece, viewer, feed and rows. `tables` has the viewers, sources and snapshots, where given."""
    folded = pl.col("viewer").str.to_lowercase().alias("folded")
    if feed is not None:
        feeds = seen["feed"].drop_nulls().unique().sort()
        wanted = [name for name in feeds if feed.casefold() in (name.casefold(), feed_kind(name))]
        if not wanted:
            raise InputError(
                f'No impression is from the feed "{feed}". The feeds are: {listing(feeds, 20) or "unnamed"}.'
            )
        seen = seen.filter(pl.col("feed").is_in(wanted))
    feeds_of = (
        seen.sort("viewer")
        .with_columns(folded)
        .with_columns(
            name=pl.col("viewer")
            .sort_by(-pl.col("rows").sum().over("viewer"), "viewer")
            .first()
            .over("folded")
        )
        .group_by("folded", "feed")
        .agg(
            pl.col("name").first(), pl.col("viewer").unique(), pl.col("piece").unique(), pl.col("rows").sum()
        )
        .with_columns(several=pl.len().over("folded") > 1)
    )
    labels, follows, failed = {}, None, {}
    if (listed := tables["viewers"]) is not None:
        labels = dict(listed.select(folded, "label").iter_rows())
    if (listed := tables["sources"]) is not None and "viewer" in listed.columns:
        follows = dict(
            listed.with_columns(code=sources.codes(listed["source"])).group_by(folded).agg("code").iter_rows()
        )
    if (listed := tables["snapshots"]) is not None and {"viewer", "feed", "status"} <= set(listed.columns):
        lost = listed.filter(pl.col("status").is_in(["failed", "missed"])).group_by(folded, "feed").len()
        failed = {(viewer, own): number for viewer, own, number in lost.iter_rows()}
    viewers = [
        Viewer(
            f"{name} ({own or 'unnamed feed'})" if several else name,
            labels.get(word),
            own,
            tuple(spellings),
            frozenset(pieces),
            rows,
            None if follows is None else (*follows.get(word, ()), *follows.get(None, ())),
            failed.get((word, own), 0),
        )
        for word, own, name, spellings, pieces, rows, several in feeds_of.iter_rows()
    ]
    return sorted(viewers, key=lambda viewer: viewer.name)


def feed_kind(feed: str | None) -> str:
    """`for you` for `X: For You`."""
    return (feed or "").rpartition(": ")[2].casefold()
