"""The parts of a drawing: SVG elements, text that fits, and scales with round ticks."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from html import escape
from typing import Any

from skewscope.report.charts import INK, Domain
from skewscope.report.parts import printable

FONT, LINE = 12, 14  # pixels; legible on a phone, where a panel is shown at its own size
_FONTS = "Helvetica, Arial, Liberation Sans, sans-serif"  # all of the same widths
DAY = 86_400
_TICKS = 4  # about so many steps fit an axis on a phone


@dataclass(slots=True)
class Canvas:
    """An SVG that grows downwards: `bottom` is where the next part goes."""

    width: float
    bottom: float = 0
    parts: list[str] = field(default_factory=list)

    def add(self, tag: str, content: str = "", **attributes: float | str) -> None:
        pairs = "".join(
            f' {name.replace("_", "-")}="{value if isinstance(value, str) else format(round(value, 2), "g")}"'
            for name, value in attributes.items()
        )
        self.parts.append(f"<{tag}{pairs}>{content}</{tag}>" if content else f"<{tag}{pairs}/>")

    def line(self, x1: float, y1: float, x2: float, y2: float, colour: str, **style: Any) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **style)

    def shape(self, tag: str, points: Iterable[tuple[float, float]], **style: Any) -> None:
        self.add(tag, points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points), **style)

    def text(self, x: float, y: float, text: str, anchor: str = "start", **style: Any) -> None:
        """`y` is the middle of the line."""
        self.add("text", escape(printable(text)), x=x, y=y + FONT / 3, text_anchor=anchor, **style)

    def paragraph(self, text: str, size: int = FONT, lines: int = 12, **style: Any) -> None:
        # Bold letters are about a tenth wider.
        for line in wrap(text, self.width * FONT / size / (1.1 if "font_weight" in style else 1), lines):
            self.text(0, self.bottom + size * 0.65, line, font_size=size, **style)
            self.bottom += size * 1.3

    def svg(self, description: str, padding: float = 0) -> str:
        width, height = math.ceil(self.width + 2 * padding), math.ceil(self.bottom + 2 * padding) + 2
        box = f'x="{-padding:g}" y="{-padding:g}" width="{width}" height="{height}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="{-padding:g} {-padding:g} {width} {height}" role="img" '
            f'aria-label="{escape(printable(description))}" font-family="{_FONTS}" font-size="{FONT}" '
            f'fill="{INK}"><rect {box} fill="#fff"/>{"".join(self.parts)}</svg>'
        )


def text_width(text: str) -> float:
    """About the width in Helvetica, and rather more than less."""

    def ems(letter: str) -> float:
        if letter in "fijlrtI .,:;!'|()/-":
            return 0.31
        if letter in "mwMW%@…—←→" or (letter > "\u10ff" and unicodedata.east_asian_width(letter) in "WF"):
            return 1.0
        return 0.72 if letter.isupper() else 0.56

    return FONT * sum(map(ems, text))


def wrap(text: str, width: float, most: int) -> list[str]:
    """At most `most` lines. What does not fit goes from the middle, as long names tend to differ at the end."""
    lines = [""]
    # A line may also end inside `child_day_care` or `example.com`.
    for word in re.findall(r"(?:(?:[^\s_./]|\.(?=\d))+[_./]*|[_./]+) ?", " ".join(text.split())):
        for piece in [word] if text_width(word.rstrip()) <= width else word:
            if lines[-1] and text_width(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    if len(lines) > most:
        end = "".join(lines[most - 1 :])[-int(width) :]
        while text_width(f"…{end}") > width:
            end = end[1:]
        lines[most - 1 :] = [f"…{end}"]
    return [line.strip() for line in lines if line]


def wrap_apart(names: Sequence[str], width: float, most: int) -> list[list[str]]:
    """Each name wrapped. Those that shortening would make alike are given in full."""
    short = [wrap(name, width, most) for name in names]
    return [
        wrap(name, width, len(name) + 1) if short.count(lines) > 1 else lines
        for name, lines in zip(names, short, strict=True)
    ]


@dataclass(frozen=True, slots=True)
class Scale:
    """Values from `low` to `high`, with labelled ticks."""

    low: float
    high: float
    ticks: dict[float, str]
    log: bool = False

    def fraction(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 1."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def linear_scale(
    values: Iterable[float | None], form: str | None, domain: Domain | None = None, *, whole: bool = False
) -> Scale:
    """From round number to round number, or over `domain` if that is finite."""
    given = len(_finite(domain or ())) == 2
    numbers = _finite((domain or ()) if given else values) or [0]
    low, high = min(numbers), max(numbers)
    if high - low <= 1e-12 * abs(high):
        high = low + (abs(low) or 1)
    power = 10.0 ** math.floor(math.log10((high - low) / _TICKS))
    step = next(size * power for size in (1, 2, 5, 10) if size * power * (_TICKS + 1) >= high - low)
    step = max(step, 1) if whole else step
    if not given:
        low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    ticks = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return Scale(low, high, {at * step: tick_label(at * step, form) for at in ticks})


def log_scale(values: Iterable[float | None], domain: Domain | None) -> Scale:
    """For ratios: ticks stand at 1, and at round ratios and their reciprocals."""
    numbers = [number for number in _finite(domain or values) if number > 0] or [1]
    room = 1 if domain and min(numbers) < max(numbers) else 1.1
    low, high = min(numbers) / room, max(numbers) * room
    # Each ladder serves the spans, high over low, up to its key.
    ladders = {1.8: (1.1, 1.25, 1.5), 3.5: (1.25, 1.5, 2, 3), 30: (2, 5, 10, 20), 1000: (3, 10, 30, 100)}
    tens = tuple(10.0**power for power in range(1, 13))
    ladder = next((steps for span, steps in ladders.items() if high / low <= span), tens)
    ticks = sorted(tick for tick in (1, *ladder, *(1 / step for step in ladder)) if low <= tick <= high)
    return Scale(low, high, {tick: f"{tick:.2g}" if tick < 1 else f"{tick:,g}" for tick in ticks}, log=True)


def time_scale(seconds: Sequence[float]) -> Scale:
    low, high = min(seconds), max(*seconds, min(seconds) + DAY)
    days = math.ceil((high - low) / DAY / _TICKS)
    step = DAY * (days if days < 5 else 7 * math.ceil(days / 7))
    moments = (datetime.fromtimestamp(at, UTC) for at in range(math.ceil(low), int(high) + 1, step))
    ticks = {at.timestamp(): f"{at:%b %Y}" if days > 60 else f"{at.day} {at:%b}" for at in moments}
    return Scale(low, high, ticks)


def seconds_of(day: date) -> float:
    """A date or a local time as a number."""
    moment = day if isinstance(day, datetime) else datetime.combine(day, time())
    return moment.replace(tzinfo=UTC).timestamp()


def tick_label(value: float, form: str | None) -> str:
    share, signed = "%" in (form or ""), "+" in (form or "") and value != 0
    number = format(value * 100 if share else value, f"{'+' * signed},.10g")
    return number.replace("-", "−") + "%" * (form == "%")


def _finite(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]
