"""A study: one SQLite file that keeps snapshots, posts and sources, and a TOML file that plans it."""

from skewscope.study.api import add, export, forget, init, status

__all__ = ["add", "export", "forget", "init", "status"]

COMMANDS = (init, add, status, export, forget)
