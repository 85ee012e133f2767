"""Run `feed compare`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.feed._compare.contrast import Counter, Seen, Side, contrast, encode, halves, pooled, seen_by
from skewscope.feed._compare.overlap import mean_overlap
from skewscope.feed._compare.report import Comparison
from skewscope.feed._load import Feed, Viewer
from skewscope.feed_data.feed_rows import extra_name
from skewscope.options import check_choice
from skewscope.report import Report
from skewscope.tables.cells import CellError
from skewscope.tables.times import to_times
from skewscope.text import listing

MOST_OVERLAPPED = 1000  # viewers; the table grows with their square


def compare_feeds(
    top: tuple[int, ...],
    feed: Feed,
    groups: Sequence[str] | None,
    by: str,
    split: str | None,
    reposts: str,
    seed: int,
) -> Report:
    if (groups is None and split is None) or (
        groups is not None and (isinstance(groups, str) or len(groups) != 2)
    ):
        raise InputError(
            "Say what to compare: two groups of viewers with --groups A B, or two periods with --split DATE."
        )
    check_choice("--reposts", reposts, ("author", "sharer"))
    column = (
        by if by == "source" or (by == "label" and len(feed.posts.sources.label_names)) else extra_name(by)
    )
    names = (
        [_members(feed.viewers, group) for group in groups]
        if groups
        else [{viewer.name for viewer in feed.viewers}]
    )
    if len(names) == 2 and names[0] != names[1] and (both := names[0] & names[1]):
        raise InputError(f"Viewer {min(both)} is in both groups. Give groups that do not overlap.")
    seeing = partial(seen_by, by=column, depth=top[-1], reposts=reposts)
    feeds = feed.only(set().union(*names)).each_viewer(seeing)
    viewers, members, paired = _accounts(feeds, names)
    values, codes = encode(viewers, column, feed.posts.sources)
    if values.is_empty():
        raise InputError(f"No impression is in the top {top[-1]}. Give a deeper --top.")
    counter, moment = Counter(viewers, codes, len(values), top), _moment(split, feed)

    def sides(counter: Counter) -> tuple[Side, Side]:
        if not groups:
            assert moment is not None
            return counter.by_day(moment)
        a, b = (counter.by_viewer(group, own, moment) for group, own in zip(groups, members, strict=True))
        return halves(a, seed) if names[0] == names[1] else (a, b)

    if groups and names[0] == names[1] and len(members[0]) < 2:
        raise InputError(f'An A/A check needs two viewers or more, and "{groups[0]}" has one.')
    a, b = sides(counter)
    common = counter.on_common_days(members, moment) if groups else None
    evened = (common or counter).evened(members if groups else None, moment, seed)
    tested = evened or common
    differences, test = contrast(a, b, values, top, seed, sides(tested) if tested else None, paired)
    overall = {
        "a": a.name,
        "b": b.name,
        "unit": "viewer" if groups else "day",
        "paired": paired,
        "units_a": len(a.values),
        "units_b": len(b.values),
    }
    tables = {
        "overall": pl.DataFrame([overall | {"p": test.overall, "exact": test.exact}]),
        "differences": differences,
    }
    if groups and names[0] != names[1]:
        tables["aa_check"] = _aa_checks((a, b), values, top, seed)
    if 1 < len(feeds) <= MOST_OVERLAPPED:
        tables["overlap"] = _overlap_table(feeds, top[-1])
    warnings = list(_warnings(feed, viewers, members, top[-1], common is not None))
    if evened:
        warnings.append(
            "One side has many more snapshots, and so steadier shares. The test uses a like number from "
            "each, drawn at random; the shares use all."
        )
    return feed.completed(
        Comparison(tables, by, top, reposts, changes=bool(groups and split)).report(warnings)
    )


def _accounts(feeds: list[Seen], names: list[set[str]]) -> tuple[list[Seen], list[list[int]], bool]:
    """Each account's feeds in a group as one unit, the units of each group, and whether they come in pairs."""
    sides: list[dict[str, list[Seen]]] = []
    for group in names[: 1 if names[0] == names[-1] else 2]:
        sides.append({})
        for seen in feeds:
            if seen.viewer.name in group:
                sides[-1].setdefault(seen.viewer.account, []).append(seen)
    both = sides[0].keys() & sides[-1].keys() if len(sides) == 2 else set()
    if both and (lacking := sides[0].keys() ^ sides[1].keys()):
        raise InputError(
            f"{min(both)} has both feeds and {min(lacking)} has one. Give only accounts with both, or none."
        )
    units = [pooled(side[account]) for side in sides for account in sorted(side)]
    first = list(range(len(sides[0])))
    return units, [first, list(range(len(first), len(units))) or first][: len(names)], bool(both)


