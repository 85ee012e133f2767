"""Audits of ranked feeds."""

from skewscope.feed.api import audit, demo, simulate

__all__ = ["audit", "simulate"]

COMMANDS = (demo, audit)
