"""An open study with its plan applied: its platform, feeds and accounts. One collector holds it at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import filelock

from skewscope.collect import browser
from skewscope.collect.credentials import ask_secret, find_secret, keep_secret
from skewscope.errors import InputError, import_extra
from skewscope.http import Allowance, Client, Patience, Refused, server_address
from skewscope.imports import import_object
from skewscope.options import PathLike
from skewscope.platforms import Site, graph, platform_named, rss
from skewscope.platforms.account import Account, Setup
from skewscope.report import Participant
from skewscope.study.pseudonyms import participants, withdrawn
from skewscope.study.settings import (
    Viewer,
    profile_path,
    read_plan,
    secret_variable,
    settings_path,
    start_store,
    store_path,
)
from skewscope.study.sources import enrol_sources
from skewscope.study.store import open_store, transaction, write_fact
from skewscope.text import listing

Job = TypeVar("Job")
Result = TypeVar("Result")

API_THREADS = 64
BROWSERS = 6


class Session(ExitStack):
    """Checks what a study file asks of its platform, opens the study and accounts, and closes them on leaving."""

    def __init__(self, study: PathLike, *, allow_code: bool = False) -> None:
        super().__init__()
        self.store, self.plan = store_path(study), read_plan(settings_path(study))
        plan, self.platform = self.plan, platform_named(self.plan.platform)
        self.has_api = not isinstance(self.platform, Site)
        self.social = not isinstance(self.platform, Site) and self.platform.social
        self.patience = Patience()
        self._limits: dict[str, Allowance] = defaultdict(Allowance)  # those that are shared, by server
        try:
            self.feeds = self._feeds()
            self.servers = {viewer.name: self._server(viewer) for viewer in plan.viewers}
            self._graph_server = server_address(plan.graph_server)
            self._check()
            self._function = (
                _imported(plan.function, settings_path(study).parent)
                if plan.function and allow_code
                else None
            )
        except InputError as error:
            raise InputError(f"{settings_path(study)}: {error}") from None
        if self.store != Path(study) and not self.store.exists():  # a study file that came without its store
            start_store(self.store, plan.schedule.timezone)
        self.db = self.enter_context(open_store(self.store))
        self.callback(self.patience.cancel)
        self._pseudonyms = dict(self.db.execute("SELECT viewer, pseudonym FROM viewers"))
        gone = withdrawn(self.db, [name for viewer in plan.viewers for name in (viewer.name, viewer.login)])
        self.viewers = [viewer for viewer in plan.viewers if not gone & {viewer.name, viewer.login}]

    def log_in(self, viewer: Viewer, secret: str | None = None) -> Account:
        assert not isinstance(self.platform, Site)
        server = self.servers[viewer.name]
        if not self.platform.secret_kind:
            account = self.platform(
                self.enter_context(closing(Client(server))), Setup(function=self._function)
            )
            account.log_in(viewer.login, "")
            return account
        pseudonym = self._pseudonyms.get(viewer.name)
        kept = profile_path(pseudonym) / "session.json" if pseudonym else None
        if secret and kept:  # a secret that was just typed is to be tried
            kept.unlink(missing_ok=True)
        secret = secret or find_secret(viewer.login)
        client = Client(
            server, self.patience, self._limits[server] if self.platform.limit_by_address else None
        )
        self.callback(client.close)
        account = self.platform(client, Setup(viewer.languages or self.plan.languages))
        if not (viewer.server or self.plan.server):
            client.server = account.find_server(viewer.login)
        try:
            account.log_in(viewer.login, secret, kept)
        except Refused as refusal:
            renew = "; renew the password or token" if refusal.status in (400, 401, 403) else ""
            raise Refused(f"the login failed: {str(refusal).replace(secret, '…')}{renew}") from None
        return account

    def log_in_by_hand(self, name: str) -> str:
        """Let a person log a viewer in. Returns a sentence that says where the login is kept."""
        viewer = next((viewer for viewer in self.viewers if viewer.name == name), None)
        if viewer is None and name == graph.ACCOUNT:
            keep_secret(graph.ACCOUNT, ask_secret("Graph API access token"))
            return "The token is in the system keyring."
        if viewer is None:
            names = listing((viewer.name for viewer in self.viewers), 20) or "none"
            raise InputError(f'The study file has no viewer "{name}". Its viewers are: {names}.')
        try:
            if isinstance(self.platform, Site):
                profile = profile_path(self.enrol()[name][1])
                browser.log_in_by_hand(self.platform, self.servers[name], profile)
                return f"{name} is logged in. The browser's profile is {profile}: guard it like a password."
            if not self.platform.secret_kind:
                raise Refused("this platform has no login")
            self.log_in(viewer, secret := ask_secret(f"{self.platform.secret_kind} of {viewer.login}"))
        except Refused as refusal:
            raise InputError(f"{name} is not logged in: {refusal}.") from None
        keep_secret(viewer.login, secret)
        return f"{name} can log in. The secret is in the system keyring."

    def graph_client(self) -> graph.GraphClient:
        server = self._graph_server
        return graph.GraphClient(server, find_secret(graph.ACCOUNT), self.patience, self._limits[server])

    def participants(self) -> list[Participant]:
        """All whom a report may name, also those who are only in the study file."""
        known = {person.name: person for person in participants(self.db)}
        for viewer in self.plan.viewers:
            person = known.get(viewer.name, Participant(viewer.name))
            known[viewer.name] = replace(person, aliases=(*person.aliases, viewer.login))
        return list(known.values())

    def enrol(self) -> dict[str, tuple[int, str]]:
        """Bring the study in step with its file. Returns each viewer's id and pseudonym."""
        db = self.db
        with transaction(db):
            write_fact(db, "timezone", self.plan.schedule.timezone)
            enrol_sources(db, self.plan.sources)
            db.executemany(
                "INSERT INTO viewers (viewer, label) VALUES (?1, ?2) "
                "ON CONFLICT DO UPDATE SET label = ?2 WHERE ?2 NOT NULL AND label IS NOT ?2",
                [(viewer.name, viewer.label or viewer.treatment) for viewer in self.viewers],
            )
            self._pseudonyms = dict(db.execute("SELECT viewer, pseudonym FROM viewers"))
            return {
                name: (key, self._pseudonyms[name])
                for name, key in db.execute("SELECT viewer, id FROM viewers")
            }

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
            self.patience.cancel()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def all_of(
        self, work: Callable[[Job], Result], jobs: Iterable[Job], threads: int = API_THREADS
    ) -> list[Result]:
        return [result for batch in self.together(work, jobs, threads) for result in batch]

    def _feeds(self) -> dict[str, str]:
        """The address of each feed, by the name that it has in the study."""
        feeds: dict[str, str] = {}
        for entry in self.plan.feeds or [self.platform.home_feed]:
            given, named, address = entry.partition("=")
            if not named or ":" in given:
                given, address = "", entry
            address = address.strip() if ":" in address or self.plan.function else address.strip().lower()
            name = self.platform.feed_name(address)
            if feeds.setdefault(given.strip() or name, address) != address:
                raise InputError(f'Two feeds are called "{name}". Name one yourself: "other={address}".')
        return feeds

    def _server(self, viewer: Viewer) -> str:
        if self.has_api and not self.social:
            return ""
        form = f"Write the account in the form {self.platform.template.account}."
        if self.has_api and viewer.login.startswith(("http://", "https://")):
            raise InputError(f'The account of viewer "{viewer.name}" is a link. {form}')
        if not (server := viewer.server or self.plan.server or self.platform.usual_server(viewer.login)):
            raise InputError(f'Viewer "{viewer.name}" has no server. {form}')
        return server_address(server)

    def _check(self) -> None:
        plan, platform = self.plan, self.platform
        for source in plan.sources:
            if source.rss:
                rss.check_address(source.rss)
        if isinstance(platform, Site):
            if plan.viewers:
                import_extra("playwright", extra="browser")
        elif bool(plan.function) == bool(platform.secret_kind):
            raise InputError(
                'A setting such as function = "ranker.py:rank" goes with platform = "python", and only with it.'
            )
        elif platform.secret_kind and len({secret_variable(viewer.login) for viewer in plan.viewers}) < len(
            plan.viewers
        ):
            raise InputError(
                "Two accounts differ only in punctuation, so one variable would hold both secrets."
            )


def _imported(reference: str, folder: Path) -> Callable[..., Any]:
    """A file is looked for beside the study file."""
    function = import_object(
        str(folder / reference) if reference.rpartition(":")[0].endswith(".py") else reference
    )
    if not callable(function):
        raise InputError(f"{reference} is no function.")
    return function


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
