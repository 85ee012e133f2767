"""Check that a saved report can be made again."""

from skewscope.verification.api import verify

__all__ = ["verify"]
