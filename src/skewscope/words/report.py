"""The reports of WEAT and WEFAT: their sentences and tables. What could not be measured is null."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import polars as pl

from skewscope.report import Figure, Finding, Report
from skewscope.stats.effect_sizes import RESAMPLES
from skewscope.stats.subset_sums import DRAWS
from skewscope.stats.verdicts import CANNOT_TELL
from skewscope.text import count, interval, listing
from skewscope.words import charts
from skewscope.words._weat import ASSOCIATED, NOT_DETECTED, Comparison
from skewscope.words._wefat import Agreement, FactTest
from skewscope.words.embeddings import Embedding
from skewscope.words.lists import WordSet

_TEXT, _NUMBER, _FLAG, _WORDS = pl.String(), pl.Float64(), pl.Boolean(), pl.List(pl.String)
_MEANING = (
    "An association describes these word lists in these vectors. It does not show how a system that uses "
    "the vectors behaves, nor what anyone believes, and none detected does not show that there is none."
)
_SOURCE = (
    "Caliskan, Bryson and Narayanan (2017), Semantics derived automatically from language corpora contain "
    "human-like biases, Science 356(6334), 183–186."
)
_WEAT_METHOD = [
    f"The Word-Embedding Association Test and its ten tests are from {_SOURCE} A word's association is "
    "its mean cosine with A minus its mean cosine with B. The effect size is the mean association of X minus "
    "that of Y, over the sample standard deviation of all. The statistic is X's sum minus Y's.",
    "p is one-sided: the share of all splits of the words into sets of these sizes, the observed one "
    "included, with a statistic at least as large. It is counted exactly for up to 20 and 20 words. Beyond "
    f"that it is estimated from {DRAWS:,} splits by importance sampling, and p_error is its standard error. "
    "p_adjusted is Holm's correction over the tests of one embedding.",
    f"The 95% interval comes from {RESAMPLES:,} resamples of the words of X and Y, as a t interval on "
    "Fisher's scale. A and B are held fixed. It is two-sided, and can include 0 when p is below 0.05.",
    _MEANING,
]
_WEFAT_METHOD = [
    f"The Word-Embedding Factual Association Test is from {_SOURCE} A word's association is its mean cosine "
    "with A minus its mean cosine with B, over the sample standard deviation of all its cosines.",
    "r is Pearson's correlation over the words that have both a vector and a figure. Its 95% interval is "
    "the wider of Fisher's and the jackknife's. p is two-sided, and p_adjusted is Holm's "
    "correction over the facts of one embedding.",
    _MEANING,
]


def weat_report(embeddings: Sequence[Embedding], by_embedding: Sequence[Sequence[Comparison]]) -> Report:
    results = [result for results in by_embedding for result in results]
    told = [result for result in results if result.measures]
    weat = _weat_table(results)
    figures = [
        Figure(
            "How strong is each association?",
            "Effect sizes with 95% intervals. Above 0, X is closer to A, and Y to B.",
            partial(charts.effect_panels, weat),
        ),
        Figure(
            "Which words make it?",
            f"Each target word's association. Of more than {charts.MOST_BARS}, evenly spaced ones.",
            partial(charts.word_panels, told, name_embedding=len(embeddings) > 1),
        ),
    ]
    return Report(
        "What do these embeddings associate?",
        {
            "weat": weat,
            "key_words": _key_word_table(results),
            "words": _word_table(embeddings, results),
        },
        findings=[_association(result) for result in told if result.verdict == ASSOCIATED],
        summary=[line for results in by_embedding for line in _weat_summary(results)],
        warnings=[
            line
            for embedding, results in zip(embeddings, by_embedding, strict=True)
            for line in _weat_warnings(embedding, results)
        ],
        figures=figures if told else [],
        method=_WEAT_METHOD + list(_templates(embeddings)),
        captions={
            "weat": "One row for each test.",
            "key_words": "The word whose removal lowers each effect size most, and the result without it.",
            "words": "Every word: how it was found, its association, and the effect size without it.",
        },
        context=listing(embedding.name for embedding in embeddings),
        provenance={"vectors_used": {embedding.name: embedding.digest() for embedding in embeddings}},
    )


def wefat_report(
    embeddings: Sequence[Embedding], attributes: Mapping[str, WordSet], results: Sequence[FactTest]
) -> Report:
    pairs = [(result, one) for result in results for one in result.agreements]
    sentences = [(one, _agreement(result, one, attributes)) for result, one in pairs]
    figure = Figure(
        "Do the associations follow the facts?",
        "One dot for each word, with the least-squares line.",
        partial(charts.fact_panels, results, attributes),
    )
    return Report(
        "Do these embeddings follow the facts?",
        {"correlation": _correlation_table(results), "wefat": _wefat_table(results)},
        findings=[
            Finding("follows_fact", text, "correlation", {"fact": one.fact})
            for one, text in sentences
            if one.verdict == ASSOCIATED
        ],
        summary=[
            *map(_coverage, embeddings, results),
            *(t for one, t in sentences if one.verdict != ASSOCIATED),
        ],
        warnings=[
            line
            for embedding, result in zip(embeddings, results, strict=True)
            for line in (
                *_lookup_warnings(embedding, result.missing),
                *_targets_among_attributes(embedding.name, result.words, attributes.values()),
            )
        ],
        figures=[figure] if any(one.correlation for _, one in pairs) else [],
        method=_WEFAT_METHOD + list(_templates(embeddings)),
        captions={
            "correlation": "One row for each column of figures.",
            "wefat": "Each word's normalised association, beside its figures.",
        },
        context=listing(embedding.name for embedding in embeddings),
        provenance={"vectors_used": {embedding.name: embedding.digest() for embedding in embeddings}},
    )


def _association(result: Comparison) -> Finding:
    assert result.measures
    m, (x, y, a, b) = result.measures, (words.label for words in result.test.sets.values())
    return Finding(
        "association",
        f"In {result.embedding}, {x} lean more than {y} towards {a} rather than {b} "
        f"(effect size {_estimate(m.effect_size, m.low, m.high)}; "
        f"one-sided adjusted p {result.p_adjusted:.2g}; {result.test.name}).",
        "weat",
        {"embedding": result.embedding, "test": result.test.name},
    )


def _weat_summary(results: Sequence[Comparison]) -> Iterator[str]:
    name, verdicts = results[0].embedding, [result.verdict for result in results]
    tally = (f"{verdicts.count(v)} {v}" for v in (ASSOCIATED, NOT_DETECTED, CANNOT_TELL) if v in verdicts)
    yield f"{name}, {count(len(results), 'test')}: {', '.join(tally)}."
    for result in results:
        if (m := result.measures) and result.verdict == NOT_DETECTED:
            effect = f"effect size {_estimate(m.effect_size, m.low, m.high)}"
            remark = " It points the other way, which the one-sided p does not test." if m.high < 0 else ""
            yield f"{result.test.name}: not detected ({effect}; adjusted p {result.p_adjusted:.2g}).{remark}"


def _weat_warnings(embedding: Embedding, results: Sequence[Comparison]) -> Iterator[str]:
    for result in results:
        where = f"{embedding.name}, {result.test.name}"
        if result.obstacle:
            yield f"{where}: cannot tell, because {result.obstacle}."
        elif result.missing:
            yield f"{where}: measured without {listing(result.missing, 8)}, for which there is no vector."
        if result.measures:
            x, y, a, b = result.test.sets.values()
            yield from _targets_among_attributes(where, [*x.words, *y.words], [a, b])
        if result.measures and result.carried:
            key = result.measures.key
            yield (
                f'{where}: the result hinges on "{key.word}". '
                f"Without it the effect size is {key.effect_size:.2f} and p is {key.p:.2g}."
            )
    yield from _lookup_warnings(embedding, [])


def _targets_among_attributes(
    where: str, targets: Sequence[str], attributes: Iterable[WordSet]
) -> Iterator[str]:
    if both := sorted({word for one in attributes for word in one.words}.intersection(targets)):
        yield (
            f"{where}: the attributes also hold {listing(both)}, and a word's likeness to itself passes for "
            "an association. Keep each word in one list."
        )


def _lookup_warnings(embedding: Embedding, missing: Sequence[str]) -> Iterator[str]:
    name = embedding.name
    if missing:
        yield f"{name} has no vector for {count(len(missing), 'word')}: {listing(missing, 8)}."
    if lower := sorted(embedding.in_lower_case):
        yield (
            f"{name} has {count(len(lower), 'missing word')} in lower case ({listing(lower, 3)}). "
            "That can be another word, as bill is to Bill; if it is not, add --lowercase."
        )
    if respelled := [f"{word} as {token}" for word, token in embedding.respelled.items()]:
        yield f"In {name}, {count(len(respelled), 'word')} had another spelling: {listing(respelled, 3)}."


def _coverage(embedding: Embedding, result: FactTest) -> str:
    found = sum(word in embedding.vectors for word in result.words)
    return (
        f"{embedding.name} has a vector for {found:,} of the {count(len(result.words), 'word')} with facts."
    )


def _agreement(result: FactTest, one: Agreement, attributes: Mapping[str, WordSet]) -> str:
    if not (c := one.correlation):
        return f"{result.embedding}, {one.fact}: cannot tell, because {one.obstacle}."
    trend = (
        "was not found to follow" if one.verdict != ASSOCIATED else "rises with" if c.r > 0 else "falls with"
    )
    return (
        f"In {result.embedding}, a word's lean towards {attributes['a'].label} rather than "
        f"{attributes['b'].label} {trend} {one.fact} "
        f"(r = {_estimate(c.r, c.low, c.high)}; {one.words:,} words)."
    )


def _estimate(value: float, low: float, high: float) -> str:
    return f"{value:.2f}, {interval(f'{low:.2f}', f'{high:.2f}')}".replace("-", "−")


def _templates(embeddings: Sequence[Embedding]) -> Iterator[str]:
    for embedding in embeddings:
        if embedding.templates:
            sentences = listing((f'"{template}"' for template in embedding.templates), 10)
            yield f"In {embedding.name}, a word's vector is the mean direction of the sentences {sentences}."


def _weat_table(results: Sequence[Comparison]) -> pl.DataFrame:
    def row(result: Comparison) -> dict[str, Any]:
        known = {"p_adjusted": result.p_adjusted, "missing": result.missing, "verdict": result.verdict}
        if m := result.measures:
            known |= {"effect_size": m.effect_size, "low": m.low, "high": m.high, "statistic": m.statistic}
            known |= {"p": m.tail.p, "exact": m.tail.exact, "p_error": m.tail.error}
        return {"embedding": result.embedding, "test": result.test.name} | known

    numbers = dict.fromkeys(("effect_size", "low", "high", "statistic", "p", "p_adjusted"), _NUMBER)
    rest = {"verdict": _TEXT, "exact": _FLAG, "p_error": _NUMBER, "missing": _WORDS}
    return pl.DataFrame(map(row, results), {"embedding": _TEXT, "test": _TEXT, **numbers, **rest})


def _key_word_table(results: Sequence[Comparison]) -> pl.DataFrame:
    rows = [
        (result.embedding, result.test.name, m.key.word, m.key.effect_size, m.key.p, result.carried)
        for result in results
        if (m := result.measures)
    ]
    names = dict.fromkeys(("embedding", "test", "word"), _TEXT)
    schema = {**names, "effect_without": _NUMBER, "p_without": _NUMBER, "carries": _FLAG}
    return pl.DataFrame(rows, schema, orient="row")


def _word_table(embeddings: Sequence[Embedding], results: Sequence[Comparison]) -> pl.DataFrame:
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


def _correlation_table(results: Sequence[FactTest]) -> pl.DataFrame:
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


def _wefat_table(results: Sequence[FactTest]) -> pl.DataFrame:
    def rows(result: FactTest) -> pl.DataFrame:
        fixed = {"embedding": result.embedding, "word": result.words, "association": result.associations}
        figures = {
            f"{one.fact} (fact)" if one.fact in fixed else one.fact: one.figures for one in result.agreements
        }
        return pl.DataFrame(fixed | figures, nan_to_null=True).sort(
            "association", descending=True, nulls_last=True, maintain_order=True
        )

    return pl.concat(map(rows, results))
