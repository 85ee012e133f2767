"""A HAR file, saved from a browser's network panel. Its headers and cookies are never decoded."""

import base64
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec
import polars as pl

from skewscope.documents import UNDECODABLE, decode, why_undecodable
from skewscope.errors import InputError
from skewscope.feed_data.captures.capture import (
    DELIVERED,
    Capture,
    Keep,
    finish,
    slot_frame,
    unread_in,
    with_positions,
)
from skewscope.platforms import Batch, FeedRequest, Post, Site, Slot, site_at
from skewscope.platforms.post import as_time
from skewscope.tables.files import MB, Problem, read_bytes, suffix_of
from skewscope.tables.times import TIME

KIND = "impressions"
LARGEST = 2048 * MB  # an hour of scrolling, with its videos, takes a few hundred
BELOW_TOP = "the recording may have begun below the top. Reload the page with the network panel open"
LOST = "a reply above them is missing"
ADVICE = (
    "Open the network panel first, then load and scroll a feed of X, TikTok, Instagram or Facebook, "
    "and save the HAR with the content of its replies."
)


class Content(msgspec.Struct, rename="camel"):
    mime_type: str | None = None
    text: msgspec.Raw = msgspec.Raw(b"null")  # decoded only if it may hold a feed
    encoding: str | None = None


class Response(msgspec.Struct):
    status: int = 200
    content: Content = msgspec.field(default_factory=Content)


class PostData(msgspec.Struct):
    text: str | None = None


class Request(msgspec.Struct, rename="camel"):
    url: str
    method: str = "GET"
    post_data: PostData | None = None


class Entry(msgspec.Struct, rename="camel"):
    started_date_time: str
    request: Request
    response: Response
    pageref: str | None = None


class Log(msgspec.Struct):
    entries: list[msgspec.Raw]


class Archive(msgspec.Struct):
    log: Log


@dataclass(frozen=True, slots=True)
class _Delivery:
    """A page or a reply with a stretch of a feed."""

    place: str
    at: datetime
    platform: Site
    page: str | None
    request: FeedRequest
    batch: Batch
    failed: bool = False


@dataclass(slots=True)
class _Snapshot:
    name: str
    feed: str
    gap: str | None  # why posts may be missing after those so far
    refresh_cursors: set[str] = field(default_factory=set)
    onward_cursors: set[str] = field(default_factory=set)
    delivered: set[tuple[str | None, ...]] = field(default_factory=set)
    unanswered: set[str | None] = field(default_factory=set)  # the cursors of requests that failed


def recognises(head: str, path: Path) -> bool:
    return suffix_of(path) == ".har" or bool(re.match(r'\{\s*"log"\s*:\s*\{', head))


def read(path: Path, keep: Keep) -> Capture:
    problems: list[Problem] = []
    deliveries = sorted(_deliveries(path, problems), key=lambda delivery: delivery.at)
    slots: list[Slot] = []
    places = []
    for snapshot, delivery in _in_snapshots(deliveries):
        problems += unread_in(delivery.batch, delivery.place)
        slots += delivery.batch.slots
        gap = snapshot.gap or (LOST if snapshot.unanswered else None)
        places += [(snapshot.feed, snapshot.name, delivery.at, gap)] * len(delivery.batch.slots)
    schema = {"feed": pl.String(), "snapshot": pl.String(), "seen_at": TIME, "gap": pl.String()}
    notes = [DELIVERED]
    rows = with_positions(pl.DataFrame(places, schema, orient="row").hstack(slot_frame(slots, keep)), notes)
    names = sorted({delivery.platform.name for delivery in deliveries if delivery.batch.slots})
    return finish(
        Capture(", ".join(["HAR", *names]), "impressions", rows, problems, notes), path, advice=ADVICE
    )


