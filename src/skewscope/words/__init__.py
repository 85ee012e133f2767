"""What embeddings associate: the tests of Caliskan, Bryson and Narayanan (2017)."""

from skewscope.words.api import weat, wefat

__all__ = ["weat", "wefat"]

COMMANDS = (weat, wefat)
