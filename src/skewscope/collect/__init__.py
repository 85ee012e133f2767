"""Live studies: snapshots of feeds, and the lists of what their sources published.

The package can be called, so that `skewscope.collect(study)` is the command `skewscope collect STUDY`.
"""

import sys
from types import ModuleType

from skewscope.collect.api import collect, login, prepare, reparse

__all__ = ["collect", "login", "prepare", "reparse"]

COMMANDS = (login, prepare, reparse, collect)


class _CallablePackage(ModuleType):
    __call__ = staticmethod(collect)


sys.modules[__name__].__class__ = _CallablePackage
