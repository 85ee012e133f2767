"""Audit a model: which inputs drive it, what it exaggerates, and how to undo that."""

from skewscope.model.api_influence import influence

COMMANDS = (influence,)
__all__ = ["influence"]
