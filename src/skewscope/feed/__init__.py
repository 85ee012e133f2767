"""Audits of ranked feeds."""

from skewscope.feed.api import audit, demo, sample, simulate
from skewscope.feed.api_experiments import compare, explain, plan, whatif

__all__ = ["audit", "compare", "explain", "plan", "sample", "simulate", "whatif"]

COMMANDS = (demo, audit, compare, plan, whatif, explain, sample)
