"""What posts are about, in any language: weighted words, and a few dense dimensions of meaning."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from scipy import sparse

from skewscope.stats.arrays import Bools, Floats, divide
from skewscope.words.encoder import Encoder, load_encoder

DIMENSIONS = 64
LONGEST = 4000  # characters of a post that are read
_FITTED_POSTS = 20_000
_REMEMBERED = 50_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = rf"[{_UNSPACED}]|[\w--{_UNSPACED}]{{2,}}|\p{{Emoji_Presentation}}"


@dataclass(frozen=True, slots=True)
class Texts:
    """One row of unit length for each post, or of zeros for a post without words."""

    words: sparse.csr_array
    meaning: Floats


def read_texts(
    text: pl.Series, *, seed: int, encoder: Encoder | None = None, learn: Bools | None = None
) -> Texts:
    """TF-IDF, and either its latent semantic analysis or the vectors of a sentence `encoder`.

    Both are fitted to the posts marked in `learn`, or else to all.
    """
    text = text.str.slice(0, LONGEST)
    learn = np.ones(len(text), dtype=bool) if learn is None else learn
    words = _tf_idf(count_terms(_tokens(text), len(text)), learn)
    meaning = np.array(encoder(text.to_list())) if encoder else words @ _latent_axes(words[learn], seed)
    written = meaning.any(axis=1) & (text != "").to_numpy()
    centre = meaning[written & learn].sum(axis=0) / max((written & learn).sum(), 1)
    meaning = (meaning - centre) * written[:, None]
    return Texts(words, _unit(meaning))


def count_terms(terms: pl.DataFrame, posts: int) -> sparse.csr_array:
    """Posts by terms, from a table with a `row` and a `term` for each occurrence."""
    vocabulary = terms["term"].unique().sort()
    column = terms["term"].cast(pl.Enum(vocabulary)).to_physical().to_numpy()
    entries = (np.ones(terms.height), (terms["row"].to_numpy(), column))
    return sparse.csr_array(entries, shape=(posts, max(len(vocabulary), 1)))


def without_addresses(text: pl.Expr) -> pl.Expr:
    """Lower-case text, less its web addresses."""
    return text.str.to_lowercase().str.replace_all(r"https?://\S+", " ")


@cache
def sentence_encoder(model: str) -> Encoder:
    """Load a sentence-transformers model by name or folder. Texts met before are not encoded again."""
    loaded = load_encoder(model)
    known: dict[str, Floats] = {}

    def encode(texts: list[str]) -> Floats:
        if len(known) > _REMEMBERED:  # a server meets new posts without end
            known.clear()
        if new := sorted(set(texts) - known.keys()):
            known.update(zip(new, _unit(loaded(new)), strict=True))
        return np.array([known[text] for text in texts], dtype=float)

    return encode


def _unit(vectors: Floats) -> Floats:
    return divide(vectors, np.linalg.norm(vectors, axis=1, keepdims=True), 0.0)


def _tokens(text: pl.Series) -> pl.DataFrame:
    """Words and emoji. Scripts that put no space between words give overlapping pairs of characters."""
    term, row = pl.col("term"), pl.col("row")
    unspaced = term.str.contains(f"^[{_UNSPACED}]")
    paired = unspaced & unspaced.shift(-1) & (row == row.shift(-1))
    return (
        text.to_frame("term")
        .with_row_index("row")
        .with_columns(without_addresses(term).str.extract_all(_TOKEN))
        .explode("term")
        .drop_nulls()
        .with_columns(term=pl.when(paired).then(term + term.shift(-1)).otherwise(term))
    )


def _tf_idf(counts: sparse.csr_array, learn: Bools) -> sparse.csr_array:
    posts_with = np.bincount(counts[learn].indices, minlength=counts.shape[1])
    rarity = 1 + np.log((1 + learn.sum()) / (1 + posts_with))
    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    words = counts[:, posts_with > 1]  # a word of one post says nothing about any other
    words.data /= np.repeat(np.sqrt(words.power(2).sum(axis=1)), np.diff(words.indptr))
    return words


def _latent_axes(words: sparse.csr_array, seed: int) -> Floats:
    from sklearn.utils.extmath import randomized_svd

    if not words.nnz:
        return np.zeros((words.shape[1], 1))
    sample = words[:: -(-words.shape[0] // _FITTED_POSTS)]
    return randomized_svd(sample, min(DIMENSIONS, *sample.shape), n_iter=2, random_state=seed)[2].T
