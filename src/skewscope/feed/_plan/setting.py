"""The platform that a plan assumes: stated defaults, or a pilot study's own rates."""

from dataclasses import dataclass

import numpy as np

from skewscope.errors import InputError
from skewscope.feed._load import Feed, Impressions
from skewscope.feed._replay.pool import DAY, HOUR
from skewscope.feed._replay.replay import line_up
from skewscope.feed._simulate import BUSY_DAYS, default_rates, default_rhythms, numbered
from skewscope.stats.arrays import Floats, Ints, divide

HIDDEN, TASTE = 0.3, 0.3


@dataclass(frozen=True, slots=True)
class Setting:
    """The fields mean what they do in `feed.simulate`."""

    names: list[str]
    rates: Floats  # posts a day
    rhythms: Floats
    busy: float
    hidden: float
    taste: float
    appeal: float = 1  # and half of it as `noise`


def default_setting(sources: int, posts_per_day: float) -> Setting:
    rates = default_rates(sources, posts_per_day)
    return Setting(numbered("source ", sources), rates, default_rhythms(sources), BUSY_DAYS, HIDDEN, TASTE)


def pilot_setting(feed: Feed, k: int) -> Setting:
    posts = feed.posts
    if posts.no_baseline or posts.no_replay:
        raise InputError(
            "The pilot has no followed sources or no publication times, so it gives no rates. "
            "Add --posts, or leave the pilot out and state --source-count and --posts-per-day."
        )
    width = len(posts.sources.names)

    def of_viewer(line: Impressions) -> tuple[Ints, Ints, int, int]:
        lineup = line_up(line, posts)
        top = lineup.rank <= k
        post = lineup.post[top]
        newer = (
            np.searchsorted(lineup.pool.time, lineup.moment[line.snapshot[lineup.row[top]]], side="right")
            - post
        )
        return (
            np.bincount(lineup.pool.source[np.unique(post)], minlength=width),
            lineup.rank[top] / np.maximum(newer, 1),
            line.started[0],
            line.started[-1],
        )

    seen, kept, starts, ends = zip(*feed.each_viewer(of_viewer), strict=True)
    # Whole days that end with the last snapshot, so that every hour of the day counts alike.
    days = max(1, int((max(ends) - min(starts)) // DAY))
    within = (posts.pool.time > max(ends) - days * DAY) & (posts.pool.time <= max(ends))
    time, source = posts.pool.time[within], posts.pool.source[within]
    daily = np.bincount(source * days + (max(ends) - time) // DAY, minlength=width * days).reshape(
        width, days
    )
    hourly = np.bincount(source * 24 + time % DAY // HOUR, minlength=width * 24).reshape(width, 24)
    active = np.flatnonzero(daily.sum(1))
    if len(active) < 2 or not sum(map(len, kept)):
        raise InputError("The pilot holds too few posts to give rates. Run it for longer, or leave it out.")
    hourly = hourly[active] + 5 * hourly.sum(0) / hourly.sum()  # a rare source borrows the common rhythm
    return Setting(
        posts.sources.names.gather(active).to_list(),
        daily[active].mean(1),
        hourly / hourly.sum(1, keepdims=True),
        1 / max(_extra_variance(daily[active].T), 0.01) if days > 1 else BUSY_DAYS,
        float(np.clip(1 - np.median(np.concatenate(kept)), 0, 0.9)),
        _taste(np.array(seen)[:, active]) if len(seen) > 1 else TASTE,
    )


def _extra_variance(counts: Floats | Ints) -> float:
    """The squared coefficient of variation between rows, beyond what Poisson counts have."""
    mean = counts.mean(0)
    return float(divide(counts.var(0, ddof=1) - mean, mean, 0).sum() / max(mean.sum(), 1))


def _taste(posts: Ints) -> float:
    totals = posts.sum(1, keepdims=True)
    return float(np.sqrt(np.log1p(max(_extra_variance(divide(posts * totals.mean(), totals, 0)), 0))))
