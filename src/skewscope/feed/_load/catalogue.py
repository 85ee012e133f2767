"""What all viewers of a feed share: its sources, its pool of posts, and whether it has a baseline at all."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load.roster import Sources, feed_kind, name_sources
from skewscope.feed._load.survey import entry_of, time_of
from skewscope.feed._replay.pool import DAY, HOUR, Pool
from skewscope.feed_data.schema import POSTS, conform
from skewscope.stats.arrays import Ints
from skewscope.text import percent

# Feeds that draw on the whole platform, so that no list of followed sources stands behind them.
OPEN_FEEDS = {"for you", "explore", "search", "hashtag", "profile", "replies", "likes", "reels", "other"}
OPEN_FEEDS |= {"trending", "trends", "discover", "whats-hot", "related", "recommended"}
# Good–Turing: the share of posts that are their source's only one is the chance that the next is from a
# stranger.
MOST_STRANGERS, FEWEST_TO_TELL = 0.25, 15

MOST_SHARED_IDS = 0.01

NO_FOLLOWED_SOURCES = (
    "There is no bias table, because {}: there is no list of posts that a newest-first feed would have "
    "drawn on. If the viewers do follow a set of sources, give it with --sources."
)


@dataclass(frozen=True, slots=True)
class Catalogue:
    sources: Sources
    pool: Pool
    posts: pl.DataFrame  # the pool's rows, with `entry` and whatever else is known of each post
    places: pl.DataFrame  # entry and place: where each post of the impressions is in the pool
    published: Ints  # posts of each followed source, with or without a time
    shown: Ints  # impressions of each source
    listed: bool  # the pool is a list of all that was published, not merely of what was seen
    assumed: bool  # nothing says which sources are followed, so those that were seen are taken to be
    no_baseline: str | None  # why no method can give a bias
    no_replay: str | None  # why the replay cannot

    def has_baseline(self, feed: str | None) -> bool:
        return self.no_baseline is None and not (self.assumed and feed_kind(feed) in OPEN_FEEDS)


def build_catalogue(
    entries: pl.DataFrame, posts: pl.DataFrame | None, followed: pl.DataFrame | None
) -> Catalogue:
    """`entries` is the survey of the impressions; `posts` and `followed` are the user's lists."""
    assumed = posts is None and followed is None
    kinds = {"shared_by": pl.String(), "sponsored": pl.Boolean(), "feed": pl.String()}
    entries = entries.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in kinds.items() if name not in entries.columns
    )
    open_feeds = [feed for feed in entries["feed"].unique() if assumed and feed_kind(feed) in OPEN_FEEDS]
    entries = entries.with_columns(
        organic=~pl.col("sponsored").fill_null(False) & ~pl.col("feed").is_in(open_feeds).fill_null(False)
    )
    listing = None if posts is None else _listing(posts)
    sources = name_sources(_spellings(entries, listing), followed)

    seen = _coded(entries.filter("organic"), sources).with_columns(
        available=pl.lit(None, pl.Int64), removed=pl.lit(None, pl.Int64)
    )
    own = (
        seen.select("entry", "code", "time", "available", "removed")
        if listing is None
        else _coded(listing, sources)
    )
    _refuse_shared_ids(own)
    own = own.filter(sources.followed[own["code"].to_numpy()]).drop_nulls("entry")
    own = own.sort("time", "code", "entry", nulls_last=True).unique(
        "entry", keep="first", maintain_order=True
    )
    timed = own.drop_nulls("time")
    places = timed.select("entry", "code", "time").with_row_index("place")
    if listing is not None:
        # Two tools may give one post different ids. Its source and its time still tell it.
        strays = seen.join(places, on="entry", how="anti").select("entry", "code", "time")
        twins = strays.join(places.drop("entry").unique(["code", "time"], keep="first"), on=["code", "time"])
        places = pl.concat([places, twins.sort("place").unique("entry", keep="first").select(places.columns)])
    published = np.bincount(own["code"].to_numpy(), minlength=len(sources.names))
    shown = np.bincount(
        sources.codes(entries["source"]).to_numpy(), entries["rows"].to_numpy(), len(sources.names)
    )
    pool = Pool.of(timed)
    return Catalogue(
        sources,
        pool,
        timed,
        places.select("entry", "place").drop_nulls(),
        published,
        shown.astype(np.int64),
        listing is not None,
        assumed,
        _why_no_baseline(published, assumed, open_feeds),
        _why_no_replay(pool),
    )


def _listing(posts: pl.DataFrame) -> pl.DataFrame:
    posts = (
        conform(posts, {**posts.schema, **POSTS})
        .filter(~pl.col("sponsored").fill_null(False))
        .drop_nulls("source")
    )
    return posts.with_columns(
        entry=entry_of(posts),
        time=time_of(posts),
        available=pl.col("available_at").cast(pl.Int64),
        removed=pl.col("removed_at").cast(pl.Int64),
    )


def _spellings(entries: pl.DataFrame, listing: pl.DataFrame | None) -> pl.DataFrame:
    """Each name of an author or a sharer, and whether it put a post into the pool."""
    tables = [entries.with_columns(followed=pl.col("organic") & (listing is None))]
    if listing is not None:
        tables.append(listing.with_columns(rows=pl.lit(0, pl.Int64), followed=True))
    names = []
    for table in tables:
        hints = [name for name in ("source_id", "handle") if name in table.columns]
        names.append(
            table.select("source", "rows", pl.col("followed") & pl.col("shared_by").is_null(), *hints)
        )
        names.append(table.select("rows", "followed", source="shared_by").drop_nulls("source"))
    return pl.concat(names, how="diagonal")


def _coded(rows: pl.DataFrame, sources: Sources) -> pl.DataFrame:
    """A repost is in the feed because its sharer is followed, so it is the sharer's."""
    return rows.with_columns(code=sources.codes(rows["shared_by"].fill_null(rows["source"])))


def _refuse_shared_ids(posts: pl.DataFrame) -> None:
    """An id with several sources and times stands for several posts, as where each source numbers its own."""
    again = posts.filter(pl.col("entry").is_duplicated()).drop_nulls("entry")
    spread = again.group_by("entry").agg(sources=pl.n_unique("code"), times=pl.n_unique("time"))
    shared = spread.filter(pl.col("sources") > 1, pl.col("times") > 1)["entry"]
    if len(shared) > max(2, MOST_SHARED_IDS * posts["entry"].n_unique()):
        raise InputError(
            f'{len(shared):,} post ids, such as "{shared.sort()[0]}", each belong to posts of several sources and times. '
            "Name a column that is unique across sources, such as the link, with --column post=NAME."
        )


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
    # All at one time of day, give or take summer time, with most days' posts tied.
    of_day = np.unique(pool.time % DAY)
    if (
        len(of_day) <= 2
        and np.ptp(of_day) in (0, HOUR, DAY - HOUR)
        and len(np.unique(pool.time)) < len(pool.time) / 2
    ):
        return (
            "There is no bias table, because the publication times are dates without a time of day, so the "
            "order of a newest-first feed is unknown. Give full times, or use --method paper, which needs "
            "none."
        )
    return None