def _members(viewers: Sequence[Viewer], group: str) -> set[str]:
    """The viewers with this label, or the viewer or the feeds of this name."""
    for own in (lambda v: v.label, lambda v: v.name, lambda v: v.account, lambda v: v.feed):
        if found := {
            viewer.name for viewer in viewers if (own(viewer) or "").casefold() == str(group).casefold()
        }:
            return found
    labels = sorted({viewer.label for viewer in viewers if viewer.label})
    known = (
        f"The labels are {listing(labels, 20)}."
        if labels
        else "Give labels with --viewers FILE --column label=NAME; that may be the file of impressions."
    )
    raise InputError(
        f'No viewer has the label or the name "{group}". {known} The viewers are '
        f"{listing(v.name for v in viewers)}."
    )


def _moment(split: str | None, feed: Feed) -> int | None:
    if split is None:
        return None
    try:
        moment = to_times(
            pl.Series([str(split)]), feed.reading.date_order, feed.reading.timezone
        ).to_physical()[0]
    except CellError as error:
        raise InputError(f'--split: "{split}" {error.cause}') from None
    if moment is None:
        raise InputError(f'--split: "{split}" is not a date. Write it like 2024-03-09.')
    return moment


def _aa_checks(sides: Sequence[Side], values: pl.Series, top: tuple[int, ...], seed: int) -> pl.DataFrame:
    rows = []
    for side in sides:
        if len(side.values) > 1:
            differences, test = contrast(*halves(side, seed), values, top, seed)
            largest = (
                differences.filter(k=top[-1]).sort(-pl.col("difference").abs(), "value").row(0, named=True)
            )
            rows.append(
                (
                    side.name,
                    len(side.values),
                    top[-1],
                    largest["value"],
                    abs(largest["difference"]),
                    test.overall,
                )
            )
    schema = {
        "group": pl.String,
        "viewers": pl.Int64,
        "k": pl.Int64,
        "value": pl.String,
        "largest_difference": pl.Float64,
        "p": pl.Float64,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def _overlap_table(viewers: Sequence[Seen], depth: int) -> pl.DataFrame:
    overlap, pairs = mean_overlap(viewers, depth)
    first, second = np.triu_indices(len(viewers), 1)
    names = pl.Series([seen.viewer.name for seen in viewers])
    labels = pl.Series([seen.viewer.label for seen in viewers], dtype=pl.String)
    columns = {
        "viewer_a": names[first],
        "viewer_b": names[second],
        "label_a": labels[first],
        "label_b": labels[second],
    }
    return pl.DataFrame(
        columns | {"snapshots": pairs[first, second], "overlap": overlap[first, second]}
    ).fill_nan(None)


def _warnings(
    feed: Feed, viewers: Sequence[Seen], members: list[list[int]], depth: int, on_common_days: bool
) -> Iterator[str]:
    if (deepest := max(seen.deepest for seen in viewers)) > 5 * depth:
        yield (
            f"This compares the top {depth} of snapshots that hold up to {deepest:,} posts. To use them "
            f"all, add --top {deepest}."
        )
    days = [set(np.concatenate([viewers[at].date for at in group]).tolist()) for group in members]
    if on_common_days:
        yield (
            "On some days mostly one group was recorded, and what was published then would pass for a "
            "difference. The test leaves those days out; the shares use all."
        )
    elif len(days) == 2 and len(days[0] & days[1]) < 0.8 * len(days[0] | days[1]):
        yield (
            f"The groups share only {len(days[0] & days[1])} of their {len(days[0] | days[1])} days, so a "
            "difference may come from what was published on the others."
        )
    if "viewers" in feed.tables:
        present = {name.lower() for viewer in feed.viewers for name in viewer.spellings}
        if absent := [name for name in feed.tables["viewers"].rows["viewer"] if name.lower() not in present]:
            yield f"The list of viewers names {listing(absent)}, of whom there is no impression."
