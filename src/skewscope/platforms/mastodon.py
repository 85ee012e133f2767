"""Mastodon, and other servers that speak its API."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import msgspec

from skewscope.clock import EPOCH
from skewscope.documents import dig, listed
from skewscope.errors import InputError
from skewscope.http import Refused, Reply, server_address
from skewscope.platforms import Post, Slot
from skewscope.platforms.account import (
    Account,
    Cursor,
    Item,
    Kind,
    Page,
    People,
    Profile,
)
from skewscope.platforms.post import (
    FOLLOWERS_ONLY,
    NO_AUTHOR,
    NO_ID,
    as_count,
    as_id,
    as_text,
    as_time,
    plain_text,
)
from skewscope.platforms.site import Template

PAGE = 40
BOOST_FALLOFF, BEFORE_4_7 = 80, 40  # REBLOG_FALLOFF in Mastodon's FeedManager
UNKNOWN_PARENT = "unknown"

_FEEDS = {"home": "timelines/home", "trends": "trends/statuses"}
_MEDIA_TYPES = {"image": "photo", "video": "video", "gifv": "video", "audio": "audio"}


class Mastodon(Account):
    home_feed = "home"
    secret_kind = "Access token"
    public_server = "https://mastodon.social"
    template = Template(
        "anna@social.example",
        "news@social.example",
        "# Each viewer's server is the one in its account, unless you name another:\n"
        '# server = "https://social.example"\n\n'
        '# "home", "trends", or "list:" and the title of a list.\n'
        'feeds = ["home"]',
    )

    _falloff: int | None = None

    @staticmethod
    def feed_name(feed: str) -> str:
        if feed not in _FEEDS and not re.fullmatch(r"list:.*\S", feed):
            raise InputError(
                f'"{feed}" is no Mastodon feed. Give "home", "trends", or "list:" and a list\'s title.'
            )
        return feed

    @staticmethod
    def is_public(feed: str) -> bool:
        return feed == "trends"

    @staticmethod
    def usual_server(login: str) -> str:
        return login.partition("@")[2]

    @staticmethod
    def parse(reply: Reply) -> Page:
        if not isinstance(statuses := reply.json(), list):
            return Page(reply, [], damage="a reply in an unknown layout: it is not a list of posts")
        if any(dig(status, "visibility") == "direct" for status in statuses):
            statuses = [
                _sealed(status) if dig(status, "visibility") == "direct" else status for status in statuses
            ]
            reply = replace(reply, body=msgspec.json.encode(statuses))
        return Page(reply, [_item(status, reply) for status in statuses], reply.next_query)

    def timeline_memory(self) -> int:
        if self._falloff is None:
            version = ""
            with suppress(Refused):
                version = str(dig(self._get("instance").json(), "version"))
            self._falloff = (
                BOOST_FALLOFF if [*map(int, re.findall(r"\d{1,4}", version)[:2])] >= [4, 7] else BEFORE_4_7
            )
        return self._falloff

    def in_timeline(self, posts: Iterable[Post], followed: Collection[str]) -> Iterator[Post]:
        """A home timeline leaves out replies to strangers, and boosts of a post among its latest."""
        recent: deque[str] = deque(maxlen=self.timeline_memory())
        for post in posts:
            replied_to = post.replied_to if isinstance(post, Item) else None
            to_stranger = replied_to is not None and replied_to not in followed
            if not (post.post in recent if post.shared_by else to_stranger):
                recent.append(post.post)
                yield post

    def find_server(self, login: str) -> str:
        """Where an account lives, by WebFinger, so that its token goes to no mail provider or plain website."""
        query = {"resource": f"acct:{login}"}
        try:
            links = listed(
                dig(self.client.get("/.well-known/webfinger", query, redirects=True).json(), "links")
            )
        except Refused as refusal:
            links, cause = [], str(refusal)
        else:
            cause = "its reply named no account"
        for link in links:
            if dig(link, "rel") == "self" and (actor := as_text(dig(link, "href"))):
                return server_address(urljoin(actor, "/"))
        raise Refused(
            f"{self.client.server} did not confirm the account {login}, so no token was sent: {cause}. "
            "Write the account as name@server, not as an e-mail address, or give its `server`"
        )

    def log_in(self, login: str, secret: str, session: Path | None = None) -> None:
        self.client.token = secret
        self.me = self._one_profile(self._get("accounts/verify_credentials").json())
        if self.me.handle.partition("@")[0] != login.partition("@")[0].lower():
            raise Refused(f"the token belongs to another account than {login}")

    def feed(self, feed: str, limit: int) -> Callable[[Cursor], Page]:
        path = (
            _FEEDS.get(feed) or f"timelines/list/{quote(self._list_id(feed.removeprefix('list:').strip()))}"
        )

        def fetch(cursor: Cursor) -> Page:
            reply = self._get(path, cursor, limit=min(limit, PAGE))
            if reply.status == 206:
                raise Refused(
                    "the server is still rebuilding this timeline, as it does after days without a login"
                )
            page = self.parse(reply)
            # Some servers send no Link with a list's timeline, although a full page has more behind it.
            if not page.cursor and feed != "trends" and len(page.slots) == min(limit, PAGE):
                return replace(page, cursor={"max_id": dig(reply.json(), -1, "id")})
            return page

        return fetch

    def profile(self, name: str, aliases: Sequence[str] = ()) -> Profile:
        link = re.fullmatch(r"https?://([^/]+)/@([^/@]+)/?", name)
        acct = (f"{link[2]}@{link[1]}" if link else name.removeprefix("@")).lower()
        try:
            return self._one_profile(self._get("accounts/lookup", acct=acct).json())
        except Refused as refusal:
            if refusal.status != 404:
                raise
        # The server has not met this account yet. A search makes it ask the account's own server.
        found = self.client.get("/api/v2/search", {"q": acct, "type": "accounts", "resolve": "true"}).json()
        for profile in (_profile(account, self._host) for account in listed(dig(found, "accounts"))):
            # An account whose address is at another domain than its server is known by its link.
            if profile and (
                profile.handle == acct
                or profile.id.lower() == "https://{2}/@{0}".format(*acct.partition("@"))
            ):
                return profile
        raise Refused("there is no such account")

    def posts(self, profile: Profile, cursor: Cursor) -> Page:
        path = f"accounts/{quote(profile.ref)}/statuses"
        page = self.parse(reply := self._get(path, cursor, limit=PAGE))
        # A reply whose parent the server lacks looks like any post, but no timeline takes it in.
        mentioning = {
            dig(one, "uri")
            for one in listed(reply.json())
            if dig(one, "mentions") and not dig(one, "in_reply_to_id")
        }
        if mentioning and profile.remote:
            others = listed(self._get(path, cursor, limit=PAGE, exclude_replies="true").json())
            # If a post came between the two requests, the second page ends one higher up.
            last = as_count(dig(others, -1, "id")) if len(others) == PAGE else 0
            orphans = mentioning - {dig(one, "uri") for one in others}
            for slot in page.slots:
                if (
                    isinstance(slot, Item)
                    and slot.post in orphans
                    and (as_count(slot.ref) or 0) >= (last or 0)
                ):
                    slot.replied_to = UNKNOWN_PARENT
        return replace(page, slots=[slot for slot in page.slots if getattr(slot, "type", "") != "direct"])

    def following(self, cursor: Cursor) -> People:
        return self._people(self._get(f"accounts/{quote(self.me.ref)}/following", cursor, limit=2 * PAGE))

    def reactions(self, item: Item, kind: Kind, cursor: Cursor) -> People:
        status = f"statuses/{quote(item.ref)}"
        if kind != "comment":
            who = "favourited_by" if kind == "like" else "reblogged_by"
            return self._people(self._get(f"{status}/{who}", cursor, limit=2 * PAGE))
        return People(
            [
                (author, as_time(dig(reply, "created_at")))
                for reply in listed(dig(self._get(f"{status}/context").json(), "descendants"))
                if dig(reply, "in_reply_to_id") == item.ref and dig(reply, "visibility") != "direct"
                if (author := _profile(dig(reply, "account"), self._host))
            ]
        )

    def follow(self, profile: Profile) -> None:
        self.client.post(f"/api/v1/accounts/{quote(profile.ref)}/follow", {}, repeatable=True)

    def like(self, item: Item) -> None:
        self.client.post(f"/api/v1/statuses/{quote(item.ref)}/favourite", {}, repeatable=True)

    @property
    def _host(self) -> str:
        return urlsplit(self.client.server).netloc

    def _get(self, path: str, cursor: Cursor = None, **query: Any) -> Reply:
        return self.client.get(f"/api/v1/{path}", {**(cursor or {}), **query})

    def _list_id(self, title: str) -> str:
        """Lists go by title, because each viewer's has another id."""
        for found in listed(self._get("lists").json()):
            if str(dig(found, "title")).lower() == title.lower():
                return str(dig(found, "id"))
        raise Refused(f'the account has no list called "{title}"')

    def _one_profile(self, account: Any) -> Profile:
        if not (profile := _profile(account, self._host)):
            raise Refused("the server's reply held no account")
        return profile

    def _people(self, reply: Reply) -> People:
        profiles = (_profile(account, self._host) for account in listed(reply.json()))
        return People([(profile, None) for profile in profiles if profile], reply.next_query)


