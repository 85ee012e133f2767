"""Power by resampling: simulate one long study of many viewers, then draw short, small ones from it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from skewscope.errors import InputError
from skewscope.feed._audit.api import DEPTH, MARGIN
from skewscope.feed._audit.lift import Exposures, sample_of, waits
from skewscope.feed._audit.placement import choices_of, expected_exposure, position_weights
from skewscope.feed._audit.verdicts import SHARES
from skewscope.feed._plan.setting import Setting
from skewscope.feed._replay.pool import DAY, Pool
from skewscope.feed._simulate import SECOND, START, Posts, log_normal, publish, rank, schedule
from skewscope.stats.arrays import Floats, Ints, divide
from skewscope.stats.blocks import days_in_block, days_on_show
from skewscope.stats.intervals import ALPHA, t_quantile
from skewscope.stats.lift import LEAST_LIFT, gamma_bounds
from skewscope.stats.permutation import dispersion_weights, group_test, smallest_p
from skewscope.stats.verdicts import verdicts
from skewscope.text import percent

STUDIES, PERMUTATIONS = 300, 999  # a power is then known to within 6 points
# The long study. More viewers than these add little to an audit, since they all see the same posts.
BANK_VIEWERS, BANK_SNAPSHOTS, CALIBRATION_SNAPSHOTS = 24, 1500, 12_000
MOST_POSTS = 600_000
# A short study has sparser strata than the long one, and picks its reference from fewer posts. In fresh
# audits of five days, that cost about a tenth of z.
EFFICIENCY = 0.88


@dataclass(frozen=True, slots=True)
class Bank:
    treated: Floats  # slots of the top K, as day × viewer × source
    control: Floats
    posts: Posts
    observed: Floats  # exposure in the treated feed, as viewer × post
    expected: Floats
    moments: Ints
    block: int


@dataclass(frozen=True, slots=True)
class _Contest:
    """For each snapshot, the best posts of the source that is tested and of all others, with their ages as ranked."""

    posts: Ints  # snapshot × twice the depth
    ages: Floats

    def thresholds(self, k: int) -> Floats:
        """The factors at which the source gains a slot: its best post beats the k-th other, and so on."""
        tested, others = (ages[:, :k] for ages in np.split(self.ages, 2, axis=1))
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(tested / others[:, ::-1], nan=np.inf, posinf=np.inf).ravel()

    def feed(self, factor: float) -> Ints:
        depth = self.posts.shape[1] // 2
        order = np.argsort(self.ages / np.repeat([factor, 1], depth), axis=1, kind="stable")[:, :depth]
        return np.take_along_axis(self.posts, order, axis=1)


@dataclass(frozen=True, slots=True)
class Trial:
    """A source whose share of the top `k` is shifted by `effect`."""

    setting: Setting
    source: int
    k: int
    effect: float
    per_day: int

    def factor(self, random: np.random.Generator) -> float:
        """The boost, in the sense of `feed.simulate`, that gives the effect in the long run."""
        posts, moments = self._world(CALIBRATION_SNAPSHOTS, random)
        contests, turns = [], np.array_split(moments, BANK_VIEWERS)
        for taste, times in zip(self._tastes(BANK_VIEWERS, random), turns, strict=True):
            part = slice(*np.searchsorted(posts.time, [times[0] - 30 * DAY, times[-1] + 1]))
            recent = replace(
                posts, time=posts.time[part], source=posts.source[part], appeal=posts.appeal[part]
            )
            contests.append(self._contest(recent, taste, times, self.k, random))
        return self._calibrate(contests)

    def bank(self, viewers: int, random: np.random.Generator) -> Bank:
        posts, moments = self._world(BANK_SNAPSHOTS, random)
        contests = [
            self._contest(posts, taste, moments, max(self.k, DEPTH * (at < BANK_VIEWERS)), random)
            for at, taste in enumerate(self._tastes(max(viewers, BANK_VIEWERS), random))
        ]
        # Calibrated on itself, the bank has the effect exactly, whatever its draws.
        factor, width = self._calibrate(contests), len(self.setting.rates)
        day = np.arange(len(moments))[:, None] // self.per_day

        def by_day(shown: Ints) -> Floats:
            cells = day * width + posts.source[shown[:, : self.k]]
            return (
                np.bincount(cells.ravel(), minlength=(day[-1, 0] + 1) * width)
                .reshape(-1, width)
                .astype(np.float32)
            )

        feeds = [contest.feed(factor) for contest in contests]
        treated = np.stack([by_day(shown) for shown in feeds], axis=1)
        control = np.stack([by_day(contest.feed(1)) for contest in contests], axis=1)
        observed, expected = np.stack(
            [self._exposure(posts, moments, shown) for shown in feeds[:BANK_VIEWERS]], axis=1
        )
        block = days_in_block(days_on_show(day.repeat(self.k), feeds[0][:, : self.k].ravel()))
        return Bank(treated, control, posts, observed, expected, moments, block)

    def found_by_audit(self, bank: Bank, viewers: int, days: int, random: np.random.Generator) -> int:
        """In how many of `STUDIES` the source gets the right verdict for all viewers together."""
        teams = np.array_split(np.arange(BANK_VIEWERS), max(1, BANK_VIEWERS // viewers))
        daily = np.array([self._daily(bank, team[:viewers]) for team in teams])
        day = _draw(bank, 0, days, STUDIES, random)[0][..., 0]
        score, variance, third, observed, expected, squares = (
            daily[np.arange(STUDIES) % len(teams), day].sum(0).T
        )
        critical = t_quantile(np.inf, 1 - ALPHA * SHARES["together"] / len(self.setting.rates))
        # The Cornish–Fisher allowance for the skewness of the score.
        critical = critical + np.sign(self.effect) * divide(third, variance**1.5, 0) * (critical**2 - 1) / 6
        rejected = EFFICIENCY * score * np.sign(self.effect) > critical * np.sqrt(variance)
        bounds = gamma_bounds(observed, expected, divide(squares, observed, 0))
        sizeable = np.maximum(bounds.estimate, divide(1, bounds.estimate, np.inf)) > LEAST_LIFT
        told = verdicts(bounds, null=1, p=1 - (rejected & sizeable), margin=(1 / MARGIN, MARGIN))
        return int((told == ("higher" if self.effect > 0 else "lower")).sum())

    def found_by_compare(self, bank: Bank, viewers: int, days: int, random: np.random.Generator) -> int:
        """In how many of `STUDIES` the comparison of a treated half with the other half finds the source."""
        half, found = viewers // 2, 0
        if not half or smallest_p(half, viewers - half) >= ALPHA:
            return 0
        day, viewer = _draw(bank, viewers, days, STUDIES, random)
        for study in range(STUDIES):
            a = bank.treated[day[:, study], viewer[0, study, :half]].sum(0, dtype=float)
            b = bank.control[day[:, study], viewer[0, study, half:]].sum(0, dtype=float)
            if (a[:, self.source].mean() - b[:, self.source].mean()) * self.effect > 0:
                shares = np.vstack([a, b]) / (days * self.per_day * self.k)
                weights = dispersion_weights(shares, shares)
                found += group_test(a, b, 0, PERMUTATIONS, weights).adjusted[self.source] < ALPHA
        return int(found)

    def _world(self, snapshots: int, random: np.random.Generator) -> tuple[Posts, Ints]:
        setting = self.setting
        days = int(
            np.clip(
                snapshots / self.per_day,
                120,
                max(2 * BANK_VIEWERS, MOST_POSTS / max(setting.rates.sum(), 6 * len(setting.rates))),
            )
        )
        return publish(setting.rates, setting.rhythms, days, random, setting.busy), schedule(
            days, self.per_day
        )

    def _tastes(self, viewers: int, random: np.random.Generator) -> Floats:
        """Evenly spaced quantiles in a random order, so that few viewers have the spread of many."""
        quantiles = ndtri((np.arange(viewers) + 0.5) / viewers)
        spread = np.tile(self.setting.taste * quantiles / quantiles.std(ddof=1), (len(self.setting.rates), 1))
        return np.exp(random.permuted(spread, axis=1).T)

    def _contest(
        self, posts: Posts, taste: Floats, moments: Ints, depth: int, random: np.random.Generator
    ) -> _Contest:
        appeal = self.setting.appeal
        factor = (
            taste[posts.source]
            * np.exp(appeal * posts.appeal)
            * log_normal(appeal / 2, len(posts.time), random)
        )
        shown, tested = (
            factor * (random.random(len(factor)) >= self.setting.hidden),
            posts.source == self.source,
        )
        window = int(depth * (2 + 5 * appeal)) + 8  # the more appeal matters, the older a post can be
        best = np.hstack([rank(posts, shown * side, moments, depth, window) for side in (tested, ~tested)])
        return _Contest(
            best, np.where(best >= 0, (moments[:, None] - posts.time[best] + SECOND) / factor[best], np.inf)
        )

    def _exposure(self, posts: Posts, moments: Ints, shown: Ints) -> Floats:
        """Observed and expected, as the audit has them."""
        size, (snapshot, position) = len(posts.time), np.nonzero(shown[:, :DEPTH] >= 0)
        pool = Pool(posts.time, posts.source, np.arange(size))
        parts = choices_of(
            pool, moments, snapshot, position + 1, shown[snapshot, position], position_weights(position + 1)
        )
        return np.sum(
            [(part.observed(size), expected_exposure(part, size)) for part in parts],
            0,
            np.float32,
        )

    def _daily(self, bank: Bank, viewers: Ints) -> Floats:
        """For each day, the tested source's scores with two of their cumulants, and its exposures and residuals."""
        observed, expected = bank.observed[viewers].sum(0, float), bank.expected[viewers].sum(0, float)
        rows = np.flatnonzero((expected > 0) & (bank.posts.time >= START))
        time, tested = bank.posts.time[rows], bank.posts.source[rows] == self.source
        day, y, e = (time - START) // DAY, observed[rows], expected[rows]
        sample = sample_of(Exposures(rows, y, e, e, waits(time, bank.moments)), (), day)
        centred = tested - (np.bincount(sample.stratum, tested) / sample.sizes)[sample.stratum]
        variance = (np.bincount(sample.stratum, sample.score**2) / sample.sizes)[sample.stratum]
        rate = y[~tested].sum() / e[~tested].sum()
        lift, share = y[tested].sum() / e[tested].sum(), y[tested].sum() / y.sum()
        squares = tested * (y - lift * e) ** 2 / (1 - share)
        terms = (
            centred * sample.score,
            centred**2 * variance,
            centred**3 * variance**1.5 * sample.shape[0][sample.stratum],
            tested * y,
            tested * e * rate,
            squares,
        )
        return np.column_stack([np.bincount(day, term, len(bank.treated)) for term in terms])

    def _calibrate(self, contests: list[_Contest]) -> float:
        thresholds = np.concatenate([contest.thresholds(self.k) for contest in contests])
        share = float(np.mean(thresholds < 1))
        if not 0 < share + self.effect < np.isfinite(thresholds).mean():
            raise InputError(
                f"{self.setting.names[self.source]} has {percent(share)} of the top {self.k}, which cannot "
                f"shift by {self.effect:g}. Give a smaller --effect, or another --source."
            )
        return float(np.quantile(thresholds, share + self.effect, method="lower"))


def _draw(
    bank: Bank, viewers: int, days: int, studies: int, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """Indices as day × study × viewer. Days come in runs as long as posts stay, and no viewer comes twice."""
    starts = random.integers(len(bank.treated), size=(-(-days // bank.block), studies))
    day = (np.repeat(starts, bank.block, axis=0)[:days] + (np.arange(days) % bank.block)[:, None]) % len(
        bank.treated
    )
    viewer = np.argsort(random.random((studies, bank.treated.shape[1])), axis=1)[:, :viewers]
    return day[:, :, None], viewer[None]
