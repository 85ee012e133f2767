"""What could make one viewer's result wrong, counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.feed._load import UNDATED, UNKNOWN, Impressions, Posts, Viewer
from skewscope.feed._replay.flaws import CLOCK_NOISE
from skewscope.feed._replay.pool import MINUTE
from skewscope.feed._replay.replay import Lineup
from skewscope.feed_data.attendance import missed_by_day
from skewscope.stats.arrays import Bools, Ints
from skewscope.text import count, listing

# What each check counts, and what the audit does about it.
CHECKS = {
    "before_publication": (
        "impression",
        "timed before the post was published",
        "A wrong clock or time zone does that.",
    ),
    "clock_corrected": (
        "snapshot",
        "whose time does not fit the posts in them",
        "A wrong clock or time zone does that, as does a platform that holds all posts back. The replay "
        "uses the times that the posts imply.",
    ),
    "misdated_posts": (
        "impression",
        "of a post whose time cannot be trusted",
        "Such posts are taken out of both sides of the comparison.",
    ),
    "pinned": ("impression", "of a pinned post", "No ranking put it there, so it is taken out as an ad is."),
    "old_posts": (
        "impression",
        "of a post that is weeks old",
        "They count in exposure, but not in any lift.",
    ),
    "uncovered_snapshots": (
        "snapshot",
        "at times that the pool of posts does not cover",
        "They are left out of the bias.",
    ),
    "outside_pool": (
        "impression",
        "of a post that is not in the pool, or has no id or time",
        "Such posts are taken out of both sides of the comparison.",
    ),
    "unknown_sources": (
        "impression",
        "from a source that is unknown or not followed",
        "They count in exposure, but not in any bias.",
    ),
    "own_sources": (
        "source",
        "that others saw and this viewer never did: hidden, or not followed",
        "They are left out of its baseline. Say what is followed with --sources.",
    ),
    "missing_positions": (
        "position",
        "with no recorded post",
        "They are left out of both sides of the comparison.",
    ),
    "short_snapshots": (
        "snapshot",
        "shorter than usual and than the deepest K",
        "They lower occupancy, but not shares.",
    ),
    "missed_snapshots": ("snapshot", "missed or failed", "They are not counted as empty feeds."),
    "stopped_early": (
        "day",
        "on which a viewer had stopped while others went on",
        "Its figures are of other days than theirs.",
    ),
    "duplicates": ("row", "repeating another", "Each was counted once."),
    "clashing_positions": (
        "row",
        "in a position that another post has",
        "The post that was seen first was kept.",
    ),
    "repeated_posts": (
        "impression",
        "of a post that is further up in the same snapshot",
        "They count in exposure, but not in any bias.",
    ),
}
_OF_INPUTS = {
    "merged_spellings": (
        "name",
        "names",
        "differed from another only in letter case, in form or by a shared id",
    ),
    "similar_names": (
        "name",
        "names",
        "looked like another and stayed apart. To merge them, list aliases in --sources",
    ),
    "unlisted_sources": (
        "followed source",
        "followed sources",
        "had no post in the list of posts, and so no bias",
    ),
}


@dataclass(frozen=True, slots=True)
class Fault:
    check: str
    count: int
    out_of: int
    detail: str | None = None


@dataclass(frozen=True, slots=True)
class Recording:
    """How much of one viewer was recorded, to be judged beside the others."""

    dates: Ints  # of each snapshot
    lengths: Ints  # its posts, up to the deepest K

    @classmethod
    def of(cls, line: Impressions, deepest: int) -> "Recording":
        return cls(line.date, np.minimum(np.diff(line.first, append=len(line)), deepest))


def recording_faults(viewers: Sequence[Viewer], recordings: Sequence[Recording]) -> list[list[Fault]]:
    """For each viewer. One that stalls on most days has a low median of its own, so the others' counts too."""
    first = min(one.dates.min() for one in recordings)
    days = max(one.dates.max() for one in recordings) - first + 1
    taken = np.array([np.bincount(one.dates - first, minlength=days) for one in recordings])
    medians = np.array([np.median(one.lengths) for one in recordings]).astype(int)
    feeds = np.array([viewer.feed or "" for viewer in viewers])
    common = {feed: np.quantile(medians[feeds == feed], 0.5, method="higher") for feed in set(feeds)}
    found = []
    for viewer, one, median, missed in zip(
        viewers, recordings, medians, missed_by_day(taken).sum(1), strict=True
    ):
        usual, snapshots = max(median, common[viewer.feed or ""]), len(one.dates)
        lost, early = viewer.failed or int(missed), int(first + days - 1 - one.dates.max())
        why = "as the study recorded" if viewer.failed else "on days with fewer than usual"
        found.append(
            [
                Fault("short_snapshots", int((one.lengths < usual).sum()), snapshots, f"under {usual} posts"),
                Fault("missed_snapshots", lost, snapshots + lost, why),
                # The last day may be short by design.
                Fault("stopped_early", early if early > 1 else 0, int(days)),
            ]
        )
    return found


