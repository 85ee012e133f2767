"""A study file's platform: its feeds, its servers and its viewers' accounts."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from skewscope.collect import bluesky, browser, listening, mastodon, rss
from skewscope.collect.account import Account, Page
from skewscope.collect.client import Client, Reply, server_address
from skewscope.collect.credentials import find_secret
from skewscope.collect.limits import Allowance, Patience, Refused
from skewscope.errors import InputError, import_extra
from skewscope.study.creating import secret_variable
from skewscope.study.location import profile_path
from skewscope.study.plan import Plan, Viewer

LOGINS_A_DAY = 300  # on Bluesky, for one account; each round logs in once


def parse_reply(platform: str, reply: Reply) -> Page:
    if platform in browser.SITES:
        return listening.parse(platform, reply)
    return bluesky.parse(reply) if platform == "bluesky" else mastodon.parse(reply)


class Network(ExitStack):
    """Checks what a study file asks of its platform, then opens accounts, and closes them on leaving."""

    def __init__(self, plan: Plan, settings: Path) -> None:
        super().__init__()
        self.plan = plan
        self.patience = Patience()
        self.callback(self.patience.cancel)
        self.has_api = plan.platform not in browser.SITES
        # Bluesky counts requests by address, so viewers share its limit. Mastodon counts by token.
        self._shared: dict[str, Allowance] = defaultdict(Allowance)
        try:
            self.feeds = self._feeds()
            self.servers = {viewer.name: self._server(viewer) for viewer in plan.viewers}
            self.graph_server = server_address(plan.graph_server)
            self._check()
        except InputError as error:
            raise InputError(f"{settings}: {error}") from None

    def log_in(self, viewer: Viewer, secret: str | None = None) -> Account:
        server, secret = self.servers[viewer.name], secret or find_secret(viewer.login)
        is_bluesky = self.plan.platform == "bluesky"
        if not (is_bluesky or viewer.server or self.plan.server):
            with closing(Client(server, self.patience)) as anonymous:
                server = mastodon.home_server(anonymous, viewer.login)
        client = Client(server, self.patience, self._shared[server] if is_bluesky else None)
        self.callback(client.close)
        account = bluesky.Bluesky(client) if is_bluesky else mastodon.Mastodon(client)
        try:
            account.log_in(viewer.login, secret)
        except Refused as refusal:
            renew = "; renew the password or token" if refusal.status in (400, 401, 403) else ""
            raise Refused(f"the login failed: {str(refusal).replace(secret, '…')}{renew}") from None
        return account

    def scroll(self, viewer: Viewer, pseudonym: str, feed: str) -> Generator[Page, None, None]:
        plan, server = self.plan, self.servers[viewer.name]
        profile = profile_path(pseudonym)
        return browser.browser_pages(
            plan.platform, server, feed, profile, self.patience, headless=plan.headless
        )

    def _feeds(self) -> dict[str, str]:
        """The address of each feed, by the name that it has in the study."""
        platform = self.plan.platform
        name_of = {"bluesky": bluesky.feed_name, "mastodon": mastodon.feed_name}.get(
            platform, partial(browser.feed_name, platform)
        )
        default = {"bluesky": "following", "mastodon": "home"}.get(platform) or next(
            iter(browser.SITES[platform].feeds)
        )
        feeds: dict[str, str] = {}
        for entry in self.plan.feeds or [default]:
            own, named, address = entry.partition("=")
            if not named or ":" in own:
                own, address = "", entry
            address = address.strip() if ":" in address else address.strip().lower()
            name = name_of(address)
            if feeds.setdefault(own.strip() or name, address) != address:
                raise InputError(f'Two feeds are called "{name}". Name one yourself: "other={address}".')
        return feeds

    def _server(self, viewer: Viewer) -> str:
        platform = self.plan.platform
        if self.has_api and viewer.login.startswith(("http://", "https://")):
            form = "name.bsky.social" if platform == "bluesky" else "name@server"
            raise InputError(f'The account of viewer "{viewer.name}" is a link. Write it as {form}.')
        usual = {"bluesky": bluesky.SERVER, "mastodon": viewer.login.partition("@")[2]}
        server = (
            viewer.server
            or self.plan.server
            or (usual[platform] if self.has_api else browser.home_server(platform))
        )
        if not server:
            raise InputError(f'Viewer "{viewer.name}" has no server. Write its account as name@server.')
        return server_address(server)

    def _check(self) -> None:
        plan = self.plan
        for source in plan.sources:
            if source.rss:
                rss.check_address(source.rss)
        if self.has_api and len({secret_variable(viewer.login) for viewer in plan.viewers}) < len(
            plan.viewers
        ):
            raise InputError(
                "Two accounts differ only in punctuation, so one variable would hold both secrets."
            )
        if plan.platform == "bluesky" and len(plan.schedule.clock_times()) > LOGINS_A_DAY:
            raise InputError(f'Bluesky allows {LOGINS_A_DAY} logins a day. Set `every` to "5m" or more.')
        if plan.viewers and not self.has_api:
            import_extra("playwright", extra="browser")
