"""A MkDocs hook that fills the reference page from the docstrings."""

import inspect

import skewscope
from skewscope.cli.app import build_app


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference.md":
        return markdown
    commands = build_app().generate_docs(output_format="markdown", heading_level=2)
    only_in_python = {
        "skewscope.Report": skewscope.Report,
        "skewscope.feed.simulate": skewscope.feed.simulate,
    }
    described = (
        f"### {name}\n\n```text\n{inspect.getdoc(thing)}\n```" for name, thing in only_in_python.items()
    )
    return "\n\n".join([markdown, commands, "## Only in Python", *described])
