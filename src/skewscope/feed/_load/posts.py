"""The table of a feed's posts and the sources behind them, which all viewers share."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._replay.pool import Pool, are_dates
from skewscope.feed_data.identity import identity, ids_collide, keyed_by_source, source_names
from skewscope.feed_data.rosters import FOLLOWED
from skewscope.feed_data.schema import POSTS, conform
from skewscope.stats.arrays import Bools, Ints
from skewscope.text import listing, percent

UNKNOWN = "(unknown)"
# Feeds that draw on the whole platform, so that no list of followed sources stands behind them.
OPEN_FEEDS = {"for you", "explore", "search", "hashtag", "profile", "replies", "likes", "reels", "other"}
OPEN_FEEDS |= {"trending", "trends", "discover", "whats-hot", "related", "recommended"}
# Good–Turing: the share of posts that are their source's only one is the chance that the next is from a
# stranger.
MOST_STRANGERS, FEWEST_TO_TELL = 0.25, 15

_IDENTIFYING = ("post", "source", "source_id", "handle", "shared_by", "listed")
_COLUMNS = ("entry", "post", "source", "code", "time", "available", "removed")

NO_FOLLOWED_SOURCES = (
    "There is no bias table, because {}: there is no list of posts that a newest-first feed would have "
    "drawn on. If the viewers do follow a set of sources, give it with --sources."
)


@dataclass(frozen=True, slots=True)
class Grouping:
    """Posts sorted into named groups: by source, by label or by any other column."""

    name: str
    codes: Ints  # for each post, its group's place in `names`, or `len(names)` if it has none
    names: pl.Series

    @classmethod
    def of(cls, name: str, values: pl.Series) -> "Grouping":
        names = values.drop_nulls().cast(pl.String).unique().sort()
        codes = values.cast(pl.String).cast(pl.Enum(names)).to_physical().cast(pl.Int64)
        return cls(name, codes.fill_null(len(names)).to_numpy(), names)


@dataclass(frozen=True)
class Sources:
    """Every source, in the order of their names. A source's code is its place in that order."""

    names: pl.Series
    columns: pl.DataFrame  # label, and the other columns of --sources that were asked for
    followed: Bools
    code_of: dict[str, int]  # by every spelling
    merged: list[tuple[str, str]]  # spellings that no list of aliases told us to merge, with their source

    def codes(self, spellings: pl.Series) -> pl.Series:
        return spellings.fill_null(UNKNOWN).replace_strict(
            *self._spellings, default=-1, return_dtype=pl.Int32
        )

    @cached_property
    def _spellings(self) -> tuple[pl.Series, pl.Series]:
        return pl.Series(list(self.code_of), dtype=pl.String), pl.Series(
            list(self.code_of.values()), dtype=pl.Int32
        )

    def keyed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`rows`, with the name of each one's source before its id."""
        names = {spelling: self.names[code] for spelling, code in self.code_of.items()}
        return (
            keyed_by_source(rows, rows["source"].cast(pl.String).replace(names)) if "source" in rows else rows
        )

    def find(self, name: str) -> int:
        """The code of a source that the user names."""
        alike = (spelling for spelling in self.code_of if identity(spelling) == identity(name))
        if (spelling := name if name in self.code_of else next(alike, None)) is None:
            near = get_close_matches(name, self.names.to_list(), 5, 0)
            raise InputError(f'There is no source "{name}". The nearest are {listing(near)}.')
        return self.code_of[spelling]

    @property
    def labels(self) -> pl.Series:
        return self.columns["label"]

    @cached_property
    def label_names(self) -> pl.Series:
        return Grouping.of("label", self.labels).names

    @cached_property
    def label_codes(self) -> Ints:
        """Sources without a label share the code after the last label's."""
        return Grouping.of("label", self.labels).codes


@dataclass(frozen=True, slots=True)
class Posts:
    """Each post or repost that was listed or seen. The first rows of `table` are the pool, oldest first."""

    # entry, post, source (the author's code), code (the sharer's, or else the author's), time, available,
    # removed, and the columns of --posts that were asked for
    table: pl.DataFrame
    row_of: pl.DataFrame  # entry and row: where each post of the impressions is in `table`
    sources: Sources
    pool: Pool
    published: Ints  # posts of each followed source, with or without a time
    shown: Ints  # impressions of each source
    listed: bool  # the pool is a list of all that was published, not merely of what was seen
    assumed: bool  # nothing says which sources are followed, so those that were seen are taken to be
    ids_by_source: bool  # ids were unique only within a source, so each now begins with its source
    no_baseline: str | None  # why no method can give a bias
    no_replay: str | None  # why the replay cannot

    def has_baseline(self, feed: str | None) -> bool:
        return self.no_baseline is None and not (self.assumed and feed_kind(feed) in OPEN_FEEDS)


def feed_kind(feed: str | None) -> str:
    """`for you` for `X: For You`."""
    return (feed or "").rpartition(": ")[2].casefold()


