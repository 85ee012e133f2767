"""The time now, and times as a study keeps them: microseconds since 1970."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def to_stored(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def from_stored(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)
