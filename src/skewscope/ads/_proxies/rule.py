"""A targeting rule: attributes joined by AND, OR and NOT."""

from collections.abc import Callable
from dataclasses import dataclass

from skewscope.stats.arrays import Numbers

# Whether to join by OR, and whether the left and the right side are negated.
FORMS = [
    (either, left, right) for either in (False, True) for left in (False, True) for right in (False, True)
]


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
