"""A small made-up study."""

from datetime import UTC, datetime, timedelta

import polars as pl

START = datetime(2026, 1, 5, 9, tzinfo=UTC)


def impressions(viewers=("anna", "bruno"), days=3, depth=4):
    return pl.DataFrame(
        {
            "viewer": viewer,
            "snapshot": f"{viewer}-{day}",
            "seen_at": START + timedelta(days=day),
            "position": position,
            "post": f"p{day}-{position}",
            "source": ["The Post", "=1+1", "<script>"][position % 3],
            "published_at": START + timedelta(days=day, minutes=-position),
        }
        for viewer in viewers
        for day in range(days)
        for position in range(1, depth + 1)
    )
