"""The random parts of an experiment. Each is a hash of the seed, so it comes out the same anywhere."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence


def draw(seed: int, *names: str) -> float:
    """A number from [0, 1) that depends on the seed and the names alone."""
    digest = hashlib.sha256(json.dumps([seed, *names]).encode()).digest()
    return (int.from_bytes(digest[:8]) >> 11) / 2**53


def assign(
    viewers: Sequence[str], treatments: Sequence[str], settled: Mapping[str, str], seed: int
) -> dict[str, str]:
    """Deal the viewers without a treatment, in random order, each to one of the smallest groups."""
    sizes = Counter(settled.values())
    order = sorted(treatments, key=lambda name: draw(seed, "treatment", name))
    dealt = {}
    for viewer in (
        sorted(set(viewers) - set(settled), key=lambda name: draw(seed, "viewer", name)) if order else ()
    ):
        dealt[viewer] = min(order, key=sizes.__getitem__)
        sizes[dealt[viewer]] += 1
    return dealt


def is_liked(seed: int, viewer: str, post: str, rate: float) -> bool:
    return draw(seed, "like", viewer, post) < rate
