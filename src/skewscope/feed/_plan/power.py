"""Power by resampling: simulate one long study of many viewers, then draw short, small ones from it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from skewscope.errors import InputError
from skewscope.feed._plan.setting import Setting
from skewscope.feed._replay.pool import DAY, Pool
from skewscope.feed._replay.thinning import kept_share, thinning_shifts
from skewscope.feed._simulate import SECOND, Posts, publish, rank, schedule
from skewscope.stats.arrays import Floats, Ints
from skewscope.stats.blocks import days_in_block
from skewscope.stats.clustered import merge_clusters, paired_interval
from skewscope.stats.corrections import benjamini_hochberg
from skewscope.stats.intervals import ALPHA
from skewscope.stats.permutation import dispersion_weights, group_test, smallest_p
from skewscope.text import percent

STUDIES, PERMUTATIONS = 300, 999
BANK_VIEWERS, BANK_SNAPSHOTS, CALIBRATION_SNAPSHOTS = 24, 1500, 12_000
MOST_POSTS, MOST_CELLS = 600_000, 4_000_000


@dataclass(frozen=True, slots=True)
class Bank:
    """Slots of the top K, as day × viewer × source."""

    treated: Floats
    control: Floats
    gained: Floats  # by the treated feed, against a newest-first one
    lost: Floats
    thinning: Floats
    block: int


@dataclass(frozen=True, slots=True)
class _Contest:
    """For each snapshot, the best K posts of the source that is tested and of all others, with their ages as ranked."""

    posts: Ints  # snapshot × 2K
    ages: Floats

    def thresholds(self) -> Floats:
        """The source's i-th post is in the top K once its factor passes its age over that of the (K − i + 1)-th other."""
        tested, others = np.split(self.ages, 2, axis=1)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(tested / others[:, ::-1], nan=np.inf, posinf=np.inf).ravel()

    def feed(self, factor: float) -> Ints:
        k = self.posts.shape[1] // 2
        order = np.argsort(self.ages / np.repeat([factor, 1], k), axis=1, kind="stable")[:, :k]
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
        pairs = zip(self._tastes(BANK_VIEWERS, random), np.array_split(moments, BANK_VIEWERS), strict=True)
        contests = []
        for taste, times in pairs:
            recent = slice(*np.searchsorted(posts.time, [times[0] - 30 * DAY, times[-1] + 1]))
            contests.append(
                self._contest(
                    Posts(posts.time[recent], posts.source[recent], posts.video, posts.appeal),
                    taste,
                    times,
                    random,
                )
            )
        return self._calibrate(contests)

    def bank(self, viewers: int, random: np.random.Generator) -> Bank:
        posts, moments = self._world(BANK_SNAPSHOTS, random)
        contests = [
            self._contest(posts, taste, moments, random)
            for taste in self._tastes(max(viewers, BANK_VIEWERS), random)
        ]
        # Calibrated on itself, the bank has the effect exactly, whatever its luck.
        factor, width = self._calibrate(contests), len(self.setting.rates)
        newest = Pool(posts.time, posts.source, np.arange(len(posts.time))).newest(moments, self.k)
        offset = (np.arange(len(moments)) // self.per_day * width)[:, None]
        baseline = offset + posts.source[newest]

        def by_day(cells: Ints) -> Floats:
            return (
                np.bincount(cells.ravel(), minlength=offset[-1, 0] + width)
                .reshape(-1, width)
                .astype(np.float32)
            )

        counts, age_ranks = [], []
        for contest in contests:
            shown = contest.feed(factor)
            treated, control = offset + posts.source[shown], offset + posts.source[contest.feed(1)]
            moved = treated != baseline
            counts.append([by_day(cells) for cells in (treated, control, treated[moved], baseline[moved])])
            age_ranks.append(np.where(shown >= 0, newest[:, :1] - shown + 1, 1).mean())
        kept = kept_share((self.k + 1) / 2, np.mean(age_ranks))
        thinning = thinning_shifts(newest[:, 0], posts.source, width, [self.k], [kept])[0]
        block = days_in_block((moments[:, None] - posts.time[newest]).mean() / DAY / kept / 2)
        treated_, control_, gained, lost = np.ascontiguousarray(np.transpose(counts, (1, 2, 0, 3)))
        return Bank(treated_, control_, gained, lost, thinning, block)

    def found_by_audit(self, bank: Bank, viewers: int, days: int, random: np.random.Generator) -> int:
        """In how many of `STUDIES` the audit gives the source the right verdict for at least one viewer."""
        found, unit = 0, np.arange(days) // bank.block
        slots = merge_clusters(np.full(days, self.per_day * self.k), unit)
        at_once = max(1, MOST_CELLS // (days * viewers * len(self.setting.rates)))
        for start in range(0, STUDIES, at_once):
            day, viewer = _draw(bank, viewers, days, min(at_once, STUDIES - start), random)
            gained, lost = (
                merge_clusters(counts[day, viewer].reshape(days, -1), unit)
                for counts in (bank.gained, bank.lost)
            )
            bounds, p = paired_interval(gained, lost, slots, excused=np.tile(bank.thinning, viewer.size))
            right = (bounds.low > 0 if self.effect > 0 else bounds.high < 0).reshape(
                day.shape[1], viewers, -1
            )
            for cells, sure in zip(p.reshape(right.shape), right[:, :, self.source], strict=True):
                found += sure.any() and ((benjamini_hochberg(cells)[:, self.source] < ALPHA) & sure).any()
        return int(found)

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

    def _contest(self, posts: Posts, taste: Floats, moments: Ints, random: np.random.Generator) -> _Contest:
        factor = taste[posts.source] * (random.random(len(posts.source)) >= self.setting.hidden)
        tested = posts.source == self.source
        best = np.hstack(
            [rank(posts, factor * side, moments, self.k, window=2 * self.k + 8) for side in (tested, ~tested)]
        )
        age = moments[:, None] - posts.time[best] + SECOND
        return _Contest(best, np.where(best >= 0, age / taste[posts.source[best]], np.inf))

    def _calibrate(self, contests: list[_Contest]) -> float:
        thresholds = np.concatenate([contest.thresholds() for contest in contests])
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