def _in_snapshots(deliveries: list[_Delivery]) -> Iterator[tuple[_Snapshot, _Delivery]]:
    """A snapshot is one feed in one page load, until its top is asked for again."""
    current: dict[tuple[str | None, str], _Snapshot] = {}
    started = 0
    for delivery in deliveries:
        request, batch = delivery.request, delivery.batch
        feed = f"{delivery.platform.name}: {request.feed or delivery.platform.home_feed}"
        snapshot = current.get((delivery.page, feed))
        if snapshot is None or request.top or request.cursor in snapshot.refresh_cursors:
            started += 1
            gap = BELOW_TOP if snapshot is None and not request.top else None
            snapshot = _Snapshot(f"{delivery.at:%Y-%m-%dT%H:%M:%SZ} #{started}", feed, gap)
            current[delivery.page, feed] = snapshot
        if delivery.failed:
            snapshot.unanswered.add(request.cursor)
            continue
        snapshot.unanswered -= {request.cursor} - {None}
        if request.cursor and snapshot.onward_cursors and request.cursor not in snapshot.onward_cursors:
            snapshot.gap = snapshot.gap or LOST
        snapshot.refresh_cursors.update(filter(None, [batch.refresh]))
        snapshot.onward_cursors.update(filter(None, [batch.onward]))
        content = (request.cursor, *(slot.post for slot in batch.slots if isinstance(slot, Post)))
        if request.cursor is None or content not in snapshot.delivered:  # else the browser asked twice
            snapshot.delivered.add(content)
            yield snapshot, delivery
        if batch.damage:
            snapshot.gap = snapshot.gap or f"above them is {batch.damage}"


def _deliveries(path: Path, problems: list[Problem]) -> Iterator[_Delivery]:
    try:
        archive = decode(read_bytes(path, LARGEST).removeprefix(BOM_UTF8), _archive)
    except UNDECODABLE as error:
        cause = (
            "it has no log of entries" if type(error) is msgspec.ValidationError else why_undecodable(error)
        )
        raise InputError(f"{path} cannot be read as a HAR file: {cause}. Save it again.") from None
    at = None
    for number, raw in enumerate(archive.log.entries, start=1):
        place = f"{path}, entry {number}"
        try:
            entry = _entry(raw)
            at = (began := as_time(entry.started_date_time)) or at
            if (platform := site_at(entry.request.url)) and (found := _stretch(entry, platform)):
                failed = (status := entry.response.status) != 200
                if failed or not began:
                    cause = f"a request for the feed failed with status {status}"
                    problems.append(Problem(place, cause if failed else "an entry without a readable time"))
                if at:
                    yield _Delivery(place, at, platform, entry.pageref, *found, failed or not began)
        except (*UNDECODABLE, ValueError):
            problems.append(Problem(place, "an entry that does not follow the HAR format"))


def _stretch(entry: Entry, platform: Site) -> tuple[FeedRequest, Batch] | None:
    asked, content, status = entry.request, entry.response.content, entry.response.status
    request = platform.request(asked.url, asked.post_data.text if asked.post_data else None)
    if request is None:
        is_page = status == 200 and asked.method == "GET" and "html" in (content.mime_type or "")
        if not is_page:
            return None
        feed = platform.feed_of_page(asked.url)
        embedded = (
            platform.page(_body(content).decode(errors="replace")) if feed == platform.home_feed else Batch()
        )
        return FeedRequest(feed, top=True), embedded
    if asked.method == "OPTIONS" or (status != 200 and request.feed is None):
        return None
    if status != 200:
        return request, Batch()
    body = _body(content)
    if request.feed is None and not any(marker.encode() in body for marker in platform.markers):
        return None
    return request, platform.reply(body) if body else Batch(
        damage="a reply that was saved without its content"
    )


def _body(content: Content) -> bytes:
    text = decode(bytes(content.text), _text) or ""
    return base64.b64decode(text) if content.encoding == "base64" else text.encode()


_archive = msgspec.json.Decoder(Archive).decode
_entry = msgspec.json.Decoder(Entry).decode
_text = msgspec.json.Decoder(str | None).decode
