"""Choose the rules that best include or exclude each group. They are measured elsewhere, on other people.

A rule is attributes joined by AND, OR and NOT. Every pair of attributes is tried in all eight forms, and
rules of three add one attribute to the best pairs. Arrays of merit have a leading axis for the aim: 0
includes the group, 1 excludes it.
"""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from skewscope.parallel import ordered_map
from skewscope.people.groups import Grouping
from skewscope.people.matrix import Layout
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers

# Whether to join by OR, and whether the left and the right side are negated.
FORMS = [
    (either, left, right) for either in (False, True) for left in (False, True) for right in (False, True)
]

# From counts and sizes by stratum (the second axis) to merits by aim, audience and target.
Merit = Callable[[Numbers, Numbers], Floats]
AIMS = ("inclusive", "exclusive")
SLACK = (
    2.0  # four standard errors of a count's square root: about what the best of many tries gains by chance
)
GAIN = 1.05  # a longer rule must beat the merit of its parts by this much: a tenth in the ratio
BEAM = 24  # pairs that are extended, for each group and aim
REPEATS = 2  # times that an attribute may appear among the rules chosen for one group and aim
BLOCK, PIECE = 8, 256  # bases scored at a time, and bases sent to a worker


@dataclass(frozen=True, slots=True)
class Has:
    attribute: int
    negated: bool = False

    def __invert__(self) -> "Has":
        return Has(self.attribute, not self.negated)

    @property
    def attributes(self) -> tuple[int, ...]:
        return (self.attribute,)

    def members(self, holders: Callable[[int], Numbers]) -> Numbers:
        return ~holders(self.attribute) if self.negated else holders(self.attribute)

    def sql(self, name: Callable[[int, bool], str]) -> str:
        return name(self.attribute, self.negated)


@dataclass(frozen=True, slots=True)
class Join:
    left: "Rule"
    right: Has
    either: bool

    def __invert__(self) -> "Join":
        return Join(~self.left, ~self.right, not self.either)

    @property
    def attributes(self) -> tuple[int, ...]:
        return (*self.left.attributes, self.right.attribute)

    def members(self, holders: Callable[[int], Numbers]) -> Numbers:
        """Who matches, given flags or packed bits for each attribute."""
        left, right = self.left.members(holders), self.right.members(holders)
        return left | right if self.either else left & right

    def sql(self, name: Callable[[int, bool], str]) -> str:
        left = self.left.sql(name)
        if isinstance(self.left, Join) and self.left.either != self.either:
            left = f"({left})"
        return f"{left} {'OR' if self.either else 'AND'} {self.right.sql(name)}"


Rule = Has | Join


def joined(base: Rule, attribute: int, form: int) -> Join:
    either, negate_base, negate_attribute = FORMS[form]
    return Join(~base if negate_base else base, Has(attribute, negate_attribute), either)


@dataclass(frozen=True, slots=True)
class Choice:
    rule: Rule
    target: int  # the place of its merit: for `ratio_merit`, a group
    aim: int
    merit: float


def ratio_merit(counts: Numbers, sizes: Numbers, min_recall: float) -> Floats:
    """The square root of a cautious ratio of wanted to unwanted people; zero where too few are reached.

    Groups lie on the second axis of `counts` and of `sizes`. Merits compare only within a group and aim.
    """
    sides = np.empty((2, *counts.shape), np.float32)
    sides[0] = counts
    np.subtract(sides[0].sum(1, keepdims=True), sides[0], out=sides[1])
    fewest = min_recall * np.stack([sizes, sizes.sum(1, keepdims=True) - sizes])
    useful = sides >= fewest.astype(np.float32)
    roots = np.sqrt(sides, out=sides)
    value = (roots - SLACK) / (roots[::-1] + SLACK + 0.5)
    return np.multiply(value, useful, out=value)


def either_way(counts: Numbers, sizes: Numbers, merit: Merit) -> Floats:
    """The merit of each audience, and of its negation, by aim, audience and target."""
    return np.stack([merit(counts, sizes), merit(sizes - counts, sizes)])


def choosing_half(order: Ints, groupings: list[Grouping]) -> Bools:
    """Every second person of `order` within each combination of groups, so that the halves are alike."""
    order = order[np.lexsort([grouping.codes[order] for grouping in groupings])]
    half = np.zeros(len(order), np.bool_)
    half[order[::2]] = True
    return half


