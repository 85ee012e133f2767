"""The groups of a sensitive column, within the relevant audience."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from skewscope.errors import InputError
from skewscope.stats.arrays import Bools, Floats, Ints, Numbers
from skewscope.tables.cells import NO, YES, dictionary, to_text
from skewscope.tables.sheet import coded_text

UNKNOWN, SMALL, JOINER = "unknown", "(small groups)", " & "
# Of an attribute's values only the plainest count as missing: "Unknown Pleasures" is an interest.
NO_VALUE = r"^(|[-–—?]+|#?n/?a|nan|null|missing|unknown|not (known|stated|given)|prefer not to (say|answer))$"
MOST_GROUPS = 1000  # more are a column of ids or measurements, not of groups
# The ways of saying that a person's group was not recorded, in lower case.
NOT_KNOWN = (
    r"^[(<\[]?(|[-–—.?]+|#?n/?a|nan|null|blank|missing|u|unk|(unknown|prefer(s|red)?[ _]not[ _]to).*|"
    r"(not[ _]|un)(known|stated|given|reported|recorded|specified|provided|available|disclosed|answered)|"
    r"un(determined|designated|categori[sz]ed)|refused|declined?([ _]to[ _].*)?|rather[ _]not[ _].*|"
    r"no[ _](answer|response|data)|do(n['’]?t|[ _]not)[ _]know|unbekannt|keine angabe|inconnu|desconocido)"
    r"[)>\]]?$"
)
_GENDERS = {
    "female": ("f", "women", "woman", "females", "weiblich", "frauen", "femme", "femmes", "mujer", "mujeres"),
    "male": ("m", "men", "man", "males", "männlich", "männer", "homme", "hommes", "hombre", "hombres"),
}
_GENDER_OF = {word: gender for gender, words in _GENDERS.items() for word in (gender, *words)}
_ANSWERS = dict.fromkeys(YES, "yes") | dict.fromkeys(NO, "no")


@dataclass(frozen=True)
class Grouping:
    """`codes` holds each person's index into `names`, or −1 outside the relevant audience.

    A `joint` grouping is the intersection of several columns.
    """

    sensitive: str
    names: list[str]
    codes: Ints
    joint: bool = False
    weights: Floats | None = None  # of a survey, for each person

    @property
    def known(self) -> Bools:
        return np.array([name != UNKNOWN for name in self.names], np.bool_)

    def count(self, members: Numbers | slice) -> Ints:
        """People of each group among `members`, a mask or indices."""
        return np.bincount(self.codes[members] + np.intp(1), minlength=len(self.names) + 1)[1:]

    @cached_property
    def sizes(self) -> Ints:
        return self.count(slice(None))

    def among(self, members: Bools) -> "Grouping":
        return self if members.all() else replace(self, codes=np.where(members, self.codes, -1))


def levels(values: pl.Series, *, of_groups: bool = False) -> tuple[list[str], Ints]:
    """The distinct values, whatever their letter case, and each row's index (−1 where not known).

    Groups have more ways of saying "not known", and are one whatever the width of their letters or a full stop.
    """
    if (words := dictionary(values)) is None:
        values = to_text(values).cast(coded_text())
        words = values.dtype.categories.to_series()  # type: ignore[attr-defined]
    codes = values.to_physical().fill_null(len(words)).to_numpy()
    spellings = pl.DataFrame(
        {"text": words.str.strip_chars(), "rows": np.bincount(codes, minlength=len(words) + 1)[:-1]}
    )
    key, missing = pl.col("text").str.to_lowercase(), NOT_KNOWN if of_groups else NO_VALUE
    key = key.str.normalize("NFKC").str.strip_suffix(".") if of_groups else key
    spellings = spellings.with_columns(
        code=pl.when(~key.str.contains(missing), pl.col("rows") > 0).then(key).rank("dense").cast(pl.Int32)
        - 1
    )
    usual = spellings.drop_nulls().sort("code", "rows", "text", descending=[False, True, False])
    names = usual["text"].filter(usual["code"].diff().fill_null(1) > 0).to_list()
    return names, np.append(spellings["code"].fill_null(-1).to_numpy(), np.int32(-1)).take(codes)


@lru_cache
def gender_of(word: str) -> str | None:
    """`female`, `male` or `unknown`; None for any other word."""
    word = unicodedata.normalize("NFKC", word).strip().lower().removesuffix(".")
    return UNKNOWN if re.match(NOT_KNOWN, word) else _GENDER_OF.get(word)


def meaning(name: str) -> str:
    """One word for `F` and `Women`, and one for `yes`, `TRUE` and `1.0`."""
    word = re.sub(r"^(\d+)[.,]0+$", r"\1", name.lower())
    return gender_of(word) or (word if word == "x" else _ANSWERS.get(word, word))  # X is also a gender


def _one_spelling(names: list[str], codes: Ints) -> tuple[list[str], Ints]:
    """Merge the spellings of a column that holds just women and men, or just yes and no."""
    meanings = [*map(meaning, names)]
    for both in (["female", "male"], ["no", "yes"]):
        if len(names) > 2 and set(meanings) == set(both):
            return both, np.array([*map(both.index, meanings), -1], np.int32).take(codes)
    return names, codes


def grouping_of(sensitive: str, values: pl.Series, relevant: Bools) -> Grouping:
    names, codes = _one_spelling(*levels(values, of_groups=True))
    if len(names) > MOST_GROUPS:
        raise InputError(
            f'The sensitive column "{sensitive}" has {len(names):,} different values, and the limit is '
            f"{MOST_GROUPS:,}. Put them into bands first."
        )
    codes = np.where(codes < 0, len(names), codes).astype(np.int32)
    return Grouping(sensitive, [*names, UNKNOWN], codes).among(relevant)


def intersection(groupings: list[Grouping]) -> Grouping:
    """Every combination that occurs. Someone who is unknown in one column is unknown."""
    codes = np.stack([grouping.codes for grouping in groupings])
    relevant = codes[0] >= 0
    known = relevant & np.all([grouping.known[grouping.codes] for grouping in groupings], axis=0)
    shape = [len(grouping.names) for grouping in groupings]
    found, index = np.unique(np.ravel_multi_index(tuple(codes[:, known]), shape), return_inverse=True)
    if len(found) > MOST_GROUPS:
        raise InputError(
            f"The intersection has {len(found):,} groups (limit {MOST_GROUPS:,}). Use fewer columns."
        )
    cells = np.unravel_index(found, shape)
    names = [
        JOINER.join(grouping.names[code] for grouping, code in zip(groupings, cell, strict=True))
        for cell in zip(*cells, strict=True)
    ]
    joint = np.where(relevant, len(names), -1).astype(np.int32)
    joint[known] = index
    sensitive = JOINER.join(grouping.sensitive for grouping in groupings)
    return Grouping(sensitive, [*names, UNKNOWN], joint, joint=True)


def pool_small(grouping: Grouping, min_cell: int) -> Grouping:
    """Drop empty groups, and merge those so small that even their name could point to someone."""
    sizes = grouping.sizes
    names = [
        None if size == 0 else SMALL if size < min_cell and name != UNKNOWN else name
        for name, size in zip(grouping.names, sizes, strict=True)
    ]
    kept = sorted(dict.fromkeys(filter(None, names)), key=lambda name: (name == UNKNOWN, name == SMALL))
    lookup = np.array([*(kept.index(name) if name else -1 for name in names), -1], np.int32)
    return replace(grouping, names=kept, codes=lookup.take(grouping.codes))
