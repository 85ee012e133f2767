"""A progress bar on standard error, shown only when someone is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(slots=True)
class Step:
    description: str
    total: float | None
    done: float = 0

    def advance(self, amount: float) -> None:
        self.done += amount


# Whoever sets a list here, as the web app does, finds the steps under way in it, and no bar is shown.
STEPS: ContextVar[list[Step]] = ContextVar("steps")


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by its argument."""
    if (steps := STEPS.get(None)) is not None or not sys.stderr.isatty():
        steps = [] if steps is None else steps
        steps.append(step := Step(description, total))
        try:
            yield step.advance
        finally:
            steps.remove(step)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda done: bar.advance(task, done)
