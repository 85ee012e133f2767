"""Posts and interactions as arrays, and the part of them that a filter may know about one reader."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from skewscope.stats.arrays import Bools, Floats, Ints

KINDS = ("like", "comment", "share")
LIKE, COMMENT, SHARE = range(len(KINDS))
COUNTS = ("likes", "comments", "shares")
NOBODY = -1


@dataclass(frozen=True, slots=True)
class Interactions:
    """One entry for each interaction, in the order of post, actor and kind."""

    post: Ints
    actor: Ints
    kind: Ints
    day: Floats  # minus infinity when the time is not on record

    def take(self, which: Ints | Bools) -> "Interactions":
        return Interactions(self.post[which], self.actor[which], self.kind[which], self.day[which])

    def distinct(self) -> "Interactions":
        """One entry for each person on each post."""
        first = np.ones(len(self.post), dtype=bool)
        first[1:] = (self.post[1:] != self.post[:-1]) | (self.actor[1:] != self.actor[:-1])
        return self.take(first)


@dataclass(frozen=True, slots=True)
class Community:
    """Every post, oldest first. People and links are numbered; a missing link is `NOBODY`."""

    posts: pl.DataFrame
    people: dict[str, int]
    author: Ints
    day: Floats
    media: Bools  # a photo, a video or a file
    link: Ints
    site: Ints
    interactions: Interactions
    starts: Ints  # where each post's interactions begin
    strangers: Ints  # for each post and kind, the interactions that the platform counts but does not name
    learn: Bools  # False for a post that is only to be scored
    unbroken: Bools  # False for a post whose neighbours in time are not all here

    def __len__(self) -> int:
        return len(self.author)


@dataclass(frozen=True, slots=True)
class Examples:
    """Posts, by their row in the community, and whether each was relevant."""

    rows: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    relevant: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: slice | Bools) -> "Examples":
        return Examples(self.rows[which], self.relevant[which])


@dataclass(frozen=True, slots=True)
class View:
    """Some of a community's posts, for one reader. Posts are numbered by their place in `rows`.

    Every method reads interactions through a view, so this is the one place that withholds the answers:
    `others` never holds the reader, and `own` holds nothing from the targets or from after the cutoff.
    """

    rows: Ints
    reader: int
    author: Ints
    past: Bools
    others: Interactions
    own: Interactions

    def places(self, rows: Ints) -> Ints:
        return np.searchsorted(self.rows, rows)

    def tally(self, interactions: Interactions) -> Ints:
        """How many of `interactions` each post has."""
        return np.bincount(interactions.post, minlength=len(self.rows))


def cutoff(community: Community, targets: Ints) -> float:
    """The moment at which the filter stops learning: when the first of `targets` was published."""
    return float(community.day[targets].min(initial=np.inf))


def view(community: Community, reader: str, rows: Ints, targets: Ints) -> View:
    """The posts in `rows`, which must be sorted, as known to a filter that has to predict `targets`."""
    me, until = community.people.get(reader, NOBODY), cutoff(community, targets)
    past = (community.day[rows] <= until) & community.learn[rows] & ~np.isin(rows, targets)
    sizes = community.starts[rows + 1] - community.starts[rows]
    place = np.repeat(np.arange(len(rows)), sizes)
    entries = np.arange(len(place)) + (community.starts[rows] - (np.cumsum(sizes) - sizes))[place]
    every = community.interactions
    found = Interactions(place, every.actor[entries], every.kind[entries], every.day[entries])
    mine = found.actor == me
    own = found.take(mine & past[place] & (found.day <= until))
    return View(rows, me, community.author[rows], past, found.take(~mine), own)


def build_community(posts: pl.DataFrame, interactions: pl.DataFrame) -> Community:
    """Number the tidy tables. `posts` has one row for each post; interactions with others are ignored."""
    usual = {"learn": True, "unbroken": True} | dict.fromkeys(COUNTS, 0)
    posts = posts.with_columns(**{name: usual[name] for name in usual if name not in posts.columns})
    posts = posts.sort("published_at", "post")
    names = pl.concat([posts["source"], interactions["actor"]]).unique().sort()
    person = pl.Enum(names)
    done = (
        interactions.join(posts.select("post").with_row_index("row"), on="post")
        .select(
            pl.col("row").cast(pl.Int64),
            pl.col("actor").cast(person).to_physical().cast(pl.Int64),
            pl.col("kind").replace_strict(KINDS, range(len(KINDS)), default=LIKE, return_dtype=pl.Int64),
            _day("at").fill_null(-np.inf),
        )
        .sort(pl.all())
    )
    found = Interactions(*(column.to_numpy() for column in done))
    named = np.bincount(found.post * len(KINDS) + found.kind, minlength=posts.height * len(KINDS))
    counted = posts.select(pl.col(COUNTS).fill_null(0)).to_numpy()
    numbered = posts.select(
        "learn",
        "unbroken",
        author=pl.col("source").cast(person).to_physical().cast(pl.Int64),
        day=_day("published_at"),
        media=pl.col("type").str.contains("(?i)photo|image|picture|video|file").fill_null(False),
        link=_number(pl.col("link")),
        site=_number(pl.col("link").str.to_lowercase().str.extract(r"^(?:\w+://)?(?:www\.)?([^/?#]+)")),
    )
    return Community(
        posts.with_columns(pl.col("text").fill_null("")),
        {name: number for number, name in enumerate(names)},
        **{column.name: column.to_numpy() for column in numbered},
        interactions=found,
        starts=np.searchsorted(found.post, np.arange(posts.height + 1)),
        strangers=np.maximum(counted - named.reshape(-1, len(KINDS)), 0),
    )


def _day(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("ms") / 86_400_000


def _number(values: pl.Expr) -> pl.Expr:
    return (values.rank("dense").cast(pl.Int64) - 1).fill_null(NOBODY)
