"""A seeded platform whose ranking is known, for trying the audit and for planning a study."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._replay.pool import DAY, HOUR, MINUTE
from skewscope.options import SEED, Names, as_names
from skewscope.stats.arrays import Bools, Floats, Ints
from skewscope.tables.times import TIME

START = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp()) * 1_000_000
SECOND = MINUTE // 60
LABELS = ("left", "centre", "right")
FIRST_HOUR, LAST_HOUR = 7, 19
WARM_UP_DAYS = 3
BUSY_DAYS = 4.0  # shape of the gamma factor on a source's daily rate: its standard deviation is a half
VIDEOS = 0.3
MOST_IMPRESSIONS = 200_000_000


@dataclass(frozen=True, slots=True)
class Simulation:
    """The tables of a simulated study, ready for `feed.audit`, and the ranking that was planted."""

    impressions: pl.DataFrame
    posts: pl.DataFrame
    sources: pl.DataFrame
    viewers: pl.DataFrame
    truth: pl.DataFrame


@dataclass(frozen=True, slots=True)
class Posts:
    """From the oldest to the newest."""

    time: Ints
    source: Ints
    video: Floats
    appeal: Floats  # standard normal


def default_rates(sources: int, posts_per_day: float) -> Floats:
    """A few sources publish most, as they do."""
    weights = 1 / np.arange(1, sources + 1) ** 0.7
    return posts_per_day * weights / weights.sum()


def default_rhythms(sources: int) -> Floats:
    """Each source's share of its posts in each hour. The golden ratio spreads their peaks from 6 to 21."""
    peak = 6 + 15 * ((np.arange(sources) * 0.618 + 0.4) % 1)
    weights = np.exp(1.5 * np.cos((np.arange(24) + 0.5 - peak[:, None]) * np.pi / 12))
    return weights / weights.sum(1, keepdims=True)


def publish(
    rates: Floats,
    rhythms: Floats,
    days: int,
    random: np.random.Generator,
    busy: float = BUSY_DAYS,
    videos: Floats | float = VIDEOS,
) -> Posts:
    daily = rates[:, None] * random.gamma(busy, 1 / busy, (len(rates), days + WARM_UP_DAYS))
    counts = random.poisson(daily[:, :, None] * rhythms[:, None, :]).reshape(len(rates), -1)
    source, hour = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    time = START - WARM_UP_DAYS * DAY + hour * HOUR + random.integers(3600, size=len(hour)) * SECOND
    order = np.argsort(time, kind="stable")
    return Posts(
        time[order],
        source[order],
        1.0 * (random.random(len(time)) < np.broadcast_to(videos, len(rates))[source[order]]),
        random.standard_normal(len(time)),
    )


