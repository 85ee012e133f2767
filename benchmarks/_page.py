"""The speed table."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

METHOD = """`make bench` writes this page from the code in `benchmarks/`. Machine: {machine}.

Each row runs skewscope and then its peer on the same generated input, each in a process of its own. The time is the
best of three runs; the memory is the peak of the whole process. Python rows leave out imports, and command rows
include start-up on both sides. Where no library does the job, the peer is a plain script, which usually does less: it
checks no input and gives no interval, hash or report. A small input has a time and no ratio.

The peers of `feed audit` only count shares, as `--method none` does. The default also replays each viewer's feed and fits
its model, which takes two thirds of the time; an `executor` spreads that over more cores or machines.
"""
HEADER = """| command | work | skewscope | peer | ratio | target |
|---|---|--:|---|--:|--:|"""
SECTIONS = {
    "Feeds": ("feed", "read", "labels", "demo", "verify"),
    "Studies": ("study", "collect"),
    "Ads and models": ("ads", "model", "words"),
    "The filter and the app": ("relevance", "serve"),
}


def line(row):
    ratio = f"{row.ratio:,.1f}×" if row.peer else ""
    if row.peer and row.ratio < row.target:
        ratio = f"**{ratio}, missed**"
    cells = [
        f"`{row.command}` ({row.interface})",
        row.work + (f" ({row.note})" if row.note else ""),
        _timing(row.ours),
        f"{row.peer_name} ({_timing(row.peer)})" if row.peer else "",
        ratio,
        f"{row.target:,g}×" if row.peer else "",
    ]
    return "| " + " | ".join(cells) + " |"


def _timing(timing):
    time = f"{timing.seconds * 1000:.3g} ms" if timing.seconds < 0.9995 else f"{timing.seconds:.3g} s"
    return time + (f", {timing.megabytes:,.0f} MB" if timing.megabytes else "")


def write_page(rows):
    lines = ["# How fast is it?", "", METHOD.format(machine=_machine())]
    section = {word: title for title, words in SECTIONS.items() for word in words}
    for title in SECTIONS:
        inside = sorted(
            (row for row in rows if section[row.command.split()[0]] == title), key=lambda row: row.command
        )
        lines += [f"## {title}", "", HEADER, *map(line, inside), ""]
    (Path(__file__).parents[1] / "docs" / "performance.md").write_text("\n".join(lines))


def _machine():
    versions = ", ".join(f"{name} {version(name)}" for name in ("polars", "numpy", "pandas", "scikit-learn"))
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), Python "
        f"{platform.python_version()}, {versions}"
    )
