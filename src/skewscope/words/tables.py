"""The results as tables. What could not be measured is null."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from skewscope.words.comparison import Comparison
from skewscope.words.embeddings import Embedding
from skewscope.words.facts import FactTest

_TEXT, _NUMBER, _FLAG, _WORDS = pl.String(), pl.Float64(), pl.Boolean(), pl.List(pl.String)


def weat_table(results: Sequence[Comparison]) -> pl.DataFrame:
    def row(result: Comparison) -> dict[str, Any]:
        known = {"p_adjusted": result.p_adjusted, "missing": result.missing, "verdict": result.verdict}
        if m := result.measures:
            known |= {"effect_size": m.effect_size, "low": m.low, "high": m.high, "statistic": m.statistic}
            known |= {"p": m.tail.p, "exact": m.tail.exact, "p_error": m.tail.error}
        return {"embedding": result.embedding, "test": result.test.name} | known

    numbers = dict.fromkeys(("effect_size", "low", "high", "statistic", "p", "p_adjusted"), _NUMBER)
    rest = {"verdict": _TEXT, "exact": _FLAG, "p_error": _NUMBER, "missing": _WORDS}
    return pl.DataFrame(map(row, results), {"embedding": _TEXT, "test": _TEXT, **numbers, **rest})


def key_word_table(results: Sequence[Comparison]) -> pl.DataFrame:
    rows = [
        (result.embedding, result.test.name, m.key.word, m.key.effect_size, m.key.p, result.carried)
        for result in results
        if (m := result.measures)
    ]
    names = dict.fromkeys(("embedding", "test", "word"), _TEXT)
    schema = {**names, "effect_without": _NUMBER, "p_without": _NUMBER, "carries": _FLAG}
    return pl.DataFrame(rows, schema, orient="row")


def word_table(embeddings: Sequence[Embedding], results: Sequence[Comparison]) -> pl.DataFrame:
    by_name = {embedding.name: embedding for embedding in embeddings}
    rows = []
    for result in results:
        embedding, m = by_name[result.embedding], result.measures
        for role, words in result.test.sets.items():
            for word in sorted(words.words):
                token = embedding.respelled.get(word, word) if word in embedding.vectors else None
                measured = (
                    (m.associations.get((role, word)), m.effects_without.get((role, word)))
                    if m
                    else (None, None)
                )
                rows.append((result.embedding, result.test.name, role, word, token, *measured))
    names = dict.fromkeys(("embedding", "test", "set", "word", "found_as"), _TEXT)
    return pl.DataFrame(rows, {**names, "association": _NUMBER, "effect_without": _NUMBER}, orient="row")


def correlation_table(results: Sequence[FactTest]) -> pl.DataFrame:
    rows = [
        {"embedding": result.embedding, "fact": one.fact, "words": one.words, "missing": result.missing}
        | {"p_adjusted": one.p_adjusted, "verdict": one.verdict}
        | (asdict(one.correlation) if one.correlation else {})
        for result in results
        for one in result.agreements
    ]
    numbers = dict.fromkeys(("r", "low", "high", "p", "p_adjusted"), _NUMBER)
    rest = {"verdict": _TEXT, "words": pl.Int64(), "missing": _WORDS}
    return pl.DataFrame(rows, {"embedding": _TEXT, "fact": _TEXT, **numbers, **rest})


def wefat_table(results: Sequence[FactTest]) -> pl.DataFrame:
    def rows(result: FactTest) -> pl.DataFrame:
        own = {"embedding": result.embedding, "word": result.words, "association": result.associations}
        figures = {
            f"{one.fact} (fact)" if one.fact in own else one.fact: one.figures for one in result.agreements
        }
        return pl.DataFrame(own | figures, nan_to_null=True).sort(
            "association", descending=True, nulls_last=True, maintain_order=True
        )

    return pl.concat(map(rows, results))
