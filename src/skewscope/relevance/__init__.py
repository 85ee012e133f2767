"""A feed filter that learns from its reader, and its evaluation."""

from skewscope.relevance.api import evaluate

COMMANDS = (evaluate,)

__all__ = ["evaluate"]
