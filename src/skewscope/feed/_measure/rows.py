"""The impressions that a question is about, with just the columns that it names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from skewscope.errors import InputError
from skewscope.feed._depths import depths
from skewscope.feed._load import UNDATED, Feed, Impressions, load_feed
from skewscope.feed._measure.outcomes import Condition, Outcome, coded, numbers_of, outcome_of
from skewscope.feed._options import TOP, FeedOptions
from skewscope.feed._replay.pool import HOUR
from skewscope.feed_data.feed_rows import extra_name, stack
from skewscope.options import Executor, Names, TableLike, Tables, as_names, check_choice
from skewscope.stats.arrays import Floats, Ints, Numbers
from skewscope.tables.cells import as_coded, to_text
from skewscope.tables.read import Table, read_table
from skewscope.tables.sheet import key
from skewscope.text import count, listing, where

WEIGHTINGS = ("flat", "linear", "log", "distinct")
BUILT_IN = ("position", "snapshot", "day", "post")  # columns of `Rows.table` that need no input's column
EVERY_RANK = 2**31 - 1
MUCH_DEEPER = 5  # times the deepest K


@dataclass(frozen=True)
class Question:
    """The options that `feed measure`, `feed compare` and `labels sample` share."""

    of: Sequence[str]
    per: Sequence[str] = ()
    where: Sequence[str] = ()
    along: str | None = None
    unit: str | None = None
    weighting: str | float = "flat"
    join: TableLike | None = None
    on: str | None = None
    reposts: str = "author"
    top: Sequence[int] | None = None

    def __post_init__(self) -> None:
        check_choice("--reposts", self.reposts, ("author", "sharer"))
        if self.weighting not in WEIGHTINGS and not 0 < self.persistence <= 1:
            raise InputError(
                f"--weighting is {', '.join(WEIGHTINGS)} or a number above 0 and up to 1, not {self.weighting}."
            )
        if self.on and self.join is None:
            raise InputError("--on names the column that the table of --join is matched with. Add --join.")

    @property
    def by_rank(self) -> bool:
        return self.weighting not in ("flat", "distinct")

    @property
    def persistence(self) -> float:
        """Of geometric weights."""
        return pl.Series([str(self.weighting)]).cast(pl.Float64, strict=False)[0] or 0

    @cached_property
    def joined(self) -> Table | None:
        return None if self.join is None else read_table(self.join, role="joined")

    def from_joined(self, name: str) -> str | None:
        """The column of `--join` that has this name, unless it is the key."""
        found = self.joined.find(name) if self.joined else None
        return found if self.joined and found != self.key_of_joined else None

    @property
    def key_of_joined(self) -> str:
        """The column that `--on` names, or else the first."""
        assert self.joined
        return self.joined.find(self.on or "") or self.joined.frame.columns[0]


@dataclass(frozen=True)
class Rows:
    """Impressions that agree in every column of `table` are one row, which has their number in `slots`.

    `viewer` is a place in `feed.viewers`, and `weight` is the sum of the impressions' weights.
    """

    feed: Feed
    question: Question
    table: pl.DataFrame
    top: tuple[int | None, ...]  # the depths; None is all posts, with or without a rank
    deepest: int  # of all positions
    repeats: float  # how often a viewer was shown a post, on average
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.table.height

    def __getitem__(self, name: str) -> Numbers:
        return self.table[name].to_numpy()

    def column(self, name: str) -> pl.Series:
        if found := self.question.from_joined(name):
            return self._joined(found)
        if (column := key(name) if key(name) in BUILT_IN else _kept_as(name)) not in self.table:
            raise InputError(f'No input has a column "{name}" with values.')
        return self.table[column]

    def has(self, name: str) -> bool:
        return _kept_as(name) in self.table and self.table[_kept_as(name)].count() > 0

    def of_viewers(self, values: ArrayLike) -> Any:
        """One value for each viewer, for each row."""
        return np.asarray(values)[self["viewer"]]

    @cached_property
    def account(self) -> Ints:
        return self.of_viewers(coded(pl.Series([viewer.account for viewer in self.feed.viewers]))[0])

    def outcome(self, text: str) -> Outcome:
        condition = Condition.of(text)
        wanted = (
            self.column(condition.value)
            if condition.relation and self.question.from_joined(condition.value)
            else None
        )
        outcome = outcome_of(text, self.column(condition.column), wanted)
        if not (outcome.known[outcome.codes] & (self["weight"] > 0)).any():
            raise InputError(
                f'No impression that is measured has a weight and a value for "{text}". Check --top and the ids.'
            )
        if self.has(made_by := labeller_column(condition.column)):
            return replace(
                outcome, labeller=listing(self.column(made_by).drop_nulls().cast(pl.String).unique().sort())
            )
        return outcome

    def meets(self, text: str, option: str) -> Any:
        """For each row, whether it meets a condition."""
        if not Condition.of(text).relation:
            raise InputError(f'{option} takes a condition such as sort=relevance, and was given "{text}".')
        outcome = self.outcome(text)
        if outcome.warnings:
            raise InputError(f"{option}: {outcome.warnings[0]}")
        return outcome.of_rows == 1

    def only(self, kept: Any) -> "Rows":
        return replace(self, table=self.table.filter(kept))

    def weights(self, k: int | None) -> Floats:
        """What each row counts for at this depth."""
        position, weighting = self["position"], self.question.weighting
        weights = self["weight"] * (position <= (k or EVERY_RANK))
        if weighting == "linear":
            return weights * ((k or 0) + 1 - position)
        if weighting == "log":
            return weights / np.log2(position + 1)
        return weights if weighting in WEIGHTINGS else weights * self.question.persistence ** (position - 1.0)

    def _joined(self, column: str) -> pl.Series:
        table = self.question.joined
        assert table is not None
        first = self.question.key_of_joined
        found: dict[str, str | None] = {}
        for row, (name, value) in enumerate(zip(table.text(first), table.text(column), strict=True)):
            if name is not None and found.setdefault(key(name), value) != value:
                raise table.error(row, first, "comes twice, with different values. Keep one of the rows.")
        codes, names = coded(self.column(self.question.on or first))
        values = pl.Series([found.get(key(name or "")) for name in to_text(names)], dtype=pl.String)
        if not values.count():
            raise InputError(
                f'No value of "{self.question.on or first}" is in column "{first}" of {table.name}. Name the '
                "column to match it with by --on."
            )
        return as_coded(values).gather(codes)


def depth_name(k: int | None) -> str:
    return where(k) if k else "all posts"


def labeller_column(name: str) -> str:
    """`labels make` writes topic, topic_score and topic_labeller."""
    return f"{name.removesuffix('_score')}_labeller"


def read_rows(
    impressions: Tables,
    question: Question,
    options: FeedOptions,
    *,
    columns: Names = (),
    optional: Sequence[str] = (),
    executor: Executor | None = None,
) -> Rows:
    """`columns` are needed besides those of the question, and may be any of `BUILT_IN`."""
    measured = [Condition.of(text).column for text in question.of]
    named = [*measured, *question.per, *(Condition.of(text).column for text in question.where)]
    named += [*as_names(question.along), *as_names(question.unit), *as_names(columns)]
    if question.joined:
        named.append(question.on or question.key_of_joined)
    named = [name for name in dict.fromkeys(named) if not question.from_joined(name)]
    needed = [name for name in named if key(name) not in (*BUILT_IN, "source", "age")]
    optional = ["weight", *map(labeller_column, measured), *optional]
    optional += ["age", "published_at"] * ("age" in map(key, named))
    # A post's id may be unique only within its source.
    has_use = {"source", "post"} & set(map(key, [*named, *optional])) or question.weighting == "distinct"
    unused = [] if has_use or options.get("posts") is not None else ["source"]
    feed = load_feed(
        impressions, columns=needed, optional=optional, needs=(), unused=unused, executor=executor, **options
    )

    others = [name for name in named if key(name) not in BUILT_IN]
    others += [name for name in optional if key(name) not in BUILT_IN and feed.has(name)]
    places, top = {viewer.name: at for at, viewer in enumerate(feed.viewers)}, _depths(feed, question)
    work = partial(
        _of_batch, places, top, _built_in(feed, question, named, optional), others, question.reposts
    )
    tables, positions, distinct = zip(*feed.each_batch(work, executor), strict=True)
    table, deepest = stack(tables), max(positions)
    if table.is_empty():
        raise InputError(f"No impression is in the top {top[-1]}. Give a deeper --top.")
    repeats = float(table["slots"].sum()) / sum(distinct)
    # All posts are a depth of their own where the usual depths would miss most of them, or the end of a drift.
    if top == (*TOP, EVERY_RANK) and deepest <= TOP[-1] * (1 if question.along else MUCH_DEEPER):
        top, table = TOP, table.filter(pl.col("position") <= TOP[-1])
    rows = Rows(feed, question, table, tuple(None if k == EVERY_RANK else k for k in top), deepest, repeats)
    notes = [
        "Each impression counts by its column weight, and each account by the mean of these."
    ] * feed.has("weight")
    for text in question.where:
        rows = rows.only(rows.meets(text, "--where"))
        notes.append(f"Only the {count(rows['slots'].sum(), 'impression')} with {text} are measured.")
    return replace(rows, notes=tuple(notes))


def _depths(feed: Feed, question: Question) -> tuple[int, ...]:
    if not feed.has("position"):
        if question.by_rank or key(question.along or "") == "position":
            raise InputError("The impressions have no rank. Name its column with --column position=NAME.")
        return (EVERY_RANK,)
    if question.top is not None:
        return depths(question.top)
    return (*TOP, EVERY_RANK) if (question.of or feed.unranked) and not question.by_rank else TOP


def _built_in(feed: Feed, question: Question, named: list[str], optional: Sequence[str]) -> set[str]:
    """Which of `BUILT_IN` to keep. The fewer there are, the more impressions become one row."""
    kept = set(map(key, named))
    if "day" in kept and not feed.has("day"):
        raise InputError(
            "The impressions have no times. Name a column of run numbers with --column day=NAME."
        )
    if "source" in kept and not feed.has("source"):
        raise InputError(
            "The impressions name no source. Say what to measure with --of, or add --column source=NAME."
        )
    if len({viewer.account for viewer in feed.viewers}) == 1:
        kept.add("day")  # the unit, for want of accounts
    if "day" in kept or question.weighting == "distinct":
        kept.add("post")
    kept |= {"position"} if question.by_rank else set()
    return kept.union(optional).intersection(BUILT_IN) - (set() if feed.has("day") else {"day"})


def _kept_as(name: str) -> str:
    return f"column {key(name)}"


def _of_batch(
    places: dict[str, int],
    top: tuple[int, ...],
    built_in: set[str],
    others: list[str],
    reposts: str,
    batch: Impressions,
) -> tuple[pl.DataFrame, int, int]:
    """The rows of some viewers, their deepest position, and the number of their distinct posts."""
    kept = np.flatnonzero(batch.position <= top[-1])
    snapshot, position = batch.snapshot[kept], batch.position[kept]
    owner = batch.owner[snapshot]
    keys: dict[str, Any] = {
        "viewer": np.array([places[viewer.name] for viewer in batch.viewers], np.int32)[owner],
        # Without weights by rank, only the first depth that holds a position matters.
        "position": position if "position" in built_in else np.array(top)[np.searchsorted(top, position)],
    }
    if "snapshot" in built_in:
        keys |= {
            "snapshot": snapshot - np.searchsorted(batch.owner, owner) + 1,
            "started": batch.started[snapshot],
        }
    if "day" in built_in:
        keys["day"] = batch.date[snapshot]
    if "post" in built_in:
        keys["post"] = batch.column("post").gather(kept)
    keys |= {_kept_as(name): _column(batch, name, reposts).gather(kept) for name in others}
    weight = keys.get(_kept_as("weight"))
    table = pl.DataFrame(keys).with_columns(weight=1.0 if weight is None else pl.Series(_weights(weight)))
    table = table.group_by(list(keys), maintain_order=True).agg(
        pl.sum("weight"), slots=pl.len().cast(pl.Int64)
    )
    distinct = pl.Series(batch.post[kept].astype(np.int64) * len(batch.viewers) + owner).n_unique()
    return table, int(batch.position.max()), distinct


def _column(batch: Impressions, name: str, reposts: str) -> pl.Series:
    sources = batch.posts.sources
    if reposts == "sharer":
        described = sources.columns.with_columns(source=sources.names)
        column = key(name) if key(name) in ("source", "label") else extra_name(name)
        if column in described and described[column].count():
            return as_coded(described[column]).gather(batch.credited)
    if key(name) == "age" and not batch.has(name):
        published = pl.Series(batch.published).replace(UNDATED, None)
        published = published.fill_null(batch.posts.table["time"].gather(batch.entry))
        return (pl.Series(batch.seen) - published) / HOUR
    return batch.column(name)


def _weights(column: pl.Series) -> Floats:
    weights = numbers_of("weight", column)
    if (bad := ~(weights >= 0)).any():
        value = column[int(bad.argmax())]
        raise InputError(
            f'Column "weight" has {"no value" if value is None else value} for {count(bad.sum(), "impression")}. '
            "Give each a weight of 0 or more."
        )
    return weights
