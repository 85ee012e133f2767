"""One reply of a platform, saved as it came."""

from pathlib import Path

import polars as pl

from skewscope.formats.captures.capture import DELIVERED, Capture, Keep, finish, slot_frame, with_positions
from skewscope.formats.files import MB, Problem, read_bytes, stem_of
from skewscope.formats.platforms import PLATFORMS, Unreadable
from skewscope.formats.schema import TIME

LARGEST = 64 * MB  # a real reply is under 5 MB
NOTES = [
    DELIVERED,
    "A saved reply counts as one snapshot, from its first post, wherever it stood in the feed.",
]


def recognises(head: str, path: Path) -> bool:
    markers = (marker for platform in PLATFORMS.values() for marker in platform.markers)
    return head.startswith(("{", "for (;;);")) and any(marker in head for marker in markers)


def read(path: Path, keep: Keep) -> Capture:
    body = read_bytes(path, LARGEST).removeprefix(b"\xef\xbb\xbf")
    replies = (
        (platform, platform.reply(body))
        for platform in PLATFORMS.values()
        if any(marker.encode() in body for marker in platform.markers)
    )
    platform, batch = max(replies, key=lambda reply: len(reply[1].slots))
    problems = [
        Problem(f"{path}, post {number}", slot.cause)
        for number, slot in enumerate(batch.slots, start=1)
        if isinstance(slot, Unreadable)
    ]
    if batch.damage:
        problems.append(Problem(f"{path}, after post {len(batch.slots)}", batch.damage))
    rows = slot_frame(batch.slots, keep).with_columns(
        snapshot=pl.lit(
            stem_of(path) + (f" {batch.served_at:%Y-%m-%dT%H:%M:%SZ}" if batch.served_at else "")
        ),
        seen_at=pl.lit(batch.served_at, TIME),
    )
    return finish(
        Capture(f"a reply of {platform.name}", "impressions", with_positions(rows), problems, NOTES), path
    )
