"""Long work runs beside the server, and a page shows its progress."""

import secrets
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from threading import Lock, Thread
from time import monotonic
from typing import Generic, TypeVar

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from skewscope.progress import STEPS, Step
from skewscope.web.pages import render

Item = TypeVar("Item")

PATIENCE = 1.0  # seconds; work that ends sooner needs no page of its own

router = APIRouter()


class Shelf(Generic[Item]):
    """The latest few of something, in memory, under keys that cannot be guessed."""

    def __init__(self, kind: str, size: int) -> None:
        self._items, self._lock = OrderedDict[str, Item](), Lock()
        self._size, self._gone = (
            size,
            f"Only the last {size} {kind} are kept, and none past a restart. Make it again",
        )

    def put(self, item: Item) -> str:
        with self._lock:
            self._items[key := secrets.token_hex(8)] = item
            if len(self._items) > self._size:
                self._items.popitem(last=False)
        return key

    def get(self, key: str) -> Item:
        if (item := self._items.get(key)) is None:
            raise HTTPException(404, self._gone)
        return item

    def all(self) -> list[Item]:
        return [*self._items.values()]

    def drop(self, key: str) -> None:
        self._items.pop(key, None)


@dataclass(frozen=True, slots=True)
class Job:
    title: str
    address: Future[str] = field(default_factory=Future)  # of the page that shows the result
    steps: list[Step] = field(default_factory=list)
    started: float = field(default_factory=monotonic)

    def run(self, work: Callable[[], str]) -> None:
        STEPS.set(self.steps)
        try:
            self.address.set_result(work())
        except BaseException as error:  # polars panics with one that is no Exception
            self.address.set_exception(error)


def start(request: Request, title: str, work: Callable[[], str]) -> Response:
    """Begin `work`, which returns the address of its result."""
    job = Job(title)
    Thread(target=job.run, args=(work,), daemon=True).start()  # Ctrl+C must not wait for it
    done, _ = wait([job.address], PATIENCE)
    return RedirectResponse(job.address.result() if done else f"/jobs/{request.app.state.jobs.put(job)}", 303)


@router.get("/jobs/{key}")
def show(request: Request, key: str) -> Response:
    job: Job = request.app.state.jobs.get(key)
    if wait([job.address], PATIENCE / 4).done:
        return RedirectResponse(job.address.result(), 303)
    return render(request, "job.html", job=job, steps=[*job.steps], seconds=monotonic() - job.started)
