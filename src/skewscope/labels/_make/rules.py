"""Label posts by the words, hashtags, patterns and domains in a sheet."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from hashlib import sha256

import polars as pl

from skewscope.errors import InputError
from skewscope.options import TableLike
from skewscope.tables.read import Table, read_table
from skewscope.tables.sheet import key

NO_MATCH = "none"
MOST_RULES = 100_000
_LABEL = ("label", "topic", "category", "class", "name")
_KINDS = {
    "word": ("words", "word", "keywords", "keyword", "phrases", "phrase", "terms", "term"),
    "hashtag": ("hashtags", "hashtag", "tags", "tag"),
    "pattern": ("patterns", "pattern", "regex", "regexp"),
    "domain": ("domains", "domain", "sites", "site"),
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words}
_RULE = ("rule", "rules", "value", "match")
# Scripts that put no spaces between words, so that a word's ends cannot be seen.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_BREAK = rf"[\W{_UNSPACED}]"
# Circled, full-width and mathematical letters, and ligatures.
_STYLED = r"[\x{2100}-\x{214F}\x{2460}-\x{24FF}\x{FB00}-\x{FDFF}\x{FE70}-\x{FFEF}\x{1D400}-\x{1D7FF}\x{1F130}-\x{1F149}]"
_WORDS_AT_ONCE = 500  # in one regular expression; a larger one outgrows the engine's cache


@dataclass
class _Label:
    words: set[str] = field(default_factory=set)  # hashtags among them, with their #
    patterns: set[str] = field(default_factory=set)
    domains: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Rules:
    labels: dict[str, _Label]

    @classmethod
    def read(cls, source: TableLike) -> "Rules":
        """A column of labels, and a column for each kind of rule, or one for the rule and one for its kind."""
        table = read_table(source, role="rules", expect=[*_LABEL, *_KIND_OF, *_RULE, "kind", "type"])
        if not (column := table.find(*_LABEL)):
            raise table.missing("label", option=False)
        names, kinds = table.text(column).forward_fill(), table.find("kind", "type")
        columns = [name for name in table.frame.columns if key(name) in (*_KIND_OF, *_RULE)]
        if not columns:
            raise InputError(
                f"{table.name} needs a column words, hashtags, patterns or domains beside {column}."
            )
        if (bad := names.str.contains(r"[|,;]") | (names.str.to_lowercase() == NO_MATCH)).any():
            raise table.error(
                bad.arg_true()[0],
                column,
                f'cannot be a label: | , ; part labels, and "{NO_MATCH}" is no match.',
            )
        labels, spelled = defaultdict[str, _Label](_Label), dict[str, str]()
        for name in columns:
            stated = table.text(kinds) if kinds and key(name) in _RULE else [name] * table.frame.height
            for row, (label, kind, cell) in enumerate(zip(names, stated, table.text(name), strict=True)):
                if cell and label is None:
                    raise table.error(row, column, "is empty. Say which label the rule is for.")
                if cell and kind and key(kind) not in (*_KIND_OF, *_RULE):
                    raise table.error(
                        row, kinds or name, "is not word, hashtag, pattern or domain. Correct it."
                    )
                if cell:
                    _add(
                        labels[spelled.setdefault(label.casefold(), label)],
                        _KIND_OF.get(key(kind or "")),
                        table,
                        row,
                        name,
                        cell,
                    )
        if (
            not 0
            < sum(len(each.words | each.patterns | each.domains) for each in labels.values())
            <= MOST_RULES
        ):
            raise InputError(f"{table.name} must hold 1 to {MOST_RULES:,} rules.")
        return cls(dict(sorted(labels.items())))

    @property
    def name(self) -> str:
        """The hash is that of what the rules say, however the sheet was saved."""
        content = [(name, *map(sorted, vars(label).values())) for name, label in self.labels.items()]
        return f"rules sha256:{sha256(repr(content).encode()).hexdigest()[:16]}"

    @property
    def reads_links(self) -> bool:
        return any(label.domains for label in self.labels.values())

    def apply(self, posts: pl.DataFrame) -> pl.DataFrame:
        """`label` and `score` for rows of text, hashtags, url and source. A post with nothing to read gets none."""
        tags = "#" + pl.col("hashtags").str.replace_all(r"[\s,;|#\[\]'\"]+", " #")
        text = (
            pl.concat_str("text", tags, separator="\n", ignore_nulls=True)
            if posts["hashtags"].count()
            else pl.col("text")
        )
        links = (
            pl.concat_str("url", "source", "text", separator=" ", ignore_nulls=True)
            if self.reads_links
            else pl.lit(None)
        )
        read = posts.select(text=text, links=links)
        read = read.with_columns(folded=_folded(read["text"]))
        found = [pl.when(self._matches(label)).then(pl.lit(name)) for name, label in self.labels.items()]
        label = pl.concat_str(found, separator="|", ignore_nulls=True).replace("", NO_MATCH)
        readable = pl.any_horizontal(
            pl.col("text", "hashtags", *["url", "source"] * self.reads_links).is_not_null()
        )
        labelled = read.select(label=label).with_columns(readable=posts.select(readable).to_series())
        return labelled.select(pl.when("readable").then("label"), score=pl.lit(None, pl.Float64))

    def _matches(self, label: _Label) -> pl.Expr:
        tests = [pl.col("text").str.contains(f"(?i){pattern}") for pattern in sorted(label.patterns)]
        words, domains = sorted(label.words), sorted(label.domains)
        for start in range(0, len(words), _WORDS_AT_ONCE):
            tests.append(pl.col("folded").str.contains(_whole_words(words[start : start + _WORDS_AT_ONCE])))
        for start in range(0, len(domains), _WORDS_AT_ONCE):
            hosts = "|".join(map(pl.escape_regex, domains[start : start + _WORDS_AT_ONCE]))
            tests.append(
                pl.col("links").str.contains(
                    rf"(?i)(?:^|//|[\s(\[\x22])(?:[a-z0-9-]+\.)*(?:{hosts})\.?(?:[^\w.@-]|$)"
                )
            )
        return pl.any_horizontal(tests)


def _add(label: _Label, kind: str | None, table: Table, row: int, column: str, cell: str) -> None:
    """With no kind, a rule says its own: #hashtag, /pattern/, or a word, which with a dot is a domain too."""
    if kind == "pattern" or (kind is None and re.fullmatch(r"/.+/", cell)):
        for pattern in filter(None, map(str.strip, cell.splitlines() if kind else [cell[1:-1]])):
            try:
                pl.Series([""]).str.contains(pattern)
            except pl.exceptions.PolarsError as error:
                cause = str(error).strip().splitlines()[-1].removeprefix("error: ")
                raise table.error(
                    row, column, f"is no pattern that can be used ({cause}). Correct it."
                ) from None
            label.patterns.add(pattern)
        return
    parts = re.split(
        r"[,;|\n、\uff0c\s]+" if kind in ("hashtag", "domain") else r"[,;|\n、\uff0c]+|\s+(?=#)", cell
    )
    for part in filter(None, (part.strip(' "“”') for part in parts)):
        if kind == "domain" or (kind is None and re.fullmatch(r"\S+\.[a-zA-Z]{2,}/?", part)):
            label.domains.add(re.sub(r"^(\w+://)?(www\.|\*\.)?|/.*", "", part.lower()))
        if kind != "domain":
            word = f"#{part.lstrip('#')}" if kind == "hashtag" else part
            if not word.strip("*# "):
                raise table.error(row, column, "has a rule that matches every post. Delete it.")
            label.words.add(_folded(pl.Series([unicodedata.normalize("NFC", word)]))[0])


