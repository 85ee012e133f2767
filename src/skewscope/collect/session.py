"""An open study with its plan applied, held by one collector at a time."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import filelock

from skewscope.collect.networks import Network
from skewscope.collect.renaming import rename_by_aliases
from skewscope.options import PathLike
from skewscope.study.creating import start_store
from skewscope.study.forgetting import withdrawn
from skewscope.study.location import settings_path, store_path
from skewscope.study.plan import Plan, Viewer, read_plan
from skewscope.study.store import Connection, open_store, transaction, write_fact

Job = TypeVar("Job")
Result = TypeVar("Result")

API_THREADS = 64
BROWSERS = 6


@dataclass(frozen=True, slots=True)
class Session:
    db: Connection
    store: Path
    plan: Plan
    network: Network
    viewers: list[Viewer]  # those of the plan who have not been forgotten

    def enrol(self) -> dict[str, tuple[int, str]]:
        """Bring the study in step with its file. Returns each viewer's id and pseudonym."""
        db = self.db
        with transaction(db):
            write_fact(db, "timezone", self.plan.schedule.timezone)
            self._enrol_sources()
            db.executemany(
                "INSERT INTO viewers (viewer, label) VALUES (?1, ?2) "
                "ON CONFLICT DO UPDATE SET label = ?2 WHERE ?2 NOT NULL AND label IS NOT ?2",
                [(viewer.name, viewer.label or viewer.treatment) for viewer in self.viewers],
            )
            rows = db.execute("SELECT viewer, id, pseudonym FROM viewers")
            return {name: (key, pseudonym) for name, key, pseudonym in rows}

    def together(
        self, work: Callable[[Job], Result], jobs: Iterable[Job], threads: int = API_THREADS
    ) -> Iterator[list[Result]]:
        """Do jobs at the same time, and yield their results in batches as they come."""
        pool = ThreadPoolExecutor(threads)
        try:
            waiting = {pool.submit(work, job) for job in jobs}
            while waiting:
                done, waiting = wait(waiting, return_when=FIRST_COMPLETED)
                yield [future.result() for future in done]
        except BaseException:
            self.network.patience.cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _enrol_sources(self) -> None:
        db, sources = self.db, self.plan.sources
        db.executemany(
            "INSERT INTO sources VALUES (?1, ?2) "
            "ON CONFLICT DO UPDATE SET label = ?2 WHERE ?2 NOT NULL AND label IS NOT ?2",
            [(source.name, source.label) for source in sources],
        )
        db.executemany(
            "INSERT INTO aliases VALUES (?1, ?2) ON CONFLICT DO UPDATE SET source = ?2 WHERE source != ?2",
            [
                (alias, source.name)
                for source in sources
                for alias in [*source.aliases, source.graph]
                if alias
            ],
        )
        rename_by_aliases(db, {source.name for source in sources})
        # A name that never gave a list and has left the file was a typing error.
        never = db.execute("SELECT source FROM fetches WHERE source NOT IN (SELECT source FROM coverage)")
        mistyped = set(never) - {(source.name,) for source in sources}
        for table in ("sources", "fetches"):
            db.executemany(f"DELETE FROM {table} WHERE source = ?", mistyped)


@contextmanager
def open_session(study: PathLike) -> Iterator[Session]:
    settings = settings_path(study)
    plan = read_plan(settings)
    with Network(plan, settings) as network:
        store = store_path(study)
        if store != Path(study) and not store.exists():  # a study file that came without its store
            start_store(store, plan.schedule.timezone)
        with open_store(store) as db:
            gone = withdrawn(db, [name for viewer in plan.viewers for name in (viewer.name, viewer.login)])
            viewers = [viewer for viewer in plan.viewers if not gone & {viewer.name, viewer.login}]
            yield Session(db, store, plan, network, viewers)


@contextmanager
def alone(store: Path, task: str) -> Iterator[bool]:
    """Whether no other process is at this task on this study. The lock dies with its process."""
    lock = filelock.FileLock(store.resolve().with_name(f".{store.name}.{task}.lock"), timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()
