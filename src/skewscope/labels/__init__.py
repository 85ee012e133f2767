"""Label posts by rules or by a model, and draw those that a person should check."""

from skewscope.labels._make.api import make
from skewscope.labels._sample.api import sample

__all__ = ["make", "sample"]

COMMANDS = (make, sample)