def _folded(text: pl.Series) -> pl.Series:
    """One form for styled letters, letter case, ß and ss, the two sigmas, the Turkish i's, and apostrophes."""
    styled = text.str.contains(_STYLED).arg_true()  # few texts need it, and it is the slowest step
    plain = text.clone().scatter(styled, text.gather(styled).str.normalize("NFKC")) if len(styled) else text
    return plain.str.to_lowercase().str.replace_many(
        {"ß": "ss", "ς": "σ", "i\u0307": "i", "\u0131": "i", "’": "'"}
    )


def _whole_words(words: list[str]) -> str:
    """`vaccin*` takes any ending, and a space any run of spaces."""
    by_ends = defaultdict(list)
    for word in words:
        ends = pl.Series([word[0], word[-1]]).str.contains(rf"[\w--[{_UNSPACED}]]").to_list()
        spelled = r"\s+".join(
            r"\w*".join(map(pl.escape_regex, part.split("*"))) for part in word.strip("*").split()
        )
        by_ends[tuple(ends)].append(spelled)
    # \b would do, but the engine's fast path cannot follow it beyond ASCII.
    return "|".join(
        f"(?:^|{_BREAK})" * starts + f"(?:{'|'.join(alike)})" + f"(?:{_BREAK}|$)" * ends
        for (starts, ends), alike in by_ends.items()
    )
