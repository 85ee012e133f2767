"""The corpus-level constraints: each group's share of an output stays within a margin of its target."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from skewscope.model._amplification.bias import ROUNDING
from skewscope.stats.arrays import Bools, Floats, Ints, divide


@dataclass(frozen=True)
class Constraints:
    """For each output, some rows of the form `weights · counts + floor ≤ 0`."""

    target: Floats  # outputs × groups; NaN leaves an output's shares free
    margin: float | Floats  # one for all outputs, or one for each
    least: Ints  # the fewest instances that each output may be left with

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """The lowest and the highest share of each output and group."""
        margin = np.reshape(self.margin, (-1, 1)) + ROUNDING
        return self.target - margin, self.target + margin

    @cached_property
    def weights(self) -> Floats:
        """Outputs × rows × groups: the ceilings on the shares, their floors, and the floor on the size."""
        own = np.eye(self.target.shape[1])
        low, high = (limit[..., None] for limit in self.limits)
        rows = [np.where(high < 1, own - high, 0)]
        if len(own) > 2:  # with two groups, one's floor is the other's ceiling
            rows.append(np.where(low > 0, low - own, 0))
        return np.concatenate(
            [*rows, -np.ones((len(self.target), 1, len(own))) * (self.least > 0)[:, None, None]], 1
        )

    @cached_property
    def floors(self) -> Floats:
        floors = np.zeros(self.weights.shape[:2])
        floors[:, -1] = self.least
        return floors

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """All rows × all cells."""
        outputs, rows, groups = self.weights.shape
        blocks = (self.weights, np.arange(outputs), np.arange(outputs + 1))
        return sparse.bsr_array(blocks, shape=(outputs * rows, outputs * groups)).tocsr()

    def excess(self, counts: Floats, outputs: Ints | slice = slice(None)) -> Floats:
        """By how many instances each row of these outputs is broken; negative where there is room."""
        return np.einsum("org,og->or", self.weights[outputs], counts) + self.floors[outputs]

    def broken(self, counts: Floats) -> Bools:
        return self.excess(counts).max(1) > 0

    def distances(self, counts: Floats) -> Floats:
        """The narrowest margin that each output meets; NaN for one that is empty or free."""
        return np.abs(divide(counts, counts.sum(1, keepdims=True)) - self.target).max(1)

    def penalties(self, multipliers: Floats) -> Floats:
        """What one instance in each cell costs, at these Lagrange multipliers."""
        return np.einsum("org,or->og", self.weights, multipliers)

    def waiving(self, outputs: Bools, least: Ints) -> "Constraints":
        """Free the shares of some outputs, and put their floors back to `least`."""
        target = np.where(outputs[:, None], np.nan, self.target)
        return replace(self, target=target, least=np.where(outputs, least, self.least))

    def smallest_sizes(self, available: Floats, instances: int) -> Floats:
        """The fewest instances, from `least` up, that can be shared out within the margin; else NaN.

        A share of 1/3 ± 0.05 needs three. An output without a floor may stay empty.
        """
        found = np.where(np.isnan(self.target[:, 0]) | (self.least == 0), self.least, np.nan)
        start, step = 0, 32
        most = np.minimum(available.sum(1), np.where(np.isinf(available).any(1), 16 * instances, np.inf))
        while len(open_ := np.flatnonzero(np.isnan(found) & (self.least + start <= most))):
            sizes = self.least[open_, None] + np.arange(start, start + step)
            low, high = (limit[open_, None] * sizes[..., None] for limit in self.limits)
            low, high = np.ceil(low).clip(0), np.minimum(np.floor(high), available[open_, None])
            fits = (low <= high).all(2) & (low.sum(2) <= sizes) & (sizes <= high.sum(2))
            found[open_] = np.where(fits.any(1), self.least[open_] + start + fits.argmax(1), np.nan)
            start, step = start + step, min(4 * step, 4096)
        return found
