"""The study and its reader in a browser."""

from skewscope.web.api import serve

COMMANDS = (serve,)

__all__ = ["serve"]
