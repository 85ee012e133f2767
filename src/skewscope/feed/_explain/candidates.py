"""Each post that was available to a snapshot, what was known of it then, and whether it reached the top K."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._explain.engagement import COUNTS, counted_in_list, total_count, with_engagement
from skewscope.feed._load.catalogue import Catalogue
from skewscope.feed._load.loading import Feed
from skewscope.feed._load.timeline import Timeline
from skewscope.feed._replay.pool import HOUR
from skewscope.feed._replay.replay import line_up
from skewscope.options import check_choice
from skewscope.tables.cells import as_text

MOST_ROWS, MOST_CANDIDATES, MOST_CATEGORIES = 80_000, 400, 250
LEAST_KNOWN = 0.95
AGE = ("hours", "newer")


@dataclass(frozen=True, slots=True)
class Candidates:
    rows: pl.DataFrame  # date, viewer, shown, the two columns of age, and a column for each of `features`
    features: list[str]  # besides age, the simplest first
    window: int
    warnings: list[str]


def gather_candidates(feed: Feed, k: int, reposts: str, seed: int) -> Candidates:
    check_choice("--reposts", reposts, ("author", "sharer"))
    catalogue = feed.catalogue
    if why := catalogue.no_baseline or catalogue.no_replay:
        raise InputError(why.replace("There is no bias table", "The ranking cannot be explained"))
    sightings = pl.concat(feed.each_viewer(lambda line: _sightings(line, catalogue)), how="diagonal_relaxed")
    top = sightings.filter(pl.col("rank") <= k)
    if top.is_empty():
        raise InputError(
            f"No post of the pool reached the top {k}. Check that --posts covers the days of the impressions."
        )
    # One window for all, wide enough for nearly every post that reached the top.
    window = int(np.clip(np.quantile(top["newer"], 0.97) + 1, 3 * k, max(MOST_CANDIDATES, 3 * k)))
    kept = MOST_ROWS / (window * top.select("viewer", "moment").n_unique())
    rows = pl.concat(feed.each_viewer(lambda line: _candidates(line, catalogue, k, window, kept, seed)))
    rows, warnings = _with_features(rows, sightings, feed, reposts, seed)
    varied: list[str] = [
        name
        for name in ("type", "label", "engagement", "source", "leaning")
        if name in rows.columns and rows[name].n_unique() > 1
    ]
    return Candidates(rows.select("date", "viewer", "shown", *AGE, *varied), varied, window, warnings)


def _sightings(line: Timeline, catalogue: Catalogue) -> pl.DataFrame:
    lineup = line_up(line, catalogue)
    moment = lineup.moment[line.snapshot[lineup.row]]
    newer = np.searchsorted(lineup.pool.time, moment, side="right") - 1 - lineup.post
    known = [line.column(name).gather(lineup.row) for name in ("type", *COUNTS) if name in line.table.columns]
    rows = pl.DataFrame(
        {
            "viewer": pl.repeat(line.viewer.name, len(moment), eager=True),
            "place": line.place[lineup.row],
            "moment": moment,
            "rank": lineup.rank,
            "newer": newer,
        }
    )
    return as_text(rows.with_columns(known))


def _candidates(
    line: Timeline, catalogue: Catalogue, k: int, window: int, kept: float, seed: int
) -> pl.DataFrame:
    lineup, random = (
        line_up(line, catalogue),
        np.random.default_rng([seed, zlib.crc32(line.viewer.name.encode())]),
    )
    top = lineup.rank <= k
    shown = line.snapshot[lineup.row[top]] << 32 | lineup.post[top]
    snapshots = np.unique(shown >> 32)
    snapshots = snapshots[random.random(len(snapshots)) < kept]
    posts = lineup.pool.newest(lineup.moment[snapshots], window)
    at, newer = np.nonzero(posts >= 0)
    snapshot, post = snapshots[at], posts[at, newer]
    time = lineup.pool.time[post]
    return pl.DataFrame(
        {
            "date": line.date[snapshot],
            "viewer": pl.repeat(line.viewer.name, len(post), eager=True),
            "group": pl.repeat(line.viewer.label, len(post), dtype=pl.String, eager=True),
            "moment": lineup.moment[snapshot],
            "place": np.flatnonzero(lineup.follows[catalogue.pool.source])[post],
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
    catalogue, warnings = feed.catalogue, []
    source = catalogue.table["code" if reposts == "sharer" else "source"].gather(rows["place"])
    rows = rows.with_columns(
        source=catalogue.sources.names.gather(source), label=catalogue.sources.labels.gather(source)
    )
    if rows["group"].n_unique() > 1:
        rows = rows.with_columns(
            leaning=pl.col("group").fill_null("") + " reading " + pl.coalesce("label", "source")
        )
    kind = (
        catalogue.posts["type"].gather(rows["place"])
        if "type" in catalogue.posts.columns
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
        sightings.select("place", "moment", count=total_count(sightings)),
        counted_in_list(catalogue.posts, warnings),
    ]
    rows = with_engagement(rows, pl.concat(counts).drop_nulls(), catalogue.pool.time, seed)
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
