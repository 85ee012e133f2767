"""Write docs/reference.md from the docstrings, before the site is built."""

import inspect
from pathlib import Path

import skewscope
from skewscope.cli.app import build_app
from skewscope.report.parts import Content

INTRODUCTION = """# Reference

Each command is the Python function of the same path, and its options are the keyword arguments:
`skewscope feed audit FILE --date-order day-first` is `skewscope.feed.audit(FILE, date_order="day-first")`. Where a
command takes a table, the function also takes a pandas, polars or Arrow frame. `--scheduler` is `executor=`. `--help`
and Python's `help` show the same text as this page."""

ONLY_IN_PYTHON = {"skewscope.Report": Content, "skewscope.feed.simulate": skewscope.feed.simulate}

if __name__ == "__main__":
    commands = build_app().generate_docs(output_format="markdown", heading_level=2)
    described = (
        f"### {name}\n\n```text\n{inspect.getdoc(thing)}\n```" for name, thing in ONLY_IN_PYTHON.items()
    )
    page = "\n\n".join([INTRODUCTION, commands, "## Only in Python", *described])
    Path(__file__).with_suffix(".md").write_text(page + "\n", encoding="utf-8")
