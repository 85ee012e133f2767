"""A control variate for Shapley values: an additive imitation of the model, which costs little to evaluate.

The sampler measures the imitation with many draws, and only its difference from the model with real ones.
A poor imitation therefore costs time and never biases the result.
"""

from dataclasses import dataclass

import numpy as np

from skewscope.model._influence.game import Game
from skewscope.stats.arrays import Bools, Floats, Ints, divide

SATURATED = 1e-9  # a probability this close to 0 or 1 has lost its log-odds to rounding
MOST_KNOTS, MOST_LEVELS = 12, 32  # of an input's curve: what a few hundred probes can fit
TRIES = 8  # to find a donor whose value differs
CLOSE_FIT, GOOD_FIT = 0.02, 0.1  # shares of the variance that an imitation leaves unexplained


@dataclass(frozen=True, slots=True)
class Surrogate:
    terms: Floats  # rows × inputs: what each value adds
    totals: Floats  # the model's own answers, on the scale of the terms
    logistic: bool
    span: float  # of the model's answers
    misfit: float  # the largest error on a row of the data
    unexplained: float  # the share of the variance of the data's answers

    @property
    def is_close(self) -> bool:
        return self.unexplained < CLOSE_FIT

    @property
    def follows_order(self) -> bool:
        """Only a good imitation can tell how the order of replacement matters. A rough one adds noise."""
        return self.logistic and self.unexplained < GOOD_FIT

    def draw(self, subjects: Ints, donors: Ints, uniforms: Floats) -> Floats:
        """The imitation's counterpart of `Shapley.draw`."""
        of_subject, of_donor = self.totals[subjects, None], self.totals[donors, None]
        steps = self.terms[subjects] - self.terms[donors]
        if not self.follows_order:
            steps *= _mean_slope(of_subject, of_donor) if self.logistic else 1
            # A curve that was extended to an outlier may promise more than the model can give.
            return steps if self.is_close else steps.clip(-self.span, self.span, out=steps)
        order = uniforms.argsort(axis=1) + np.arange(0, uniforms.size, uniforms.shape[1])[:, None]
        path = np.zeros((len(uniforms), uniforms.shape[1] + 1))
        np.cumsum(steps.take(order), axis=1, out=path[:, 1:])
        # The logistic function is (1 + tanh(z / 2)) / 2.
        swing = np.tanh((of_donor + path) / 2) - np.tanh((of_subject - path) / 2)
        steps.put(order, np.diff(swing) / 4)
        return steps


def fit_surrogate(
    game: Game, numbers: Floats, numeric: Bools, probes: int, rng: np.random.Generator
) -> tuple[Surrogate, int]:
    """Fit a curve for each input to what happens when it alone is replaced, in `probes` pairs of rows."""
    inputs = np.arange(game.inputs)[:, None]
    anchors, *tries = rng.choice(game.donors, (1 + TRIES, game.inputs, probes))
    differing = (game.keys[tries, inputs] != game.keys[anchors, inputs]).argmax(0)
    donors = np.take_along_axis(np.array(tries), differing[None], 0)[0]
    changed = np.nonzero(game.keys[anchors, inputs] != game.keys[donors, inputs])
    before = game.answers[anchors]
    after = before.copy()
    after[changed] = game.play(anchors[changed], donors[changed], changed[0] == inputs)

    knots = np.where(numeric, np.clip(probes // 12, 2, MOST_KNOTS), np.clip(probes // 2, 2, MOST_LEVELS))
    places = _places(game, numbers, numeric, knots)
    hats = np.maximum(1 - np.abs(places[inputs, [donors, anchors]][..., None] - np.arange(knots.max())), 0)
    design = hats[0] - hats[1]
    bends = np.diff(np.eye(knots.max()), 2, axis=0)
    bends = bends * (np.arange(len(bends)) < knots[:, None] - 2)[..., None]
    ridge = np.where(numeric, 1e-9, 0.01)[:, None, None] * np.eye(knots.max())
    penalty = ridge + 0.3 * numeric[:, None, None] * bends.mT @ bends

    def fit(logistic: bool) -> Surrogate:
        link = _log_odds if logistic else np.asarray
        usable = _unsaturated(before) & _unsaturated(after) if logistic else np.ones(before.shape, bool)
        weighted = (design * usable[..., None]).mT
        change = np.where(np.isclose(after, before, rtol=1e-12, atol=0), 0, link(after) - link(before))
        heights = np.linalg.solve(weighted @ design + penalty, weighted @ change[..., None])[..., 0]
        left = np.minimum(places.astype(int), knots.max() - 2)
        terms = heights[inputs, left] + (places - left) * np.diff(heights)[inputs, left]
        totals, sums = link(game.answers), terms.sum(0)
        sums += np.median((totals - sums)[game.donors])
        errors = np.abs(((1 + np.tanh(sums / 2)) / 2 if logistic else sums) - game.answers)
        unexplained = divide(np.square(errors[game.donors]).mean(), game.answers[game.donors].var(), 1)
        span = float(np.ptp(game.answers))
        return Surrogate(terms.T.copy(), totals, logistic, span, errors.max(), float(unexplained))

    probabilities = min(game.answers.min(), after.min()) >= 0 and max(game.answers.max(), after.max()) <= 1
    fits = [fit(False), fit(True)] if probabilities else [fit(False)]
    return min(fits, key=lambda found: found.unexplained), len(changed[0])


def _places(game: Game, numbers: Floats, numeric: Bools, knots: Ints) -> Floats:
    """Where each value lies among its input's knots. The commonest categories have a knot each."""
    finite = np.where(np.isfinite(numbers), numbers, np.nan)
    low, high = np.fmin.reduce(finite, 1, keepdims=True), np.fmax.reduce(finite, 1, keepdims=True)
    places = np.nan_to_num((finite - low) / np.where(high > low, high - low, 1), nan=0.5) * (
        knots[:, None] - 1
    )
    for at in np.flatnonzero(~numeric):
        _, level, counts = np.unique(game.keys[:, at], return_inverse=True, return_counts=True)
        places[at] = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), knots[at] - 1)[level]
    return places


def _mean_slope(start: Floats, end: Floats) -> Floats:
    """Of the logistic function between two log-odds."""
    end = np.where(np.abs(start - end) < 1e-6, start + 1e-6, end)
    return (np.tanh(start / 2) - np.tanh(end / 2)) / (2 * (start - end))


def _unsaturated(chances: Floats) -> Bools:
    return np.abs(chances - 0.5) < 0.5 - SATURATED


def _log_odds(chances: Floats) -> Floats:
    chances = chances.clip(SATURATED, 1 - SATURATED)
    return np.log(chances) - np.log1p(-chances)
