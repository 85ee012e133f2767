"""The speed table."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

METHOD = """`make bench` writes this page from the code in `benchmarks/`. Machine: {machine}.

Each row runs skewscope and then its peer on the same generated input, each in a process of its own. The time is the
best of up to three runs; the memory is the peak of the whole process. Python rows leave out imports, and command rows
include start-up on both sides. Where no library does the job, the peer is plain pandas, NumPy or SQLite code, which
usually does less: it checks no input and gives no interval, hash or report. Growth is our time over our time on a tenth
of the input. † marks a time that is extrapolated from part of the work.
"""
HEADER = """| command | work | skewscope | peer | ratio | target | growth |
|---|---|--:|---|--:|--:|--:|"""
SECTIONS = {
    "Feeds": ("feed", "read", "demo", "verify"),
    "Studies": ("study", "collect"),
    "Ads": ("ads",),
    "Models": ("model",),
    "Words": ("words",),
    "The personal filter": ("relevance", "serve"),
}
MISSES = """## Why rows miss

- **Small inputs.** A run has a fixed cost of tens of milliseconds in Python, and of tenths of a second as a command,
  for imports, checks, hashes and wording. A pandas script that prints a bare count has less.
- **Large CSV files.** Reading them as categories takes about a third of pandas' whole time, before any interval is
  computed. The feed audit then replays and tests one viewer at a time, on one core; threads gain nothing there.
- **A large folder** is read twice, to hold one batch of viewers at a time. Its peer reads it once, and gives no bias.
- **Proxies** in a data frame spend their time on checking, packing and hashing the columns, not on counting.
- **Influence** saves fewest model evaluations on a neural network, whose inputs interact in high orders. For one
  row, a fixed few milliseconds hide the saving.
"""
BILLION = """## A billion impressions

This is an extrapolation from the 100 million above, which peaked at {gigabytes:.1f} GB. Time grows with the rows, so a
billion would take about {minutes:.0f} minutes on this machine. Memory grows with the result and the distinct posts, not
with the impressions: ten times the days cost little more, and ten times the viewers need up to ten times as much.
"""


def line(row):
    ratio = f"{row.ratio:,.1f}×" if row.peer else ""
    if row.peer and row.ratio < row.target:
        ratio = f"**{ratio}, missed**"
    cells = [
        f"`{row.command}` ({row.interface})",
        row.work + (f" ({row.note})" if row.note else ""),
        _timing(row.ours),
        f"{row.peer_name} ({_timing(row.peer)})" if row.peer else "none",
        ratio,
        f"{row.target:,g}×" if row.peer else "",
        f"{row.growth:.1f}×" if row.growth else "",
    ]
    return "| " + " | ".join(cells) + " |"


def _timing(timing):
    seconds = timing.seconds
    time = (
        f"{seconds * 1000:.3g} ms"
        if seconds < 0.9995
        else f"{seconds:.3g} s"
        if seconds < 999
        else f"{seconds:,.0f} s"
    )
    return (
        time
        + ("†" if timing.extrapolated else "")
        + (f", {timing.megabytes:,.0f} MB" if timing.megabytes else "")
    )


def write_page(rows):
    compared = [row for row in rows if row.peer]
    missed = [row for row in compared if row.ratio < row.target]
    lines = [
        "# How fast is it?",
        "",
        f"Of {len(compared)} comparisons, {len(compared) - len(missed)} meet their target and {len(missed)} "
        "miss it.",
        "",
        METHOD.format(machine=_machine()),
    ]
    section = {word: title for title, words in SECTIONS.items() for word in words}
    for title in SECTIONS:
        own = sorted(
            (row for row in rows if section[row.command.split()[0]] == title), key=lambda row: row.command
        )
        lines += [f"## {title}", "", HEADER, *map(line, own), ""]
    folder = next(row for row in rows if "Parquet files" in row.work)
    lines += [MISSES, BILLION.format(minutes=folder.ours.seconds / 6, gigabytes=folder.ours.megabytes / 1000)]
    (Path(__file__).parents[1] / "docs" / "performance.md").write_text("\n".join(lines))


def _machine():
    versions = ", ".join(f"{name} {version(name)}" for name in ("polars", "numpy", "pandas", "scikit-learn"))
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{os.cpu_count()} cores ({model[1] if model else platform.machine()}), Python "
        f"{platform.python_version()}, {versions}"
    )