def _sealed(status: dict[str, Any]) -> dict[str, Any]:
    """A private message takes up a position. Neither its words nor its sender are kept."""
    kept = {name: status.get(name) for name in ("id", "visibility", "created_at")}
    return kept | {"uri": f"direct:{status.get('id')}", "account": {"id": "0", "acct": "private@message"}}


def _item(status: Any, reply: Reply) -> Slot:
    host = urlsplit(reply.url).netloc
    boosted = dig(status, "reblog")
    post = boosted or status
    if not (uri := as_text(dig(post, "uri"))):
        return NO_ID
    if not (author := _profile(dig(post, "account"), host)):
        return NO_AUTHOR
    sharer = _profile(dig(status, "account"), host) if boosted else None
    media = dig(post, "media_attachments", 0)
    link = as_text(dig(post, "card", "url"))
    private = {"direct": "direct", "private": FOLLOWERS_ONLY}.get(str(dig(post, "visibility")))
    return Item(
        post=uri,
        source=author.handle,
        source_id=author.id,
        published_at=_arrival(post, reply.received_at),
        shared_by=sharer.handle if sharer else None,
        shared_at=_arrival(status, reply.received_at) if sharer else None,
        sponsored=False,
        type=private
        or _MEDIA_TYPES.get(str(dig(media, "type")), "other" if media else "link" if link else "message"),
        text=plain_text(as_text(dig(post, "content")) or ""),
        url=as_text(dig(post, "url")),
        link=link,
        picture=as_text(dig(media, "preview_url") or dig(post, "card", "image")),
        likes=as_count(dig(post, "favourites_count")),
        comments=as_count(dig(post, "replies_count")),
        shares=as_count(dig(post, "reblogs_count")),
        ref=as_id(dig(post, "id")) or "",
        liked=dig(post, "favourited") is True,
        reposted=dig(post, "reblogged") is True,
        replied_to=as_id(dig(post, "in_reply_to_account_id")),
    )


def _arrival(status: Any, received_at: datetime) -> datetime | None:
    """When a post reached the server. Timelines sort by its id, which holds that time in milliseconds."""
    created = as_time(dig(status, "created_at"))
    if created and (number := as_count(dig(status, "id"))):
        arrived = EPOCH + timedelta(milliseconds=number >> 16)
        # Other servers' ids are no times.
        if (arrived - created).total_seconds() >= -60 and arrived <= received_at + timedelta(days=1):
            return arrived
    return created


def _profile(account: Any, host: str) -> Profile | None:
    acct, ref = as_text(dig(account, "acct")), as_id(dig(account, "id"))
    if not (acct and ref):
        return None
    handle = (acct if "@" in acct else f"{acct}@{host}").lower()
    # An account has another number on each server, but one address.
    return Profile(
        handle,
        as_text(dig(account, "url")) or handle,
        ref,
        as_count(dig(account, "statuses_count")),
        remote="@" in acct,
    )


PLATFORM = Mastodon
