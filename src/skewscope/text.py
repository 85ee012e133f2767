"""Numbers and lists as they are written in a sentence or a table cell."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, SupportsFloat


def percent(share: float, digits: int = 0) -> str:
    """`31%`, with a decimal where rounding would hide a small share or overstate a large one."""
    if digits:
        return f"{share:.{digits}%}"
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < abs(share) < 0.0995 or 0.995 <= share < 1 else f"{share:.0%}"


def points(difference: float, digits: int = 0) -> str:
    """A difference of two shares in percentage points, with its sign: `+22`, `−0.4`."""
    size = abs(difference) * 100
    digits = max(digits, 0 if size >= 9.95 or size == 0 else 1 if size >= 0.05 else 2)
    return f"{'−' if difference < 0 else '+' if difference > 0 else ''}{size:.{digits}f}"


def gap_digits(share: float, other: float) -> int:
    """The decimals with which two shares, as they are written, give the gap between them."""
    gap = (share - other) * 100
    return int(abs(gap) < 9.95 or round(share * 100) - round(other * 100) != round(gap))


def bounds(low: float, high: float, show: Callable[[float, int], str], digits: int = 0) -> str:
    """`95% interval +14.8 to +15.3`: with at least `digits` decimals, and as many as tell the two apart."""
    digits = next((more for more in range(digits, 7) if show(low, more) != show(high, more)), digits)
    return interval(show(low, digits), show(high, digits))


def interval(low: str, high: str) -> str:
    """`95% interval 1.7 to 3.1`, from bounds that are already written out."""
    return f"95% interval {low} to {high}"


def where(k: int) -> str:
    """`the top 10`, for a depth."""
    return "the top position" if k == 1 else f"the top {k}"


def period(first: datetime, last: datetime) -> str:
    """`from 2 March to 9 March 2026`, `on 2 March 2026`."""
    start, end = (f"{day.day} {day:%B %Y}" for day in (first, last))
    return f"on {end}" if start == end else f"from {start.removesuffix(f' {last.year}')} to {end}"


def count(number: SupportsFloat, noun: str, plural: str | None = None) -> str:
    """`1 viewer`, `1,200 viewers`."""
    return f"{float(number):,.0f} {noun if number == 1 else plural or noun + 's'}"


def listing(names: Iterable[object], limit: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more` past `limit`."""
    words = [str(name) for name in names]
    if len(words) > limit + 1:
        words[limit:] = [f"{len(words) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def cell(value: Any) -> str:
    """A table cell for people. JSON and xlsx keep every digit."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}" if abs(value) >= 10_000 else str(value)
        case float() if math.isinf(value):
            return "∞" if value > 0 else "−∞"
        case float() if abs(value) >= 1000:
            return f"{value:,.0f}"
        case float():
            return f"{value:.1e}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"
        case datetime():
            return value.strftime("%Y-%m-%d %H:%M %Z").strip()
        case _ if isinstance(value, list) or hasattr(value, "to_list"):
            return ", ".join(map(cell, value))
    return str(value)


def flatten(record: Mapping[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    """Nested provenance as (key, value) lines, without what was left unset."""
    lines = []
    for key, value in record.items():
        if isinstance(value, Mapping):
            lines += flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(isinstance(item, Mapping) for item in value):
            lines += [(prefix + key, ", ".join(f"{k} {v}" for k, v in item.items())) for item in value]
        elif isinstance(value, list):
            lines += [(prefix + key, ", ".join(map(str, value)))] if value else []
        elif value is not None:
            lines.append((prefix + key, str(value)))
    return lines
