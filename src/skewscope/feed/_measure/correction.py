"""Correct a labeller's errors by the answers for a sample of posts that were drawn with known chances.

This is the generalised regression estimator (Särndal, Swensson and Wretman 1992). Every post gets the answer that
its label and score predict, and a checked post adds its residual over its chance. With even chances it is
prediction-powered inference with a tuned weight (PPI++), so a useless labeller gets no weight.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from skewscope.errors import InputError
from skewscope.feed._measure.outcomes import Condition, Outcome, coded, numbers_of
from skewscope.feed._measure.rows import Question, Rows
from skewscope.feed._measure.sheet import Sheet, keys_of_posts
from skewscope.feed._measure.units import Design
from skewscope.stats.arrays import Bools, Floats, Ints, divide
from skewscope.stats.intervals import clopper_pearson
from skewscope.stats.means import FEWEST_CHECKED, Checks, Sample
from skewscope.tables.cells import to_text
from skewscope.text import count, percent

ANSWERS_FOR_ALL = 50  # ten for each term of the regression
MOST_ERRORS = 4  # standard errors by which the sample may fall short of standing for all impressions


@dataclass(frozen=True, slots=True)
class Labelled:
    """What the labeller said of each distinct post."""

    post: Ints  # for each row
    ids: pl.Series
    value: Floats  # NaN where it said nothing
    score: Floats | None

    @classmethod
    def of(cls, rows: Rows, outcome: Outcome) -> "Labelled":
        post, ids = coded(rows.table["post"])
        if ids.has_nulls():
            raise InputError(
                "Some impressions name no post, so they cannot be checked. Add --column post=NAME."
            )

        def of_posts(values: Floats) -> Floats:
            known = ~np.isnan(values)
            return divide(np.bincount(post, np.nan_to_num(values)), np.bincount(post, known))

        column = score_column(outcome.names[0])
        score = of_posts(numbers_of(column, rows.column(column))) if rows.has(column) else None
        return cls(post, to_text(ids), of_posts(outcome.of_rows), score)

    def exposure(self, design: Design) -> Floats:
        """Groups × posts: each post's share of each group's figure."""
        shape = len(design.groups), len(self.ids)
        sums = np.bincount(design.group * shape[1] + self.post, design.exposure(), np.prod(shape))
        return sums.reshape(shape).astype(float)

    def terms(self) -> Floats:
        """Posts × terms, the plainest first. A score may be that of "yes", or that of whichever label was given."""
        value = np.nan_to_num(self.value)
        terms = [np.ones(len(value)), value, np.isnan(self.value)]
        if self.score is not None:
            terms += [np.nan_to_num(self.score) * side for side in (value, 1 - value)]
        return np.column_stack([term for at, term in enumerate(terms) if at < 2 or np.ptp(1.0 * term) > 0])


@dataclass(frozen=True, slots=True)
class Correction:
    outcome: Outcome  # the corrected measure, and then one for each checked post's exposure
    checks: Checks  # with no exposure yet
    accuracy: pl.DataFrame
    agreement: pl.DataFrame
    answered: int
    warnings: list[str]

    def parted(self, sample: Sample) -> Sample:
        """A sample of `outcome`, with the exposures taken out of its measures."""
        values = sample.values.reshape(len(sample.values), -1, self.outcome.values.shape[1])
        checks = replace(self.checks, exposure=np.nan_to_num(values[..., 1:]))
        return replace(sample, values=values[..., 0], trials=np.full(values.shape[:2], np.nan), checks=checks)


def score_column(of: str) -> str:
    """`labels make` keeps the score of `topic` in `topic_score`."""
    return f"{Condition.of(of).column}_score"


def columns_to_check(question: Question) -> list[str]:
    return ["post", *map(score_column, question.of)]


def correct(design: Design, outcome: Outcome, sheet: Sheet) -> Correction:
    labelled = Labelled.of(design.rows, outcome)
    by_group = labelled.exposure(design)
    drawn, warnings = _responses(sheet)
    drawn = drawn.join(keys_of_posts(labelled.ids).to_frame().with_row_index("post"), on="key").sort("post")
    post, chance, answer = (drawn[name].to_numpy() for name in ("post", "chance", "answer"))
    answered, expansion = ~np.isnan(answer), by_group.mean(0)[post] / chance
    _check_frame(sheet, design.rows, expansion, chance, int(answered.sum()))

    # Least squares with these weights makes the variance of the corrected figure as small as it can be.
    root = expansion * np.sqrt(1 - chance + 1e-6) * answered
    predicted, leverage = _predicted(labelled.terms(), post, np.nan_to_num(answer), root)
    residual = np.where(answered, answer - predicted[post], 0)
    corrected = predicted.copy()
    corrected[post] += residual / chance

    low, high = min(outcome.limits[0], answer[answered].min()), max(outcome.limits[1], answer[answered].max())
    is_share = (
        bool(np.isin(sheet.answers["answer"].drop_nulls(), (0, 1)).all())
        and (low, high) >= (0, 0)
        and high <= 1
    )
    low, high = (0, 1) if is_share else (low, high)
    room = np.array([predicted[post] - low, high - predicted[post]]).clip(0) * ~answered
    exposure = sparse.csr_array((1 / chance, (post, np.arange(len(post)))), (len(predicted), len(post)))
    values = sparse.hstack([sparse.csr_array(corrected[:, None]), exposure], format="csr")
    return Correction(
        replace(
            outcome,
            codes=labelled.post,
            values=values,
            known=np.ones(len(predicted), bool),
            limits=(low, high),
            is_share=is_share,
        ),
        # A residual that the regression has not seen is larger, as in the jackknife.
        Checks(np.empty(0), 1 - chance, residual / np.maximum(1 - leverage, 0.25), room, high - low),
        _accuracy(design.groups, by_group[:, post] / chance, labelled.value[post], answer)
        if is_share
        else pl.DataFrame(),
        sheet.agreement(),
        int(answered.sum()),
        warnings,
    )


def _predicted(terms: Floats, post: Ints, answer: Floats, root: Floats) -> tuple[Floats, Floats]:
    """Each post's predicted answer, and each checked post's leverage. `root` is the square root of its weight.

    The terms are none, the label alone or all, by the Bayesian information criterion, since fitting terms that
    say nothing only adds variance.
    """
    size, fits = (root**2).sum() ** 2 / (root**4).sum(), []  # Kish's effective number of answers
    for width in sorted({1, 2, terms.shape[1] if np.count_nonzero(root) >= ANSWERS_FOR_ALL else 2}):
        weighted = terms[post, :width] * root[:, None]
        inverse = np.linalg.pinv(weighted, 1e-9)
        slopes = inverse @ (root * answer)
        if width == 2 and slopes[1] > 1:  # as in PPI++, the label counts at most in full
            slopes = np.array([np.average(answer - terms[post, 1], weights=root**2), 1])
        squares = np.square(root * answer - weighted @ slopes).sum() / (root**2).sum()
        criterion = size * np.log(squares + 1e-12) + width * np.log(size)
        fits.append((criterion, terms[:, :width] @ slopes, np.einsum("ij,ji->i", weighted, inverse)))
    return min(fits, key=lambda fit: fit[0])[1:]


def _responses(sheet: Sheet) -> tuple[pl.DataFrame, list[str]]:
    """The posts that a coder came to, with the coders' mean answer and their chance of being come to.

    A round is in random order, so those after its last answer are missing at random. Those before it were passed
    over, perhaps for what they are.
    """
    answers = sheet.answers.group_by("key").agg(pl.mean("answer"), met=pl.lit(True))
    rows = sheet.rows.join(answers, on="key", how="left")
    reached = pl.col("order") <= pl.col("order").filter("met").max().over("round")
    rows = rows.with_columns(reached=reached.fill_null(False))
    for number, answered, size in (
        rows.group_by("round").agg(pl.count("answer"), pl.len()).sort("round").iter_rows()
    ):
        if answered < min(FEWEST_CHECKED, size):
            raise InputError(
                f"{sheet.name} has {count(answered, 'answer')} for the {size:,} posts of round {number}. Answer at "
                f"least its first {min(FEWEST_CHECKED, size)}."
            )
    met = rows.with_columns(pl.col("chance") * pl.mean("reached").over("round")).filter("reached")
    warnings = []
    if left := rows.height - met.height:
        warnings.append(
            f"The last {count(left, 'post')} of the sample had no answer. The sample is in random order, so the "
            "others stand for them."
        )
    if skipped := met["answer"].null_count():
        warnings.append(
            f"{count(skipped, 'post')} of the sample had been skipped. The intervals are widened to hold any answers "
            "for them, so answering them narrows the intervals."
        )
    return met, warnings


def _check_frame(sheet: Sheet, rows: Rows, expansion: Floats, chance: Floats, answered: int) -> None:
    """Refuse a sample in which some of the posts that are measured had no chance."""
    top = sheet.rows["top"].max()
    if isinstance(top, int) and min(rows.top[-1] or rows.deepest, rows.deepest) > top:
        raise InputError(
            f"{sheet.name} was drawn from the top {top}, and says nothing of deeper posts. Add --top {top}."
        )
    if answered < min(FEWEST_CHECKED, sheet.rows.height):
        raise InputError(
            f"Only {answered} of the answers in {sheet.name} are for posts that are measured here."
        )
    # Posts that are drawn evenly often miss the few that fill most slots, so their number must fall short too.
    for stood_for in (expansion, 1 / chance / rows.table["post"].n_unique()):
        if 1 - stood_for.sum() <= max(MOST_ERRORS * np.sqrt((1 - chance) @ stood_for**2), 1e-3):
            return
    raise InputError(
        f"The posts of {sheet.name} stand for only {percent(expansion.sum())} of what is measured, so they were drawn "
        "from other impressions, or rows were deleted. Give the inputs and the --top of `labels sample`."
    )


def _accuracy(groups: list[str | None], expansion: Floats, label: Floats, answer: Floats) -> pl.DataFrame:
    """Precision and recall over slots, for all groups together and for each."""
    known, said, true = ~np.isnan(label + answer), np.nan_to_num(label) >= 0.5, np.nan_to_num(answer)
    if len(groups) > 1:
        groups, expansion = [None, *groups], np.vstack([expansion.mean(0), expansion])

    def rate(name: str, hits: Floats | Bools, among: Floats | Bools) -> dict[str, Floats]:
        weights = expansion * known * among
        size = divide(weights.sum(1) ** 2, np.square(weights).sum(1), 0)  # Kish's effective number
        bounds = clopper_pearson(divide(weights @ hits, weights.sum(1), 0).clip(0, 1) * size, size)
        return {name: bounds.estimate, f"{name}_low": bounds.low, f"{name}_high": bounds.high}

    table = {"group": pl.Series(groups, dtype=pl.String), "checked": (expansion * known > 0).sum(1)}
    return pl.DataFrame(table | rate("precision", true, said) | rate("recall", said, true), nan_to_null=True)
