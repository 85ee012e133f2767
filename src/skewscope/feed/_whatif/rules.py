"""Rules that turn the rates at which sources' posts arrive into occupancy and visibility.

Rates have a row for each viewer and a column for each source.
"""

import numpy as np

from skewscope.feed._audit.exposure import fifo_model
from skewscope.stats.arrays import Floats

RULES = ("fifo", "ttl", "equal", "alpha-fair")


def time_to_live(rates: Floats, lifetime: Floats) -> tuple[Floats, Floats]:
    """Each post stays for `lifetime`, so a source's posts on show are Poisson: N = λT and π = 1 − exp(−λT)."""
    occupancy = rates * lifetime
    return occupancy, -np.expm1(-occupancy)


def alpha_fair(rates: Floats, k: int, alpha: float) -> tuple[Floats, Floats]:
    """Each slot goes to a source with a chance in proportion to λ^(1/α): FIFO at α = 1, equal shares at α = ∞."""
    scaled = rates / np.maximum(rates.max(-1, keepdims=True), 1e-300)
    return fifo_model(np.where(rates > 0, scaled ** (1 / alpha), 0), k)


def apply_rule(rule: str, rates: Floats, k: int, lifetime: Floats, alpha: float) -> tuple[Floats, Floats]:
    if rule == "ttl":
        return time_to_live(rates, lifetime)
    return alpha_fair(rates, k, {"fifo": 1, "equal": np.inf}.get(rule, alpha))
