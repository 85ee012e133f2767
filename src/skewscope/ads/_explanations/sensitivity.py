"""Which attributes touch a sensitive category, by a list of words that the user can replace."""

from pathlib import Path

import polars as pl

from skewscope.options import TableLike
from skewscope.tables.read import read_table

WORDS = Path(__file__).with_name("sensitive_words.csv")
HARMLESS = "harmless"  # the category of phrases, such as "Prison Break", whose words count for nothing


def read_words(source: TableLike | None) -> pl.DataFrame:
    """`category` and `word`. A word matches whole, or with any ending if it ends in `*`."""
    table = read_table(WORDS if source is None else source, role="words", expect=("category", "word"))
    category = table.find("category")
    return table.frame.select(
        category=table.text(category, required=True) if category else pl.lit("sensitive"),
        word=table.text(table.require("word", option=False), required=True),
    )


def touches(names: pl.Series, words: pl.DataFrame) -> pl.DataFrame:
    """`at`, `category` and `word` for each of `names` and each category that it touches."""
    spaced = _spaced(names)
    endings = pl.when(pl.col("word").str.ends_with("*")).then(pl.lit("[^ ]*")).otherwise(pl.lit(""))
    stems = words.with_columns(stem=_spaced(words["word"])).filter(pl.col("stem") != "")
    choices = stems.group_by("category", maintain_order=True).agg((pl.col("stem") + endings).str.join("|"))
    patterns = {category: f"(?:^| )({either})(?: |$)" for category, either in choices.iter_rows()}
    if harmless := patterns.pop(HARMLESS, None):
        spaced = spaced.str.replace_all(harmless, " ")
    found = [pl.DataFrame(schema={"at": pl.UInt32, "category": pl.String, "word": pl.String})]
    for category, pattern in patterns.items():
        matches = spaced.str.extract(pattern).to_frame("word").with_row_index("at").drop_nulls()
        found.append(matches.select("at", category=pl.lit(category), word="word"))
    return pl.concat(found).sort("at", maintain_order=True)


def categories_of(names: pl.Series, words: pl.DataFrame) -> pl.Series:
    """Each name's categories, or null."""
    found = touches(names, words).group_by("at", maintain_order=True).agg(pl.col("category").str.join(", "))
    return names.clear(len(names)).scatter(found["at"], found["category"])


def _spaced(names: pl.Series) -> pl.Series:
    """`@AACPharmacy` and `Rx_list` as words."""
    parted = names.str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2").str.replace_all(
        r"(\p{Lu}{2})(\p{Lu}\p{Ll}{2})", "$1 $2"
    )
    return parted.str.to_lowercase().str.replace_all(r"[^\p{L}\p{N}]+", " ").str.strip_chars()
