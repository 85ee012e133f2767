"""One snapshot of a public feed, with no account and no study."""

from contextlib import closing

import polars as pl

from skewscope.collect.snapshots import api_pages, impression_frame, take_snapshot
from skewscope.errors import InputError
from skewscope.feed_data.schema import IMPRESSIONS, conform
from skewscope.http import Client, Patience, server_address
from skewscope.platforms import APIS, Site, platform_named
from skewscope.study.schedule import slot_name
from skewscope.study.settings import MAX_DEPTH

PATIENCE_SECONDS = 20


def sample_public(
    feed: str = "discover", *, depth: int = 100, server: str | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """Tidy impressions of a feed that some platform shows to anyone, and warnings about them."""
    feed = feed.strip() if ":" in feed else feed.strip().lower()
    if not 1 <= depth <= MAX_DEPTH:
        raise InputError(f"--depth is {depth}. Give a number from 1 to {MAX_DEPTH}.")
    apis = [api for api in map(platform_named, APIS) if not isinstance(api, Site)]
    if not (platform := next((api for api in apis if api.is_public(feed)), None)):
        raise InputError(
            f'"{feed}" is no public feed. Give "discover", "trends" or the link of a custom feed. '
            "To collect a feed that belongs to an account, start with `skewscope study init`."
        )
    name, address = platform.feed_name(feed), server_address(server or platform.public_server)
    with closing(Client(address, Patience(PATIENCE_SECONDS))) as client:
        snapshot = take_snapshot(api_pages(platform(client), feed, depth), depth)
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
