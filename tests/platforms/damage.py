"""Hypothesis strategies that damage a valid document."""

import copy

from hypothesis import strategies as st

VALUES = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        1.5,
        2**70,
        1e300,
        "",
        "x",
        "²",
        "٣",
        "\ud83d",
        "http://[",
        [],
        [None],
        [[]],
        {},
        {"a": {}},
    ]
)


def _places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from _places(tree[key])


@st.composite
def other_values(draw, document):
    """The document with a few of its values, at any depth, swapped for ones of another kind."""
    damaged = copy.deepcopy(document)
    for parent, key in draw(st.lists(st.sampled_from(list(_places(damaged))), min_size=1, max_size=4)):
        parent[key] = copy.deepcopy(draw(VALUES))
    return damaged


def each_swap(document, values=(None, 2**70, "x", [None], {})):
    """The document with each value in turn swapped for each of `values`."""
    for parent, key in list(_places(document)):
        original = parent[key]
        for parent[key] in values:
            yield document
        parent[key] = original


@st.composite
def other_bytes(draw, content):
    """The bytes with a stretch cut out, and a few others in its place."""
    start = draw(st.integers(0, len(content)))
    length = draw(st.sampled_from([0, 1, 7, 200, len(content)]))
    patch = draw(st.sampled_from([b"", b"\n", b'"', b",", b"{", b"]", b"\xff", b"\0", b"\\ud800", b"9" * 30]))
    return content[:start] + patch + content[start + length :]
