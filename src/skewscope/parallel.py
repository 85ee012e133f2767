"""Run independent pieces of work here or on any `concurrent.futures.Executor`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Enough to keep a cluster busy, while pieces that are made on demand are not all held at once.
IN_FLIGHT = 256


def ordered_map(
    work: Callable[[Piece], Result],
    pieces: Iterable[Piece],
    executor: Executor | None = None,
    ahead: int = IN_FLIGHT,
) -> Iterator[Result]:
    """Yield `work(piece)` in the order of `pieces`, so that sums do not depend on who finished first."""
    if executor is None:
        yield from map(work, pieces)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for piece in pieces:
            pending.append(executor.submit(work, piece))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