def entry_of(rows: pl.DataFrame) -> pl.Expr:
    """What tells a post from others: its id, and the sharer of a repost. Those with no id go by their source."""
    post = pl.col("post").cast(pl.String)
    if rows["post"].has_nulls():
        post = pl.coalesce(post, "\n" + pl.col("source").cast(pl.String), pl.lit("\n"))
    if "shared_by" not in rows.columns or not rows["shared_by"].count():
        return post
    return (post + "\n" + pl.col("shared_by").cast(pl.String).str.to_lowercase()).fill_null(post)


def time_of(rows: pl.DataFrame) -> pl.Expr:
    """The time that a newest-first feed sorts by: a repost's is when it was shared."""
    published, shared, sharer = (
        pl.col(name) if name in rows.columns else pl.repeat(None, pl.len())
        for name in ("published_at", "shared_at", "shared_by")
    )
    time = pl.when(sharer.is_null()).then(published).otherwise(shared) if "shared_by" in rows else published
    return time.cast(pl.Int64)


def build_posts(seen: pl.DataFrame, given: pl.DataFrame | None, followed: pl.DataFrame | None) -> Posts:
    """`seen` has the distinct posts of the impressions. `given` is --posts, and `followed` --sources."""
    listed = _published(given) if given is not None and _is_listed(given).any() else None
    assumed = listed is None and followed is None
    kinds = {"shared_by": pl.String(), "sponsored": pl.Boolean(), "feed": pl.String()}
    seen = conform(seen, {**seen.schema, **kinds, "available": pl.Int64(), "removed": pl.Int64()})
    open_feeds = [feed for feed in seen["feed"].unique() if assumed and feed_kind(feed) in OPEN_FEEDS]
    seen = seen.with_columns(
        organic=~pl.col("sponsored").fill_null(False) & ~pl.col("feed").is_in(open_feeds).fill_null(False)
    )
    sources = _name_sources(_spellings(seen, listed), followed)
    by_source = any(
        ids_collide(
            rows.select("post", "time", source=sources.codes(rows["source"])).filter(
                rows["source"].is_not_null()
            )
        )
        for rows in (seen, listed)
        if rows is not None and rows["source"].count()
    )
    if by_source:
        seen, listed, given = (
            sources.keyed(seen),
            listed if listed is None else sources.keyed(listed),
            given if given is None else sources.keyed(given),
        )
    seen = _coded(seen, sources)

    candidates = seen.filter("organic").select(_COLUMNS) if listed is None else _coded(listed, sources)
    candidates = candidates.drop_nulls("post")
    candidates = _earliest(candidates.filter(sources.followed[candidates["code"].to_numpy()]))
    pooled = candidates.drop_nulls("time")
    others = seen.join(pooled, on="entry", how="anti")
    twins = _twins(others.filter(pl.col("organic") & (listed is not None)), pooled)
    others = _earliest(others.join(twins, on="entry", how="anti").select(_COLUMNS))
    table = pl.concat([pooled, others], how="diagonal")
    published = np.bincount(candidates["code"].to_numpy(), minlength=len(sources.names))
    pool = Pool.of(pooled)
    return Posts(
        table if given is None else _described(table, given),
        pl.concat([table.select("entry").with_row_index("row"), twins]),
        sources,
        pool,
        published,
        np.bincount(seen["source"].to_numpy(), seen["rows"].to_numpy(), len(sources.names)).astype(np.int64),
        listed is not None,
        assumed,
        by_source,
        _why_no_baseline(published, assumed, open_feeds),
        _why_no_replay(pool),
    )


def _is_listed(given: pl.DataFrame) -> pl.Series:
    """Which rows of --posts are from a list of what was published. The others only describe a post."""
    marks = conform(given, {"listed": pl.Boolean(), "source": pl.String()})
    return marks["listed"].is_null() & marks["source"].is_not_null()


def _published(given: pl.DataFrame) -> pl.DataFrame:
    posts = conform(given.filter(_is_listed(given)), {**given.schema, **POSTS})
    return posts.filter(~pl.col("sponsored").fill_null(False)).with_columns(
        time=time_of(posts),
        available=pl.col("available_at").cast(pl.Int64),
        removed=pl.col("removed_at").cast(pl.Int64),
    )


def _spellings(seen: pl.DataFrame, listed: pl.DataFrame | None) -> pl.DataFrame:
    """Each name of an author or a sharer, and whether it put a post into the pool."""
    tables = [seen.with_columns(followed=pl.col("organic") & (listed is None))]
    if listed is not None:
        tables.append(listed.with_columns(rows=pl.lit(0, pl.Int64), followed=True))
    names = []
    for table in tables:
        hints = [name for name in ("source_id", "handle") if name in table.columns]
        names.append(
            table.select("source", "rows", pl.col("followed") & pl.col("shared_by").is_null(), *hints)
        )
        names.append(table.select("rows", "followed", source="shared_by").drop_nulls("source"))
    return pl.concat(names, how="diagonal")


