import numpy as np
import pytest


@pytest.fixture
def sets():
    return {role: [f"{role}{n}" for n in range(6)] for role in "xyab"}


@pytest.fixture
def vectors(sets):
    """X and A lie on one side of the first axis, Y and B on the other."""
    rng = np.random.default_rng(0)
    side = {"x": 1, "y": -1, "a": 1, "b": -1}
    return {
        word: (rng.normal(size=12) + 3 * side[role] * np.eye(12)[0]).astype(np.float32)
        for role, words in sets.items()
        for word in words
    }
