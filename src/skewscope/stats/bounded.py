"""An interval for the mean of bounded scores, most of which may be zero."""

import numpy as np

from skewscope.stats.arrays import Floats
from skewscope.stats.intervals import Interval, mean_interval


def bounded_mean_interval(values: Floats, limits: tuple[float, float]) -> Interval:
    """Student's bounds, each found after adding one extreme value, as Agresti and Coull add to a share.

    Plain Student's bounds are too narrow when few values differ from zero. The extremes are the limits for
    scores from 0 to 1. For their differences they are ±0.5, which two methods seldom exceed for one
    reader, or the furthest that was seen.
    """
    usual = 0.5 if limits[0] < 0 else 1
    extremes = np.clip([min(values.min(), -usual), max(values.max(), usual)], *limits)
    lowered, raised = (mean_interval(np.append(values, extreme)) for extreme in extremes)
    return Interval(values.mean(), np.clip(lowered.low, *limits), np.clip(raised.high, *limits))
