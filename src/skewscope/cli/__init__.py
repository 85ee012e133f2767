"""The command line. Each command is made from the signature and docstring of a public function."""

from skewscope.cli.app import main, run

__all__ = ["main", "run"]
