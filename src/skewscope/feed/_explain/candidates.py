"""Each post that was available to a snapshot, what was known of it then, and whether it reached the top K."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._load import Feed, Impressions, Posts
from skewscope.feed._replay.pool import HOUR
from skewscope.feed._replay.replay import line_up
from skewscope.options import check_choice
from skewscope.stats.arrays import Ints
from skewscope.tables.cells import as_text

# More rows do not improve so small a model, and scikit-learn's trees take up to 255 categories.
MOST_ROWS, MOST_CANDIDATES, MOST_CATEGORIES = 80_000, 400, 250
LEAST_KNOWN = 0.95  # a type that is known for fewer posts is known because they were shown
AGE = ("hours", "newer")
COUNTS = ("likes", "comments", "shares")
AGE_BANDS = 20  # a count is ranked among those of posts in the same twentieth of ages


@dataclass(frozen=True, slots=True)
class Candidates:
    rows: pl.DataFrame  # date, viewer, shown, the two columns of age, and a column for each of `features`
    features: list[str]  # besides age, the simplest first
    window: int
    warnings: list[str]


def gather_candidates(feed: Feed, k: int, reposts: str, seed: int) -> Candidates:
    check_choice("--reposts", reposts, ("author", "sharer"))
    posts = feed.posts
    if why := posts.no_baseline or posts.no_replay:
        raise InputError(f"The ranking cannot be explained. {why}")
    sightings = pl.concat(
        feed.each_viewer(lambda impressions: _sightings(impressions, posts)), how="diagonal_relaxed"
    )
    top = sightings.filter(pl.col("rank") <= k)
    if top.is_empty():
        raise InputError(
            f"No post of the pool reached the top {k}. Check that --posts covers the days of the impressions."
        )
    # One window for all, wide enough for nearly every post that reached the top.
    window = int(np.clip(np.quantile(top["newer"], 0.97) + 1, 3 * k, max(MOST_CANDIDATES, 3 * k)))
    kept = MOST_ROWS / (window * top.select("viewer", "moment").n_unique())
    rows = pl.concat(
        feed.each_viewer(lambda impressions: _candidates(impressions, posts, k, window, kept, seed))
    )
    rows, warnings = _with_features(rows, sightings, feed, reposts, seed)
    varied: list[str] = [
        name
        for name in ("type", "label", "engagement", "source", "leaning")
        if name in rows.columns and rows[name].n_unique() > 1
    ]
    return Candidates(rows.select("date", "viewer", "shown", *AGE, *varied), varied, window, warnings)


def _sightings(impressions: Impressions, posts: Posts) -> pl.DataFrame:
    lineup = line_up(impressions, posts)
    moment = lineup.moment[impressions.snapshot[lineup.row]]
    newer = np.searchsorted(lineup.pool.time, moment, side="right") - 1 - lineup.post
    known = [
        impressions.table[name].gather(lineup.row) for name in ("type", *COUNTS) if name in impressions.table
    ]
    rows = pl.DataFrame(
        {
            "viewer": pl.repeat(impressions.viewer.name, len(moment), eager=True),
            "place": impressions.place[lineup.row],
            "moment": moment,
            "rank": lineup.rank,
            "newer": newer,
        }
    )
    return as_text(rows.with_columns(known))


def _candidates(
    impressions: Impressions, posts: Posts, k: int, window: int, kept: float, seed: int
) -> pl.DataFrame:
    lineup, random = (
        line_up(impressions, posts),
        np.random.default_rng([seed, zlib.crc32(impressions.viewer.name.encode())]),
    )
    top = lineup.rank <= k
    shown = impressions.snapshot[lineup.row[top]] << 32 | lineup.post[top]
    snapshots = np.unique(shown >> 32)
    snapshots = snapshots[random.random(len(snapshots)) < kept]
    newest = lineup.pool.newest(lineup.moment[snapshots], window)
    at, newer = np.nonzero(newest >= 0)
    snapshot, post = snapshots[at], newest[at, newer]
    time = lineup.pool.time[post]
    return pl.DataFrame(
        {
            "date": impressions.date[snapshot],
            "viewer": pl.repeat(impressions.viewer.name, len(post), eager=True),
            "group": pl.repeat(impressions.viewer.label, len(post), dtype=pl.String, eager=True),
            "moment": lineup.moment[snapshot],
            "place": lineup.pool.rows[post],
            "shown": np.isin(snapshot << 32 | post, shown),
            "hours": (lineup.moment[snapshot] - time) / HOUR,
            # Posts of one time are equally new. The pool orders them by source, which is no part of age.
            "newer": np.maximum(
                newer - (np.searchsorted(lineup.pool.time, time, side="right") - 1 - post), 0
            ),
        }
    )


def _with_features(
    rows: pl.DataFrame, sightings: pl.DataFrame, feed: Feed, reposts: str, seed: int
) -> tuple[pl.DataFrame, list[str]]:
    posts, warnings = feed.posts, []
    source = posts.table["code" if reposts == "sharer" else "source"].gather(rows["place"])
    rows = rows.with_columns(
        source=posts.sources.names.gather(source), label=posts.sources.labels.gather(source)
    )
    if rows["group"].n_unique() > 1:
        rows = rows.with_columns(
            leaning=pl.col("group").fill_null("") + " reading " + pl.coalesce("label", "source")
        )
    kind = (
        posts.table["type"].gather(rows["place"])
        if "type" in posts.table.columns
        else pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    )
    if "type" in sightings.columns:
        seen = sightings.group_by("place").agg(pl.col("type").min())
        kind = kind.fill_null(rows["place"].replace_strict(*seen, default=None, return_dtype=pl.String))
    if kind.count() >= LEAST_KNOWN * len(kind):
        rows = rows.with_columns(type=kind.fill_null(kind.drop_nulls().mode().min()))
    elif kind.count():
        warnings.append(
            "The type of post is not used: it is known only for posts that were shown, which gives the "
            "answer away. Add it to --posts."
        )

    counts = [
        sightings.select("place", "moment", count=_total_count(sightings)),
        _counted_in_list(posts.table, warnings),
    ]
    rows = _with_engagement(rows, pl.concat(counts).drop_nulls(), posts.pool.time, seed)
    return rows.with_columns(
        _codes(rows[name]) for name in ("type", "label", "source", "leaning") if name in rows.columns
    ), warnings


def _codes(values: pl.Series) -> pl.Series:
    """The commonest values by their rank, and all others as one."""
    common = (
        values.drop_nulls()
        .value_counts(name="_n")
        .sort("_n", values.name, descending=[True, False])[values.name]
        .head(MOST_CATEGORIES)
    )
    return values.cast(pl.Enum(common), strict=False).to_physical().cast(pl.Int32).fill_null(len(common))


def _total_count(rows: pl.DataFrame) -> pl.Expr:
    present = [name for name in COUNTS if name in rows.columns and rows[name].count()]
    if not present:
        return pl.lit(None, pl.Int64)
    return pl.when(pl.any_horizontal(pl.col(present).is_not_null())).then(
        pl.sum_horizontal(present).cast(pl.Int64)
    )


def _counted_in_list(posts: pl.DataFrame, warnings: list[str]) -> pl.DataFrame:
    """The counts in the list of posts, which are of use only if it says when they were taken."""
    when = pl.col("counted_at").to_physical() if "counted_at" in posts.columns else pl.lit(None, pl.Int64)
    counts = posts.select(place=pl.int_range(pl.len()), moment=when, count=_total_count(posts))
    if counts["count"].count() and not counts["moment"].count():
        warnings.append(
            "The counts in the list of posts are not used: they may have been taken after the impressions, "
            "and so be their effect. If you know when they were taken, add a column counted_at."
        )
    return counts


def _with_engagement(rows: pl.DataFrame, counts: pl.DataFrame, published: Ints, seed: int) -> pl.DataFrame:
    """Add `engagement`: the post's latest count, as a rank among the counts of posts of the same age."""
    if counts.is_empty():
        return rows
    counts = counts.with_columns(age=pl.col("moment") - published[counts["place"].to_numpy()])
    counts = counts.with_columns(engagement=(pl.col("count").rank() / pl.len()).over(_band("age"))).sort(
        "moment", "place", "count"
    )
    rows = rows.with_row_index().sort("moment", "index")
    rows = rows.join_asof(
        counts.select("place", "moment", "engagement"), on="moment", by="place", check_sortedness=False
    ).sort("index")
    if not rows["engagement"].count():
        return rows.drop("engagement")
    # Only a post that was shown has a count, so a gap would give the answer away. It gets a like post's
    # count.
    rows = rows.with_columns(
        band=_band("hours"), uniform=np.random.default_rng(seed).random(rows.height), pooled=0
    )
    for alike in (["source", "band"], ["band"], ["pooled"]):
        donors = (
            rows.drop_nulls("engagement")
            .group_by(alike)
            .agg(donors=pl.col("engagement").sort(), size=pl.len())
        )
        rows = rows.with_columns(_borrow(rows, donors, alike))
    return rows


def _band(column: str) -> pl.Expr:
    return (pl.col(column).rank("min").cast(pl.Int64) - 1) * AGE_BANDS // pl.len()


def _borrow(rows: pl.DataFrame, donors: pl.DataFrame, alike: list[str]) -> pl.Series:
    starts = donors.select(*alike, "size", start=pl.col("size").cum_sum() - pl.col("size"))
    drawn = rows.select(*alike, "uniform").join(starts, on=alike, how="left", maintain_order="left")
    at = drawn["start"] + (drawn["uniform"] * drawn["size"]).cast(pl.UInt32)
    return rows["engagement"].fill_null(donors["donors"].explode().gather(at))