def _name_sources(spellings: pl.DataFrame, listed: pl.DataFrame | None) -> Sources:
    spellings = spellings.with_columns(pl.col("source").fill_null(UNKNOWN))
    totals = spellings.group_by("source").agg(pl.sum("rows"), pl.any("followed"))
    commonest_first = totals.sort("rows", "source", descending=[True, False])["source"]
    hints: dict[str, list[str]] = {spelling: [] for spelling in commonest_first.to_list()}
    for column in (name for name in ("source_id", "handle") if name in spellings):
        for spelling, hint in spellings.select("source", column).drop_nulls().unique().sort(column).rows():
            hints[spelling].append(hint)
    name_of = source_names(hints, listed)
    if listed is None:
        listed = pl.DataFrame(schema={"source": pl.String, "label": pl.String})
        followed = {name_of[spelling] for spelling in totals.filter("followed")["source"].to_list()} - {
            UNKNOWN
        }
    else:
        followed = set(listed["source"])
    in_list = set(listed["source"])
    merged = [
        (spelling, name) for spelling, name in name_of.items() if name != spelling and name not in in_list
    ]
    name_of = {name: name for name in listed["source"]} | name_of
    code = {name: at for at, name in enumerate(sorted(set(name_of.values())))}
    names = pl.Series("source", list(code), pl.String)
    described = _first_values(listed.drop("aliases", "viewer", *FOLLOWED, strict=False), "source")
    return Sources(
        names.alias(""),
        names.to_frame().join(described, on="source", how="left", maintain_order="left").drop("source"),
        np.array([name in followed for name in code]),
        {spelling: code[name] for spelling, name in name_of.items()},
        merged,
    )


def _coded(rows: pl.DataFrame, sources: Sources) -> pl.DataFrame:
    """A repost is in the feed because its sharer is followed, so it is the sharer's."""
    author, sharer = sources.codes(rows["source"]), rows["shared_by"]
    code = author.zip_with(sharer.is_null(), sources.codes(sharer)) if sharer.count() else author
    return rows.with_columns(entry=entry_of(rows), source=author, code=code)


def _earliest(posts: pl.DataFrame) -> pl.DataFrame:
    """One row for each entry, oldest first. Those with no time follow, in an arbitrary but fixed order."""
    again = posts["entry"].hash().is_duplicated()
    firsts = posts.filter(again).sort("time", "code", nulls_last=True).unique("entry", keep="first")
    posts = pl.concat([posts.filter(~again), firsts])
    untimed = posts.filter(pl.col("time").is_null()).sort(pl.col("entry").hash())
    return pl.concat([posts.drop_nulls("time").sort("time", "code", "entry"), untimed])


def _twins(unlisted: pl.DataFrame, pooled: pl.DataFrame) -> pl.DataFrame:
    """Two tools may give one post different ids. Its source and its time still tell it."""
    rows = pooled.select("code", "time").with_row_index("row").unique(["code", "time"], keep="first")
    twins = unlisted.drop_nulls("post").join(rows, on=["code", "time"])
    return twins.sort("row").unique("entry", keep="first").select("row", "entry")


def _described(table: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """The posts, with what any file of --posts says of their id where their own row is silent."""
    texts = (name for name, kind in given.schema.items() if kind == pl.String or name not in table)
    names = [name for name in texts if name not in _IDENTIFYING]
    if not names:
        return table
    values = table.select("post").join(
        _first_values(given.select("post", *names), "post"), on="post", how="left", maintain_order="left"
    )
    return table.with_columns(
        table.get_column(name, default=values[name]).fill_null(values[name]) for name in names
    )


def _first_values(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    """Several files may each give some columns of one post or source."""
    return rows.group_by(key).agg(pl.all().first(ignore_nulls=True))


def _why_no_baseline(published: Ints, assumed: bool, open_feeds: list[str]) -> str | None:
    total, strangers = int(published.sum()), int((published == 1).sum())
    if not total and open_feeds:
        return NO_FOLLOWED_SOURCES.format(f'"{min(open_feeds)}" is a feed with no followed sources')
    if not total:
        return (
            "There is no bias table, because no post with an id is from a followed source. Check the names "
            "in --sources."
        )
    if assumed and strangers >= FEWEST_TO_TELL and strangers > MOST_STRANGERS * total:
        share = percent(strangers / total)
        return NO_FOLLOWED_SOURCES.format(
            f"{share} of the posts are the only one of their source, as in a feed with no followed sources"
        )
    return None


def _why_no_replay(pool: Pool) -> str | None:
    if not len(pool.time):
        return (
            "There is no bias table, because no post has a publication time, so a newest-first feed cannot "
            "be replayed. Name the column with --column published_at=NAME, or give the times with --posts."
        )
    if are_dates(pool.time):
        return (
            "There is no bias table, because the publication times are dates without a time of day, so the "
            "order of a newest-first feed is unknown. Give full times, or use --method paper, which needs "
            "none."
        )
    return None
