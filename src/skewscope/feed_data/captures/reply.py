"""One reply of a platform, saved as it came."""

from codecs import BOM_UTF8
from pathlib import Path

import polars as pl

from skewscope.feed_data.captures.capture import (
    Capture,
    Keep,
    finish,
    slot_frame,
    unread_in,
    with_positions,
)
from skewscope.platforms import SITES
from skewscope.tables.files import MB, read_bytes, stem_of
from skewscope.tables.times import TIME

KIND = "impressions"
LARGEST = 64 * MB  # a real reply is under 5 MB
ALONE = "a saved reply does not say where in the feed it stood. Save the whole visit as a HAR file"


def recognises(head: str, path: Path) -> bool:
    markers = (marker for platform in SITES.values() for marker in platform.markers)
    return head.startswith(("{", "for (;;);")) and any(marker in head for marker in markers)


def read(path: Path, keep: Keep) -> Capture:
    body = read_bytes(path, LARGEST).removeprefix(BOM_UTF8)
    replies = (
        (platform, platform.reply(body))
        for platform in SITES.values()
        if any(marker.encode() in body for marker in platform.markers)
    )
    platform, batch = max(replies, key=lambda reply: len(reply[1].slots))
    rows = slot_frame(batch.slots, keep).with_columns(
        feed=pl.lit(f"{platform.name}: other"),  # only the request says which feed it was
        snapshot=pl.lit(
            stem_of(path) + (f" {batch.served_at:%Y-%m-%dT%H:%M:%SZ}" if batch.served_at else "")
        ),
        gap=pl.lit(ALONE),
        seen_at=pl.lit(batch.served_at, TIME),
    )
    notes: list[str] = []
    rows = with_positions(rows, notes)
    return finish(
        Capture(f"a reply of {platform.name}", "impressions", rows, unread_in(batch, path), notes), path
    )