def quality_warnings(quality: pl.DataFrame) -> Iterator[str]:
    by_check = quality.partition_by("check", as_dict=True)
    for check, (noun, nouns, what) in _OF_INPUTS.items():
        if (rows := by_check.get((check,))) is not None:
            yield f"{count(rows['count'].sum(), noun, nouns)} {what}: {listing(rows['detail'], 3)}."
    for check, (noun, what, handling) in CHECKS.items():
        if (rows := by_check.get((check,))) is not None:
            rows = rows.sort("count", "viewer", descending=[True, False])
            who = listing(
                (
                    f"viewer {viewer}: {number:,}"
                    for viewer, number in rows.select("viewer", "count").iter_rows()
                ),
                3,
            )
            detail = f"; for viewer {rows['viewer'][0]}: {rows['detail'][0]}" if rows["detail"][0] else ""
            scope = (
                f"{who}{detail}"
                if rows.height > 1
                else ": ".join(filter(None, [f"viewer {rows['viewer'][0]}", rows["detail"][0]]))
            )
            yield f"{count(rows['count'].sum(), noun)} {what} ({scope}). {handling}"


def faults(line: Impressions, lineup: Lineup | None, follows: Bools | None, posts: Posts) -> list[Fault]:
    """`lineup` is None where there is no replay, and `follows` where there is no baseline at all."""
    return [*_of_positions(line), *_of_sources(line, follows, posts), *_of_times(line, lineup, posts)]


def _of_positions(line: Impressions) -> Iterator[Fault]:
    length = np.diff(line.first, append=len(line))
    last = line.position[line.first + length - 1]
    gapped, topless = np.count_nonzero(last > length), np.count_nonzero(line.position[line.first] > 1)
    detail = f"in {gapped} of {len(length)} snapshots; {topless} lack position 1"
    yield Fault("missing_positions", int((last - length).sum()), int(last.sum()), detail)
    yield Fault("duplicates", line.dropped[0], line.viewer.rows)
    yield Fault("clashing_positions", line.dropped[1], line.viewer.rows)


def _of_sources(line: Impressions, follows: Bools | None, posts: Posts) -> Iterator[Fault]:
    sources = posts.sources
    if follows is None:
        unknown = line.source == sources.code_of.get(UNKNOWN, -1)
    else:
        unknown = ~follows[line.credited] & ~line.sponsored
        if posts.assumed:
            unseen = sources.names.filter(sources.followed & ~follows)
            yield Fault("own_sources", len(unseen), int(sources.followed.sum()), listing(unseen, 3))
    if unknown.any():
        yield Fault(
            "unknown_sources", int(unknown.sum()), len(line), _commonest(line.credited[unknown], posts)
        )


def _of_times(line: Impressions, lineup: Lineup | None, posts: Posts) -> Iterator[Fault]:
    rows, snapshots, published = len(line), len(line.started), line.published
    if posts.listed and len(posts.pool.time):
        published = np.where(
            (published == UNDATED) & (line.place >= 0), posts.pool.time[line.place], published
        )
    if (early := published > line.seen).any():
        most = (published[early] - line.seen[early]).max() / MINUTE
        yield Fault("before_publication", int(early.sum()), rows, f"by up to {most:,.0f} min")
    if lineup is None:
        yield Fault("repeated_posts", int(line.repeats(line.post).sum()), rows)
        return
    correction = lineup.moment - line.started
    if (off := np.abs(correction) > CLOCK_NOISE).any():
        error = np.median(correction[off]) / MINUTE
        yield Fault(
            "clock_corrected",
            int(off.sum()),
            snapshots,
            f"about {abs(error):,.0f} min {'behind' if error > 0 else 'ahead'}",
        )
    yield Fault("uncovered_snapshots", int((~lineup.usable).sum()), snapshots)
    for check, marked in lineup.left_out.items():
        if marked.any():
            yield Fault(check, int(marked.sum()), rows, _commonest(line.credited[marked], posts))


def _commonest(sources: Ints, posts: Posts) -> str:
    counts = np.bincount(sources)
    return listing(
        posts.sources.names.gather(np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]), 3
    )
