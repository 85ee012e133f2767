"""Finding the participants wherever a study's tables name them, and hiding them there."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

import polars as pl
import polars.selectors as cs

from skewscope.feed_data.identity import identity
from skewscope.feed_data.secrets import is_distinctive
from skewscope.report import Participant
from skewscope.study.store import Connection, select

Tables = dict[str, pl.DataFrame]

MENTION = "@viewer"
LONGEST_NAME = 5  # words
MOST_NAMESAKES = 3  # an id or a handle that more sources share is a placeholder, such as "0"

_AUTHORS = ("source", "source_id", "shared_by")
_STRUCTURE = (*_AUTHORS, "post", "viewer", "snapshot", "feed", "status", "label")
_PROSE = ("text", "place", "cause")
_PAIRS = {"name": pl.String(), "clue": pl.String()}
_JOINERS = (" ", "", "_", ".", "-", "+", "%20")


def participants(db: Connection, tables: Tables | None = None) -> list[Participant]:
    """The study's viewers, with every name under which they are a source there or in `tables`.

    Loaded tables hide whoever withdrew. Without any, those who are still listed as sources are given too.
    """
    rows = db.execute("SELECT viewer, account, account_id, pseudonym FROM viewers ORDER BY viewer")
    people = [Participant(name, tuple(filter(None, ids)), pseudonym) for name, *ids, pseudonym in rows]
    return _with_source_names(db, people, tables or {}) + ([] if tables else withdrawn_in(db, {}))


def withdrawn(db: Connection, names: Iterable[str]) -> set[str]:
    """Those of `names` that are the name or the account of someone who was forgotten, in any letter case."""
    digests = {known for (known,) in db.execute("SELECT digest FROM forgotten WHERE role = 'account'")}
    return {name for name in names if digest(name) in digests} if digests else set()


def withdrawn_in(db: Connection, tables: Tables) -> list[Participant]:
    """The forgotten people whom `tables` still name. The study has only digests, so each word is tried."""
    known = {row[0]: row[1:] for row in db.execute("SELECT digest, role, pseudonym FROM forgotten")}
    if not known:
        return []
    texts = _values(tables, cs.string() - cs.by_name("viewer", "label", require_all=False)).str.to_lowercase()
    authors = [*_values(tables, _named(_AUTHORS)), *_clues(db, tables)["clue"]]
    words = {*authors, *map(identity, authors)}
    for word in (r"[^\W_]+", r"\w+(?:[.:+%-]\w+)*", r"\w[\w.-]*@\w+(?:[.:-]\w+)*"):
        words.update(texts.str.extract_all(word).explode().drop_nulls().unique())
    words = {word for word in words if digest(word) in known}
    phrase = re.compile(rf"\b(?=((?:{_either(words)})(?: \S*\w){{1,{LONGEST_NAME - 1}}}))")
    for text in texts.filter(texts.str.contains_any(list(words))) if words else ():
        words.update(*(accumulate(re.split(r"\b", found)) for found in phrase.findall(text)))
    names = defaultdict(list)
    for word in sorted(words):
        role, pseudonym = known.get(digest(word), (None, None))
        if pseudonym and role != "first word":
            names[pseudonym].append(word)
    people = [Participant(first, tuple(rest), pseudonym) for pseudonym, (first, *rest) in names.items()]
    return _with_source_names(db, people, tables)


def digest(name: str) -> str:
    return hashlib.sha256(name.lower().removeprefix("@").encode()).hexdigest()


def spellings(person: Participant) -> set[str]:
    """How a text or a link may write the person, in lower case. Mastodon mentions leave out the server."""
    names = {name.lower().removeprefix("@") for name in _names(person)}
    names |= {name.partition("@")[0] for name in names if "/" not in name}
    return {joiner.join(name.split()) for name in names for joiner in _JOINERS} - {""}


def hide(tables: Tables, people: Sequence[Participant], prefix: str) -> Tables:
    """`tables` with `people` under their pseudonyms as sources, without their posts' words, and unmentioned.

    Their posts get new ids, which begin with `prefix`. The viewer and label columns are left as they are.
    """
    names = {name: person.pseudonym for person in people for name in _names(person)}
    mention = _mention({word for person in people for word in spellings(person)}, tables)
    private = pl.col("source").is_in(list(names)).fill_null(False)
    # The id of a participant's post leads to their account.
    posts = [
        rows.select("post", "source") for rows in tables.values() if {"post", "source"} <= {*rows.columns}
    ]
    posts = posts or [pl.DataFrame(schema=dict.fromkeys(("post", "source"), pl.String))]
    telling = private | pl.col("post").str.contains(mention)
    ids = _values({"ids": pl.concat(posts).filter(telling)}, _named(["post"])).sort()
    feeds = _values(tables, _named(["feed"])).sort()
    renamed: dict[str, Mapping[str, str | None]] = {
        "post": {post: f"{prefix}post-{n}" for n, post in enumerate(ids, 1)},
        "feed": {feed: f"feed {n}" for n, feed in enumerate(feeds.filter(feeds.str.contains(mention)), 1)},
        "source": names,
        "shared_by": names,
    }

    def unmentioned(column: pl.Series) -> pl.Series:
        values = column.filter(column.str.contains(mention)).unique()
        masked = values.str.replace_all(mention, MENTION)
        if column.name not in _PROSE and len(values):
            # Two topics must not become one because a viewer is named after each.
            salt = digest(str(sorted(names)))
            masked += pl.Series([f" {digest(salt + value)[:6]}" for value in values])
        return column.replace(values, masked)

    def hidden(rows: pl.DataFrame) -> pl.DataFrame:
        free = cs.string() - _named(_STRUCTURE)
        secret = private if "source" in rows.columns else pl.lit(False)
        if "source" in rows.columns:
            rows = rows.with_columns(pl.when(~private).then(_named(["source_id", "aliases"])).name.keep())
        if "post" in rows.columns:
            secret |= pl.col("post").is_in(pl.concat(p.filter(private)["post"] for p in posts).implode())
        rows = rows.with_columns(pl.when(~secret).then(free - _named(["type"])).name.keep())
        if "url" in rows.columns:
            rows = rows.with_columns(url=pl.when(~pl.col("url").str.contains(mention)).then("url"))
        return rows.with_columns(
            *(unmentioned(column) for column in rows.select(free)),
            *(pl.col(name).replace(renamed[name]) for name in renamed if name in rows.columns),
        )

    return {name: hidden(rows) for name, rows in tables.items()}


def _names(person: Participant) -> list[str]:
    """A viewer called "7" is not the source called "7"."""
    return [*([] if person.name.isdigit() else [person.name]), *person.aliases]


def _with_source_names(db: Connection, people: list[Participant], tables: Tables) -> list[Participant]:
    if not people:
        return []
    owners = {identity(name): person.name for person in people for name in _names(person)}
    clues = _clues(db, tables)
    spelled = pl.concat([_values(tables, _named(_AUTHORS)), clues["name"], clues["clue"]]).unique()
    # `identity` runs in Python, so it is asked only about the spellings that hold a name.
    folded = spelled.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    likely = folded.str.contains_any([*owners, *(person.name.lower() for person in people)])
    found = {
        name: owner
        for name in spelled.filter(likely)
        # `anna` is also anna@social.example and anna.bsky.social.
        if (owner := owners.get(identity(name)) or owners.get(re.sub(r"[@.]\S+\.\w+$", "", identity(name))))
    }
    linked = pl.col("name").is_in(list(found)) | pl.col("clue").is_in(list(found))
    while pairs := [pair for pair in clues.filter(linked).sort(*_PAIRS).rows() if set(pair) - found.keys()]:
        for name, clue in pairs:
            found[name] = found[clue] = found.get(name) or found[clue]
        linked = pl.col("name").is_in(list(found)) | pl.col("clue").is_in(list(found))
    aliases = defaultdict(set)
    for name, owner in found.items():
        aliases[owner].add(name)
    return [
        Participant(one.name, tuple(sorted({*one.aliases, *aliases[one.name]})), one.pseudonym)
        for one in people
    ]


def _clues(db: Connection, tables: Tables) -> pl.DataFrame:
    """Each name of a source, with another name, handle or id of the same source."""
    stored = "SELECT name, handle FROM handles UNION SELECT source, alias FROM aliases"
    pairs = [select(db, f"{stored} UNION SELECT source, source FROM sources", _PAIRS)]
    pairs += [
        rows.select(name="source", clue="source_id")
        for rows in tables.values()
        if "source_id" in rows.columns
    ]
    return pl.concat(pairs).drop_nulls().unique().filter(pl.len().over("clue") <= MOST_NAMESAKES)


def _mention(words: set[str], tables: Tables) -> str:
    """The pattern of a mention, with the rest of the link or address that it stands in."""
    texts = _values(tables, cs.string()).str.to_lowercase()
    words &= set(texts.str.extract_many(list(words), overlapping=True).explode().unique()) if words else set()
    distinctive = _either(word for word in words if is_distinctive(word))
    before, after = r"(?:\S*[^a-z\s]|(?-u:\b{start-half}))", r"(?:[^a-z\s]\S*|(?-u:\b{end-half}))"
    return rf"(?i){before}(?:{distinctive}){after}|(?:\S*/)?@(?:{_either(words)})\b\S*"


def _either(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) or r"[^\s\S]"


def _named(names: Collection[str]) -> cs.Selector:
    return cs.by_name(names, require_all=False)


def _values(tables: Tables, columns: cs.Selector) -> pl.Series:
    distinct = [column.unique() for rows in tables.values() for column in rows.select(columns)]
    return pl.concat([pl.Series(dtype=pl.String), *distinct]).drop_nulls().unique()
