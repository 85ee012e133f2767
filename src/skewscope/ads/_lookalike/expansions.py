"""Build look-alike audiences with naive Bayes, a stand-in for a platform's model, and follow their skew."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.people.attributes import Attributes
from skewscope.people.groups import Grouping
from skewscope.people.matrix import Matrix
from skewscope.people.ratios import Standard, count_rows, disclose, judge
from skewscope.people.withholding import Disclosure, Range, of_others
from skewscope.stats.arrays import Bools, Floats, Ints, divide

PRIOR = 20  # imaginary average people added to each side, so that a rare attribute gets a small weight
SCALE = 1 << 24  # weights are summed as integers, so that ties do not depend on rounding

SOURCE = "source"
CARRIERS = pl.Schema(
    [(name, pl.String) for name in ("sensitive", "group", "attribute")]
    + [(name, pl.Float64) for name in ("share_of_gap", "weight", "in_group", "in_others")]
)


def log_odds(matrix: Matrix, audience: Bools, among: Bools | None = None) -> Floats:
    """How much each attribute raises the log odds of being in `audience`."""
    side = audience.view(np.int8) if among is None else np.where(among, audience, -1)
    counts, sizes = matrix.counts(side, 2), np.bincount(side + 1, minlength=3)[1:]
    overall = (counts.sum(1, keepdims=True) + 0.5) / (sizes.sum() + 1)
    share = (counts + PRIOR * overall) / (sizes + PRIOR)
    logit = np.log(share) - np.log1p(-share)
    return logit[:, 1] - logit[:, 0]


def ranking(matrix: Matrix, weights: Floats, candidates: Ints) -> Ints:
    """`candidates` from the most alike to the least. Ties keep their order."""
    scores = matrix.weighted_sum(np.rint(weights * SCALE).astype(np.int64))
    return candidates[np.argsort(-scores[candidates], kind="stable")]


@dataclass(frozen=True, slots=True)
class Expansion:
    name: str
    members: Bools


def build_expansions(
    attributes: Attributes, source: Bools, sizes: list[float], seed: int, groupings: list[Grouping]
) -> tuple[list[Expansion], Floats]:
    """The people outside `source` who are most like it, up to each of `sizes` per cent of everyone."""
    weights = log_odds(attributes.matrix, source)
    # The groups only fix an order that is then shuffled, so that ties are broken at random.
    order = attributes.shuffled(groupings, seed, source)
    ranked = ranking(attributes.matrix, weights, order[~source[order]])
    expansions = []
    for size in sorted(set(sizes)):
        wanted = round(size / 100 * len(source))
        if not 0 < wanted < len(ranked):
            raise InputError(
                f"An expansion of {size:g}% would hold {wanted:,} people, and {len(ranked):,} are outside "
                "the source. Choose other sizes with --size, or a smaller --source."
            )
        members = np.zeros(len(source), np.bool_)
        members[ranked[:wanted]] = True
        expansions.append(Expansion(f"{size:g}%", members))
    return expansions, weights


def expansion_rows(
    source: Bools, expansions: list[Expansion], groupings: list[Grouping], standard: Standard
) -> pl.DataFrame:
    """The source against the relevant audience; each expansion against those whom it could have taken."""
    overlaps = any((expansion.members & source).any() for expansion in expansions)
    candidates = groupings if overlaps else [grouping.among(~source) for grouping in groupings]
    of_source, _ = disclose([source], groupings, standard.min_cell, total_known=True)
    members = (expansion.members for expansion in expansions)
    grown, _ = disclose(members, candidates, standard.min_cell, total_known=True)
    parts = []
    for at, grouping in enumerate(groupings):
        sizes = None if overlaps else _outside(of_source[at], grouping)
        parts += [
            count_rows(of_source[at], grouping, standard),
            count_rows(grown[at], candidates[at], standard, sizes).with_columns(pl.col("at") + 1),
        ]
    rows = judge(pl.concat(parts), standard.threshold, corrected=True)
    audiences = [Expansion(SOURCE, source), *expansions]
    return rows.select(
        pl.Series("audience", [audience.name for audience in audiences]).gather(rows["at"]),
        pl.Series("size", [round(audience.members.mean(), 3) for audience in audiences]).gather(rows["at"]),
        pl.exclude("at", "assured"),
    )


def _outside(source: Disclosure, grouping: Grouping) -> Disclosure:
    """The people outside the source. Their exact number would give a withheld count of the source away."""
    sizes, others = grouping.sizes, of_others(grouping.sizes, grouping.known)
    return Disclosure(
        Range(sizes - source.group.high, sizes - source.group.low),
        Range(others - source.others.high, others - source.others.low),
    )


def carriers(
    attributes: Attributes, weights: Floats, grouping: Grouping, best: int, public: Bools
) -> pl.DataFrame:
    """The attributes with the largest parts in the gap between a group's mean score and the others'.

    `public` says, by attribute and group, which shares may be printed.
    """
    people, known = (
        np.ones(len(grouping.codes)) if grouping.weights is None else grouping.weights,
        grouping.known,
    )
    sizes = np.bincount(grouping.codes + 1, people, len(known) + 1)[1:]
    counts = attributes.matrix.sums(grouping.codes, len(known), people)
    within, others = divide(counts, sizes, 0), divide(of_others(counts, known), of_others(sizes, known), 0)
    parts = weights[:, None] * (within - others)
    towards = (parts * np.sign(parts.sum(0))).clip(min=0)
    shares, rows = divide(towards, towards.sum(0), 0), []
    for group in np.flatnonzero(known & (sizes > 0)):
        for at in np.argsort(-shares[:, group], kind="stable")[
            : min(best, np.count_nonzero(shares[:, group]))
        ]:
            share, held = shares[at, group], np.array([within[at, group], others[at, group]])
            name = attributes.names[at] if weights[at] > 0 else attributes.sql(at, negated=True)
            held = held if weights[at] > 0 else 1 - held
            share, rates = (share, held) if public[at, group] else (round(share, 1), (None, None))
            rows.append((grouping.sensitive, grouping.names[group], name, share, abs(weights[at]), *rates))
    return pl.DataFrame(rows, schema=CARRIERS, orient="row")