def on_the_hours(posts: Posts, scheduled: Bools) -> Posts:
    time = np.where(scheduled[posts.source], posts.time // HOUR * HOUR, posts.time)
    order = np.argsort(time, kind="stable")
    return Posts(time[order], posts.source[order], posts.video[order], posts.appeal[order])


def log_normal(spread: float, shape: int | tuple[int, int], random: np.random.Generator) -> Floats:
    return random.lognormal(0, spread, shape) if spread else np.ones(shape)


def schedule(days: int, per_day: int) -> Ints:
    """Evenly through the day, at five past."""
    hours = np.linspace(FIRST_HOUR, LAST_HOUR, per_day) if per_day > 1 else np.array([13.0])
    return (
        START + np.arange(days)[:, None] * DAY + np.rint(hours * 60 + 5).astype(np.int64) * MINUTE
    ).ravel()


def rank(posts: Posts, factor: Floats, moments: Ints, depth: int, window: int | None = None) -> Ints:
    """The `depth` best of the `window` newest posts at each moment, or −1. A factor of 0 hides a post."""
    visible = np.flatnonzero(factor > 0)
    if not len(visible):
        return np.full((len(moments), depth), -1)
    newest = (
        np.searchsorted(posts.time[visible], moments, side="right")[:, None]
        - 1
        - np.arange(window or 8 * depth + 40)
    )
    candidates = np.where(newest >= 0, visible[np.maximum(newest, 0)], -1)
    if np.ptp(factor[visible]) == 0:
        return candidates[:, :depth]
    with np.errstate(divide="ignore"):  # where there is no post
        age = np.where(
            newest >= 0, (moments[:, None] - posts.time[candidates] + SECOND) / factor[candidates], np.inf
        )
    return np.take_along_axis(candidates, np.argsort(age, axis=1, kind="stable")[:, :depth], axis=1)


def simulate(
    *,
    viewers: int = 6,
    sources: int = 12,
    days: int = 14,
    snapshots_per_day: int = 13,
    depth: int = 20,
    posts_per_day: float = 300,
    boost: Mapping[str, float] | None = None,
    treated: int | None = None,
    from_day: int = 0,
    video: float = 1,
    video_share: Mapping[str, float] | None = None,
    engagement: float = 0,
    appeal: float = 0,
    noise: float = 0,
    daily: float = 0,
    on_the_hour: Names = (),
    leaning: float = 1,
    taste: float = 0,
    hidden: float = 0,
    gaps: float = 0,
    sponsored: float = 0,
    clock: Mapping[str, float] | None = None,
    seed: int = SEED,
) -> Simulation:
    """Simulate a study of a platform whose sources have daily rhythms and busy days.

    The platform sorts recent posts by their age divided by a factor, so a post with a factor of 3 ranks
    as if it were a third as old. With every factor at 1, the feed is newest first.

    Args:
        viewers: How many accounts, named `v01` and so on.
        sources: How many sources, from the busiest, `source 01`, to the quietest.
        days: How long the study runs.
        snapshots_per_day: Spread from 7:05 to 19:05.
        depth: Positions in a snapshot.
        posts_per_day: Of all sources together.
        boost: The factor of each named source: above 1 boosts it, below 1 demotes it, and 0 hides it.
        treated: Only the first so many viewers get `boost`. They are labelled `treated`, and the rest `control`.
        from_day: The day, counted from 0, on which `boost` begins.
        video: The factor of videos.
        video_share: The share of videos among a named source's posts. The others have 0.3.
        engagement: The logarithm of the factor of a post whose likes are one standard deviation above the rest.
        appeal: The standard deviation of the logarithm of each post's own factor, which all viewers share.
            At 1, a few posts take much of the feed, as they do on real platforms.
        noise: The same for a factor that each viewer has for each post.
        daily: The same for a factor that each source has on each day.
        on_the_hour: The sources that publish only on the full hour.
        leaning: The factor of sources that have the viewer's label.
        taste: The standard deviation of the logarithm of each viewer's own factor for each source.
        hidden: The chance that a post is never shown to a viewer.
        gaps: The chance that a position is not recorded.
        sponsored: The chance that a position holds an ad.
        clock: The hours by which a named viewer's clock is ahead; negative for behind.
        seed: The same seed gives the same study.

    Returns:
        The frames `impressions`, `posts`, `sources` and `viewers`, and the planted `truth`.
    """
    if min(viewers, sources, days, snapshots_per_day, depth, posts_per_day) <= 0:
        raise InputError(
            "The numbers of viewers, sources, days, snapshots and posts, and the depth, must be above 0."
        )
    if max(viewers * snapshots_per_day * depth, posts_per_day, sources * 24) * days > MOST_IMPRESSIONS:
        raise InputError(f"That is past the limit of {MOST_IMPRESSIONS:,} simulated rows. Simulate less.")
    source_table, viewer_table = _roster("source", "source ", sources), _roster("viewer", "v", viewers)
    if treated is not None:
        arms = ["treated" if at < treated else "control" for at in range(viewers)]
        viewer_table = viewer_table.with_columns(label=pl.Series(arms))
    boosts = _by_name(boost or {}, source_table["source"], 1)
    hours_off = _by_name(clock or {}, viewer_table["viewer"], 0)
    videos = _by_name(video_share or {}, source_table["source"], VIDEOS)
    random = np.random.default_rng(seed)
    posts = publish(
        default_rates(sources, posts_per_day), default_rhythms(sources), days, random, videos=videos
    )
    moments = schedule(days, snapshots_per_day)
    posts = on_the_hours(
        posts, _by_name(dict.fromkeys(as_names(on_the_hour), 1), source_table["source"], 0) > 0
    )
    day = (posts.time - START) // DAY + WARM_UP_DAYS
    shared = video**posts.video * np.exp(engagement * posts.appeal) * log_normal(appeal, len(day), random)
    shared *= log_normal(daily, (sources, days + WARM_UP_DAYS), random)[posts.source, day]
    recorded = []
    for viewer in range(viewers):
        liking = np.exp(taste * random.standard_normal(sources))
        liking[np.arange(sources) % len(LABELS) == viewer % len(LABELS)] *= leaning
        factor = shared * liking[posts.source] * (random.random(len(shared)) >= hidden)
        factor *= log_normal(noise, len(factor), random)
        start = from_day if treated is None or viewer < treated else days
        before, after = np.split(moments, [start * snapshots_per_day])
        shown = np.vstack(
            [rank(posts, factor, before, depth), rank(posts, factor * boosts[posts.source], after, depth)]
        )
        seen_at = (pl.col("moment") + int(hours_off[viewer] * HOUR)).cast(TIME)
        recorded.append(
            _record(shown, moments, sponsored, gaps, random).with_columns(viewer=viewer, seen_at=seen_at)
        )
    listed = pl.DataFrame(
        {
            "post": "p" + pl.int_range(len(posts.time), eager=True).cast(pl.String),
            "source": source_table["source"].gather(posts.source),
            "published_at": pl.Series(posts.time).cast(TIME),
            "type": pl.Series(["text", "video"]).gather(posts.video.astype(int)),
        }
    )
    planted = pl.Series(["buried", "nothing", "boosted"]).gather(np.sign(boosts - 1).astype(int) + 1)
    impressions = _impressions(pl.concat(recorded), listed, viewer_table, posts)
    truth = source_table.with_columns(factor=boosts, planted=planted)
    return Simulation(impressions, listed, source_table, viewer_table, truth)


def _record(
    shown: Ints, moments: Ints, sponsored: float, gaps: float, random: np.random.Generator
) -> pl.DataFrame:
    """Put ads between the posts, and lose some positions, as a real capture does."""
    ad = random.random(shown.shape) < sponsored
    post = np.take_along_axis(shown, np.maximum(np.cumsum(~ad, axis=1) - 1, 0), axis=1)
    kept = np.nonzero(((post >= 0) | ad) & (random.random(shown.shape) >= gaps))
    return pl.DataFrame(
        {
            "snapshot": kept[0],
            "moment": moments[kept[0]],
            "position": kept[1] + 1,
            "place": np.maximum(post[kept], 0),
            "sponsored": ad[kept],
        }
    )


def numbered(prefix: str, size: int) -> list[str]:
    return [f"{prefix}{at + 1:0{max(2, len(str(size)))}}" for at in range(size)]


def _roster(kind: str, prefix: str, size: int) -> pl.DataFrame:
    return pl.DataFrame(
        {kind: numbered(prefix, size), "label": [LABELS[at % len(LABELS)] for at in range(size)]}
    )


def _by_name(values: Mapping[str, float], names: pl.Series, otherwise: float) -> Floats:
    if unknown := set(values) - set(names):
        raise InputError(
            f'The simulation has no "{min(unknown)}". Its names run from "{names[0]}" to "{names[-1]}".'
        )
    return np.array([values.get(name, otherwise) for name in names], dtype=float)


def _impressions(
    rows: pl.DataFrame, post_table: pl.DataFrame, viewer_table: pl.DataFrame, posts: Posts
) -> pl.DataFrame:
    place, organic = rows["place"].to_numpy(), ~pl.col("sponsored")
    hours = (rows["moment"].to_numpy() - posts.time[place]) / HOUR
    shown = post_table[place].with_columns(
        likes=np.rint(200 * np.exp(posts.appeal[place]) * np.sqrt(hours)).astype(np.int64)
    )
    return rows.hstack(shown).select(
        viewer_table["viewer"].gather(rows["viewer"]),
        ("s" + pl.col("snapshot").cast(pl.String)).alias("snapshot"),
        "seen_at",
        "position",
        pl.when(organic).then("post").otherwise(pl.lit("ad")),
        pl.when(organic).then("source").otherwise(pl.lit("advertiser")),
        pl.when(organic).then(pl.col("published_at", "type", "likes")),
        "sponsored",
    )
