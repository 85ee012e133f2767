"""From whatever holds vectors to one vector of length 1 for each word that it knows."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from skewscope.errors import InputError
from skewscope.options import Names, as_names
from skewscope.stats.arrays import Floats
from skewscope.text import count
from skewscope.words.encoder import Encoder, load_encoder
from skewscope.words.vector_files import SAMPLE, SUFFIXES, Vocabulary, read_vectors

RARE = (
    0.01  # a vocabulary with fewer capitals or accents has none, but for markers such as UNK and stray names
)


@dataclass(frozen=True, slots=True)
class Embedding:
    name: str
    vectors: dict[str, Floats]
    respelled: dict[str, str]  # words that were found under another spelling
    in_lower_case: frozenset[str] = frozenset()  # missing words that --lowercase would find
    templates: tuple[str, ...] | None = None  # None for a table of words

    def rows(self, words: Iterable[str]) -> Floats:
        return np.array([self.vectors[word] for word in words])

    def check_distinct(self, words: Iterable[str]) -> None:
        """Two spellings that were found as one token would count twice."""
        first_word_of: dict[str, str] = {}
        for word in words:
            if (other := first_word_of.setdefault(self.respelled.get(word, word), word)) != word:
                raise InputError(
                    f'"{other}" and "{word}" are one word in {self.name}. List only one of them.'
                )

    def digest(self) -> str:
        """Identifies the vectors that were used, also where they came from no file."""
        return hashlib.sha256(self.rows(sorted(self.vectors)).tobytes()).hexdigest()


def embed(
    sources: Any, words: Iterable[str], *, templates: Names, lowercase: bool, names: Names
) -> list[Embedding]:
    """Look `words` up in each of `sources`."""
    sentences = tuple(as_names(templates))
    for sentence in sentences:
        if "{}" not in sentence:
            raise InputError(
                f'The template "{sentence}" has no {{}} for the word. Write it like "This is {{}}."'
            )
    asked = {word: word.lower() if lowercase else word for word in sorted(set(words))}
    given = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not given:
        raise InputError("No vectors were given. Give a vector file or the name of a sentence encoder.")
    embeddings = [embedding for source in given for embedding in _embed_one(source, asked, sentences)]
    if sentences and all(embedding.templates is None for embedding in embeddings):
        raise InputError("--template needs a sentence encoder: word vectors are the same in every sentence.")
    return _named(embeddings, as_names(names))


def _embed_one(source: Any, asked: Mapping[str, str], templates: tuple[str, ...]) -> Iterator[Embedding]:
    wanted = {
        form for word in asked.values() for case in (word, word.lower()) for form in _spellings(case, True)
    }
    table = getattr(source, "wv", source)  # a gensim model
    if isinstance(source, str | os.PathLike):
        if _is_vector_file(source):
            yield from (
                _look_up(found, asked) for found in read_vectors(Path(source), wanted, set(asked.values()))
            )
        else:
            yield _encode(Path(source).name, load_encoder(os.fspath(source)), asked, templates)
    elif isinstance(table, Mapping) or hasattr(table, "key_to_index"):
        # Only the vocabulary counts: fastText would make up a vector for any string.
        tokens = getattr(table, "key_to_index", table)
        found = {token: table[token] for token in wanted if token in tokens}
        yield _look_up(Vocabulary("vectors", found, list(map(str, islice(tokens, SAMPLE)))), asked)
    elif callable(encoder := getattr(source, "encode", source)):
        name = getattr(source, "__name__", type(source).__name__).replace("<lambda>", "function")
        yield _encode(name, encoder, asked, templates)
    else:
        raise InputError(
            f"A {type(source).__name__} holds no vectors that can be read. "
            "Give a file, a model's name, gensim vectors, a mapping or a function."
        )


def _is_vector_file(source: str | os.PathLike[str]) -> bool:
    """A mistyped file name must not be sent to a model hub."""
    path = Path(source)
    named_so = path.suffix.lower() in (*SUFFIXES, ".gz", ".zip", ".bz2", ".xz") or str(source).startswith(
        (".", "/", "~")
    )
    return not path.is_dir() and (path.exists() or named_so or not isinstance(source, str))


def _spellings(word: str, unaccented: bool) -> list[str]:
    forms = [word, "_".join(word.split())]
    return forms + [_without_accents(form) for form in forms if unaccented]


def _without_accents(word: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)))


def _look_up(vocabulary: Vocabulary, asked: Mapping[str, str]) -> Embedding:
    """Letter case counts, since Bill is not bill, unless the vocabulary has no capitals. So do accents."""
    usable = _unit_vectors(vocabulary.vectors, vocabulary.name)
    uncased = sum(token[:1].isupper() for token in vocabulary.sample) < RARE * len(vocabulary.sample)
    accented = sum(token != _without_accents(token) for token in vocabulary.sample if not token.isascii())
    unaccented = accented < RARE * len(vocabulary.sample)
    tokens, in_lower_case = {}, set()
    for word, form in asked.items():
        as_typed, lowered = (
            [t for t in _spellings(case, unaccented) if t in usable] for case in (form, form.lower())
        )
        if as_typed or (lowered and uncased):
            tokens[word] = (as_typed or lowered)[0]
        elif lowered:
            in_lower_case.add(word)
    return Embedding(
        vocabulary.name,
        {word: usable[token] for word, token in tokens.items()},
        {word: token for word, token in tokens.items() if token != word},
        frozenset(in_lower_case),
    )


def _encode(name: str, encoder: Encoder, asked: Mapping[str, str], templates: tuple[str, ...]) -> Embedding:
    """A word's vector is the mean direction of its sentences, so more templates add no false certainty."""
    sentences = {
        word: [template.replace("{}", form) for template in templates or ["{}"]]
        for word, form in asked.items()
    }
    texts = sorted({text for texts in sentences.values() for text in texts})
    answer: Any = encoder(texts)
    if not hasattr(answer, "__len__") or len(answer) != len(texts):
        raise InputError(
            f"{name} was given a list of {count(len(texts), 'text')}, and must return one vector for each."
        )
    rows = answer.detach().cpu().float().numpy() if hasattr(answer, "detach") else answer
    usable = _unit_vectors(dict(zip(texts, rows, strict=True)), name)
    means = {
        word: np.mean([usable[text] for text in texts], axis=0)
        for word, texts in sentences.items()
        if all(text in usable for text in texts)
    }
    respelled = {word: form for word, form in asked.items() if form != word}
    return Embedding(name, _unit_vectors(means, name), respelled, templates=templates)


def _unit_vectors(vectors: Mapping[str, Any], name: str) -> dict[str, Floats]:
    """A vector of zeros, or one that is not finite, has no direction: its word is missing."""
    words = [word for word, vector in vectors.items() if vector is not None]
    if not words:
        return {}
    try:
        rows = np.array([vectors[word] for word in words], dtype=float)
    except (TypeError, ValueError):
        rows = np.zeros(0)
    if rows.ndim != 2:
        raise InputError(f"The vectors of {name} must be lists of numbers, all of one length.")
    with np.errstate(all="ignore"):
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    usable = np.isfinite(rows).all(axis=1) & rows.any(axis=1)
    return {word: row for word, row, kept in zip(words, rows, usable, strict=True) if kept}


def _named(embeddings: list[Embedding], names: Sequence[str]) -> list[Embedding]:
    if names and len(names) != len(embeddings):
        raise InputError(
            f"Give --name once for each of the {count(len(embeddings), 'embedding')}, or not at all."
        )
    names = names or [embedding.name for embedding in embeddings]
    uses = Counter(names)
    return [
        replace(embedding, name=name if uses[name] == 1 else f"{name} {number}")
        for number, (embedding, name) in enumerate(zip(embeddings, names, strict=True), start=1)
    ]
