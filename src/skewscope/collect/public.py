"""One snapshot of a public feed, with no account and no study."""

from contextlib import closing

import polars as pl

from skewscope.collect import bluesky, mastodon
from skewscope.collect.client import Client, server_address
from skewscope.collect.limits import Patience
from skewscope.collect.recording import impression_frame
from skewscope.collect.snapshots import api_pages, take_snapshot
from skewscope.errors import InputError
from skewscope.feed_data.schema import IMPRESSIONS, conform
from skewscope.study.plan import MAX_DEPTH
from skewscope.study.slots import slot_name

PATIENCE_SECONDS = 20


def sample_public(
    feed: str = "discover", *, depth: int = 100, server: str | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """Tidy impressions of a Bluesky feed or of Mastodon's `trends`, and warnings about them."""
    feed = feed.strip() if ":" in feed else feed.strip().lower()
    if not 1 <= depth <= MAX_DEPTH:
        raise InputError(f"--depth is {depth}. Give a number from 1 to {MAX_DEPTH}.")
    if feed in ("following", "home") or feed.startswith("list:"):
        raise InputError(f'"{feed}" belongs to an account. To collect it, start with `skewscope study init`.')
    trends = feed == "trends"
    name = feed if trends else bluesky.feed_name(feed)
    address = server_address(server or (mastodon.PUBLIC_SERVER if trends else bluesky.PUBLIC_SERVER))
    with closing(Client(address, Patience(PATIENCE_SECONDS))) as client:
        account = mastodon.Mastodon(client) if trends else bluesky.Bluesky(client)
        snapshot = take_snapshot(api_pages(account, feed, depth), depth)
    if not snapshot.posts:
        raise InputError(
            f"{address} gave no posts for {name}: {snapshot.cause}. Check the connection and the feed's "
            "address. Some feeds and servers answer only to accounts."
        )
    rows = impression_frame({0: snapshot}).with_columns(
        viewer=pl.lit("public"), feed=pl.lit(name), snapshot=pl.lit(slot_name(snapshot.seen_at))
    )
    short = f"Only {rows.height} of {depth} posts were read: {snapshot.cause}."
    return conform(rows, IMPRESSIONS), [short] if snapshot.cause else []