def shortlist(counts: Ints, sizes: Ints, merit: Merit, most: int) -> Ints:
    """The attributes (rows of `counts`) to combine: all, or those of the most merit and the most common."""
    if len(counts) <= most:
        return np.arange(len(counts))
    merits = merit(counts, sizes[None])
    places = np.argsort(np.argsort(-merits, axis=1, kind="stable"), axis=1).min((0, 2))
    skewed = np.argsort(places, kind="stable")[: most // 2]
    common = np.argsort(-counts.sum(1), kind="stable")
    return np.union1d(skewed, common[~np.isin(common, skewed)][: most - len(skewed)])


def search(
    layout: Layout,
    merit: Merit,
    *,
    depth: int,
    best: int,
    unions: bool = True,
    executor: Executor | None = None,
) -> list[Choice]:
    """The `best` rules for each group and aim, over the columns of `layout`. Without `unions`, none has an OR."""
    sizes, rows = layout.counts(layout.everyone[None]), layout.columns.T
    singles = either_way(layout.counts(rows), sizes, merit)
    targets = singles.shape[-1]
    found = [
        Choice(Has(attribute, bool(negated)), group, aim, float(merits[attribute, group]))
        for negated, aim in np.ndindex(2, 2)
        for merits in [singles[negated, aim]]
        for group in range(targets)
        for attribute in _best(merits[:, group], best)
    ]
    bases: list[Rule] = [Has(attribute) for attribute in range(len(rows))]
    for length in range(2, depth + 1):
        # The first four forms are the ANDs, and only the first two keep an AND of two as it is.
        work = partial(_extend, layout, merit, len(FORMS) if unions else 4 if length == 2 else 2)
        pieces = [bases[start : start + PIECE] for start in range(0, len(bases), PIECE)]
        if not pieces:
            break
        parts = zip(*ordered_map(work, pieces, executor), strict=True)
        merits, partners, forms = (np.concatenate(part, axis=1) for part in parts)
        longer = [
            Choice(joined(bases[at], int(partners[cell]), forms[cell]), group, aim, float(merits[cell]))
            for aim, group in np.ndindex(2, targets)
            for at in _best(merits[aim, :, group], max(BEAM, 4 * best))
            for cell in [(aim, at, group)]
        ]
        found += longer
        bases = list(dict.fromkeys(choice.rule for choice in longer)) if length < depth else []
    return _varied(found, best)


def _best(merits: Floats, most: int) -> list[int]:
    order = np.argsort(-merits, kind="stable")[:most]
    return order[merits[order] > 0].tolist()


def _extend(layout: Layout, merit: Merit, tried: int, bases: list[Rule]) -> tuple[Floats, Ints, Ints]:
    """For each aim, base and group: the best merit from one more attribute, that attribute, and the form."""
    rows = layout.columns.T
    bits = np.stack([base.members(rows.__getitem__) for base in bases]) & layout.everyone
    sizes = layout.counts(layout.everyone[None]).astype(np.float32)
    of_base, of_attribute = layout.counts(bits).astype(np.float32), layout.counts(rows).astype(np.float32)
    base_bar = GAIN * either_way(of_base, sizes, merit).max(0)
    attribute_bar = GAIN * either_way(of_attribute, sizes, merit).max(0).transpose(0, 2, 1).copy()
    sizes, of_attribute = sizes[..., None], np.ascontiguousarray(of_attribute.T)

    best = base_bar.clip(min=0)
    partners, forms = np.full(best.shape, -1), np.zeros(best.shape, np.int64)
    for start in range(0, len(bases), BLOCK):
        block = slice(start, start + BLOCK)
        # A pair is the same either way round, so a single attribute needs only the partners after it.
        first = bases[start].attributes[0] if isinstance(bases[start], Has) else 0
        both = layout.overlaps(bits[block], first).astype(np.float32)
        only_base, only_attribute = of_base[block, :, None] - both, of_attribute[:, first:] - both
        corners = [both, only_base, only_attribute, sizes - both - only_base - only_attribute]
        allowed = np.ones((len(both), 1, len(rows)), np.bool_)
        for at, base in enumerate(bases[block]):
            allowed[at, 0, slice(base.attribute + 1) if isinstance(base, Has) else list(base.attributes)] = (
                False
            )
        bar = np.where(allowed[..., first:], attribute_bar[:, None, :, first:], np.float32(np.inf))
        for form in range(tried):
            counts = corners[form] if form < 4 else sizes - corners[7 - form]
            merits = merit(counts, sizes)
            merits *= merits > bar
            partner = merits.argmax(-1)
            value = np.take_along_axis(merits, partner[..., None], -1)[..., 0]
            better = value > best[:, block]
            best[:, block][better], partners[:, block][better] = value[better], partner[better] + first
            forms[:, block][better] = form
    return best * (partners >= 0), partners, forms


def _varied(found: list[Choice], best: int) -> list[Choice]:
    """The best rules of each group and aim, without filling the list with variants of one."""
    chosen: dict[tuple[int, int], list[Choice]] = {}
    for choice in sorted(found, key=lambda choice: (choice.target, choice.aim, -choice.merit)):
        kept = chosen.setdefault((choice.target, choice.aim), [])
        if len(kept) == best:
            continue
        used = Counter(attribute for other in kept for attribute in other.rule.attributes)
        attributes = set(choice.rule.attributes)
        if all(used[at] < REPEATS for at in attributes) and all(
            attributes != set(other.rule.attributes) for other in kept
        ):
            kept.append(choice)
    return [choice for kept in chosen.values() for choice in kept]
