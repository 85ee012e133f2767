"""One round of collection: every viewer's snapshots at the same moment, then the lists, then reactions."""

from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import chain

from skewscope import clock
from skewscope.collect import lists, reactions
from skewscope.collect.browser import browser_pages
from skewscope.collect.lists import Listing, read_list
from skewscope.collect.session import API_THREADS, BROWSERS, Session
from skewscope.collect.snapshots import Snapshot, api_pages, failed, record_snapshots, take_snapshot
from skewscope.errors import InputError
from skewscope.http import LONGEST_WAIT, Client, Refused
from skewscope.platforms import SITES, Post, rss
from skewscope.platforms.account import Account, Item
from skewscope.study.schedule import record_missed, taken
from skewscope.study.settings import Source, Viewer, profile_path
from skewscope.study.sources import record_unfollowed
from skewscope.study.store import transaction

LIST_THREADS = 16
PAGING_WAIT = 930.0  # seconds: one platform counts requests for further pages in windows of 15 minutes


@dataclass(frozen=True, slots=True)
class Visit:
    viewer: Viewer
    snapshots: dict[str, Snapshot]  # by feed
    account: Account | None = None


class Round:
    """Only the calling thread writes to the study. Each step commits on its own, so a kill costs one step."""

    def __init__(self, session: Session, *, unscheduled: bool) -> None:
        self.session, self.db, self.plan = session, session.db, session.plan
        self.unscheduled = unscheduled
        self.began = clock.now()
        self.enrolled = session.enrol()
        self.slot = None if unscheduled else self.plan.schedule.due(self.began)
        self.missed = self.new_posts = self.interactions = 0
        self.visits: list[Visit] = []
        self.listings: list[Listing] = []
        self.unfollowed: dict[str, list[str]] = {}  # sources, by viewer
        self.accounts: dict[str, Account] = {}
        self.seen: list[tuple[Account, Post]] = []

    def run(self) -> None:
        streams = [
            (self.enrolled[v.name][0], feed) for v in self.session.viewers for feed in self.session.feeds
        ]
        with transaction(self.db):
            self.missed = record_missed(self.db, self.plan.schedule, streams, self.began)
        if self.unscheduled or self.slot:
            self._take_snapshots()
            self.session.patience.renew(self._time_for_lists())
            self._fetch_lists()
            self.session.patience.renew(0)  # what is left can wait for the next round
            self._check_follows()
            if self.plan.interactions:
                self._gather_reactions()

    def _time_for_lists(self) -> float:
        following = self.plan.schedule.following(now := clock.now())
        return max(
            LONGEST_WAIT, min(PAGING_WAIT, (following - now).total_seconds() if following else PAGING_WAIT)
        )

    def _take_snapshots(self) -> None:
        slot, plan = self.slot, self.plan
        jobs = []
        for viewer in self.session.viewers:
            key = self.enrolled[viewer.name][0]
            if feeds := [
                feed for feed in self.session.feeds if not (slot and taken(self.db, (key, feed), slot))
            ]:
                jobs.append((viewer, feeds))
        threads = API_THREADS if self.session.has_api else BROWSERS
        for visits in self.session.together(self._visit, jobs, threads):
            done = [
                ((self.enrolled[visit.viewer.name][0], feed), snapshot)
                for visit in visits
                for feed, snapshot in visit.snapshots.items()
            ]
            with transaction(self.db):
                record_snapshots(self.db, done, plan.platform, plan.depth, slot)
                for visit in visits:
                    self._remember(visit)
            self.visits += visits

    def _visit(self, job: tuple[Viewer, list[str]]) -> Visit:
        viewer, feeds = job
        try:
            account = self.session.log_in(viewer) if self.session.has_api else None
        except Exception as error:  # whatever goes wrong for one viewer, the others keep their snapshots
            return Visit(viewer, dict.fromkeys(feeds, failed(_cause(error))))
        return Visit(viewer, {feed: self._snapshot(viewer, account, feed) for feed in feeds}, account)

    def _snapshot(self, viewer: Viewer, account: Account | None, feed: str) -> Snapshot:
        slot, depth, address = self.slot, self.plan.depth, self.session.feeds[feed]
        if slot and clock.now() > slot + self.plan.schedule.grace + timedelta(seconds=LONGEST_WAIT):
            return failed("its turn came too late", "missed")
        if account:
            source = api_pages(account, address, depth)
        else:
            source = browser_pages(
                SITES[self.plan.platform],
                self.session.servers[viewer.name],
                address,
                profile_path(self.enrolled[viewer.name][1]),
                self.session.patience,
                headless=self.plan.headless,
            )
        try:
            with closing(source):
                return take_snapshot(source, depth)
        except Exception as error:
            return failed(_cause(error))

    def _remember(self, visit: Visit) -> None:
        account, name = visit.account if self.session.social else None, visit.viewer.name
        # Interactions go by the platform's handle. The file may have another spelling, or an e-mail address.
        typed = None if self.session.social else visit.viewer.account
        handle, key = (account.me.handle, account.me.id) if account else (typed, None)
        self.db.execute(
            "UPDATE viewers SET account = ifnull(?, account), account_id = ifnull(?, account_id) "
            "WHERE viewer = ?",
            (handle, key, name),
        )
        if account:
            self.accounts[name] = account
            self.seen += [(account, post) for snapshot in visit.snapshots.values() for post in snapshot.posts]

    def _fetch_lists(self) -> None:
        slot = self.slot
        sources = [
            source
            for source in self.plan.sources
            if source.rss or source.graph or self.session.social
            if not (slot and lists.fetched_since(self.db, source.name, slot))
        ]
        lister = self._lister() if any(not (source.rss or source.graph) for source in sources) else None
        jobs = [
            (
                source,
                lists.resume_from(self.db, source.name, self.plan.history_days),
                lists.known_aliases(self.db, source.name),
                lists.watched_from(self.db, source.name),
            )
            for source in sources
        ]
        listings = self.session.all_of(lambda job: self._list(lister, *job), jobs, LIST_THREADS)
        self.listings = sorted(listings, key=lambda listing: listing.source)
        if lister:
            lister.timeline_memory()  # it may ask the server, which is not to be done inside a transaction
            self._doubt_unfollowed(lister)
        with transaction(self.db):
            self.new_posts = lists.record_lists(self.db, self.listings, self.plan, lister)
        if lister:
            self.seen += [(lister, post) for listing in listings if listing.profile for post in listing.posts]

    def _doubt_unfollowed(self, lister: Account) -> None:
        remote = {one.source: one.profile for one in self.listings if one.profile and one.profile.remote}
        with suppress(Refused):
            unfollowed = lister.unfollowed(remote) if remote else []
            for one in self.listings:
                if one.source in unfollowed and one.complete_from != clock.EPOCH:
                    one.complete_from = None
                    one.cause = (
                        "it is on another server, which sends posts only to followers. Run `study prepare`"
                    )

    def _lister(self) -> Account | None:
        """The first viewer who can log in reads the lists for all."""
        tried = {visit.viewer.name for visit in self.visits}
        for viewer in self.session.viewers:
            if viewer.name in self.accounts:
                return self.accounts[viewer.name]
            if viewer.name not in tried:
                try:
                    return self.session.log_in(viewer)
                except Refused:
                    continue
        return None

    def _list(
        self,
        lister: Account | None,
        source: Source,
        since: datetime,
        aliases: list[str],
        watched: datetime | None,
    ) -> Listing:
        name = source.name
        try:
            if source.rss:
                with closing(Client(source.rss, self.session.patience)) as client:
                    return read_list(
                        name, lambda _: rss.parse(client.get("", redirects=True), name), clock.EPOCH
                    )
            if source.graph:
                with closing(self.session.graph_client()) as graph:
                    return read_list(name, partial(graph.posts, name, source.graph), since)
            if lister is None:
                raise Refused("no viewer could log in to read it")
            return lists.platform_list(lister, name, aliases, since, watched)
        except Exception as error:
            return Listing(name, cause=_cause(error))

    def _check_follows(self) -> None:
        """A source that a viewer does not follow would pass for one that the feed buries."""
        profiles = {one.source: one.profile for one in self.listings if one.profile}

        def check(name: str) -> tuple[str, list[str]]:
            try:
                return name, self.accounts[name].unfollowed(profiles)
            except Refused:
                return name, []

        checked = self.session.all_of(check, self.accounts if profiles else ())
        self.unfollowed = {name: sources for name, sources in sorted(checked) if sources}
        with transaction(self.db):
            record_unfollowed(self.db, self.unfollowed)

    def _gather_reactions(self) -> None:
        evident = [one for account, post in self.seen for one in reactions.evident([post], account.me.handle)]
        items = [(account, post) for account, post in self.seen if isinstance(post, Item)]
        with transaction(self.db):
            self.interactions += reactions.record_interactions(self.db, evident)
        questions = reactions.open_questions(
            items, reactions.known_interactions(self.db, {item.post for _, item in items})
        )
        answers = chain.from_iterable(self.session.all_of(reactions.ask, questions, LIST_THREADS))
        with transaction(self.db):
            self.interactions += reactions.record_interactions(self.db, answers)


def _cause(error: Exception) -> str:
    """The text of an unforeseen error could quote a reply or a secret, so only its kind is kept."""
    if isinstance(error, Refused | InputError):
        return str(error).rstrip(".")
    return f"an unforeseen {type(error).__name__} in skewscope; please report it"
