"""Each instance picks one group and any set of labels."""

from dataclasses import dataclass

import numpy as np

from skewscope.model._calibrate.problem import Options, incidence
from skewscope.stats.arrays import Floats

MOST_CELLS = 1 << 24  # options × labels in a thorough listing


@dataclass(frozen=True, slots=True)
class MultiLabel:
    """An option's tag is its group. −∞ rules a group or a label out."""

    base: Floats  # instances × groups: the score with no label
    gain: Floats  # instances × groups × labels: what a label adds

    @property
    def shape(self) -> tuple[int, int]:
        return self.gain.shape[2], self.gain.shape[1]

    @property
    def available(self) -> Floats:
        return (np.isfinite(self.gain) & np.isfinite(self.base)[..., None]).sum(0).T.astype(float)

    def near(self, penalties: Floats, max_regret: Floats, *, thorough: bool = False) -> tuple[Options, bool]:
        """Each group's best set and its changes of one label, or of any number if `thorough`."""
        margins = self.gain - penalties.T
        totals = self.base + margins.clip(0).sum(2)
        regrets = totals.max(1, keepdims=True) - totals
        touched = np.where((margins > 0).any(1), max_regret, max_regret.min()).max(1)
        allowed = (
            np.maximum(max_regret, touched[:, None])
            if not thorough
            else np.full((len(totals), 1), max_regret.max())
        )
        instance, group = np.nonzero(np.isfinite(totals) & (regrets <= allowed.max(1, keepdims=True)))
        regret, chosen = regrets[instance, group], margins[instance, group] > 0
        last, found, complete = np.full(len(group), -1), [(instance, group, chosen)], False
        while thorough or len(found) == 1:
            further = regret[:, None] + np.abs(margins[instance, group])
            open_ = (
                np.isfinite(further)
                & (further <= allowed[instance])
                & (np.arange(len(max_regret)) > last[:, None])
            )
            parent, last = np.nonzero(open_)
            complete = not len(parent)
            if complete or (len(found) > 1 and len(parent) * len(max_regret) * len(found) > MOST_CELLS):
                break
            instance, group, regret, chosen = (
                instance[parent],
                group[parent],
                further[parent, last],
                chosen[parent],
            )
            chosen[np.arange(len(last)), last] ^= True
            found.append((instance, group, chosen))
        instance, group, chosen = map(np.concatenate, zip(*found, strict=True))
        order = instance.argsort(kind="stable")
        instance, group = instance[order], group[order]
        option, label = np.nonzero(chosen[order])
        gains = np.bincount(option, self.gain[instance[option], group[option], label], len(order))
        cells = incidence(
            np.bincount(option, minlength=len(order)), label * self.shape[1] + group[option], self.shape
        )
        options = Options(instance, self.base[instance, group] + gains, cells, group)
        return options.within(penalties, max_regret), complete
