"""A study of the simulated town, and the real server running on it."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import polars as pl

import skewscope
from skewscope.study.posts import add_interactions, add_published
from skewscope.study.sources import add_sources
from skewscope.study.store import open_store, transaction
from tests.relevance.simulated import town


def town_study(path, posts=300, **options):
    """Each source's label is its subject."""
    skewscope.study.init(path)
    published, interactions = town(posts, **options)
    sources = published.select("source", label=pl.col("source").str.extract("[a-z]+", 0)).unique()
    with open_store(path) as db, transaction(db):
        add_sources(db, sources)
        add_published(db, published)
        add_interactions(db, interactions)
    return published


def publish(path, **post):
    with open_store(path) as db, transaction(db):
        add_published(db, pl.DataFrame(post))


@contextmanager
def served(*arguments):
    """Yield the address that `skewscope serve` prints, and all that it prints."""
    command = [sys.executable, "-m", "skewscope", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            printed = ""
            while "Ctrl+C" not in printed:
                line = server.stdout.readline()
                assert line, "the server ended before it was ready"
                printed += line
            yield re.search(r"http://\S+", printed)[0], printed
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0
