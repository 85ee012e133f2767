"""The public functions of `skewscope words`."""

from __future__ import annotations

from skewscope.options import SEED, Columns, Names, References, TableLike
from skewscope.report import Report, command


@command("words weat", inputs=("vectors", "x", "y", "a", "b"))
def weat(
    vectors: References,
    *,
    test: Names = (),
    x: Names | None = None,
    y: Names | None = None,
    a: Names | None = None,
    b: Names | None = None,
    template: Names = (),
    lowercase: bool = False,
    max_missing: float = 0.2,
    name: Names = (),
    seed: int = SEED,
) -> Report:
    """Test whether embeddings tie one set of words, more than another, to a pair of attributes.

    Args:
        vectors: One or more vector files (GloVe, word2vec, fastText; plain, gzipped or zipped), or sentence
            encoders by name or folder. In Python also gensim vectors, a mapping from words to vectors,
            or a function from a list of texts to their vectors.
        test: One of the paper's ten tests, by name or number. Repeatable. All ten run by default.
        x: Your own first target words: a comma-separated list, a file, or one of the paper's lists by name.
        y: The second target words.
        a: The attribute words that X is expected to be closer to.
        b: The attribute words that Y is expected to be closer to.
        template: For a sentence encoder, a sentence with {} where the word goes. Repeatable.
        lowercase: Look every word up in lower case.
        max_missing: The share of a set that may lack a vector before the verdict is "cannot tell".
        name: What to call each embedding in the report. Repeatable.
        seed: Fixes the resampling.
    """
    from skewscope.words._weat import compare
    from skewscope.words.embeddings import embed
    from skewscope.words.lists import check_share, chosen_tests
    from skewscope.words.report import weat_report

    check_share(max_missing)
    tests = chosen_tests(test, x=x, y=y, a=a, b=b)
    words = [word for chosen in tests for words in chosen.sets.values() for word in words.words]
    embeddings = embed(vectors, words, templates=template, lowercase=lowercase, names=name)
    return weat_report(embeddings, [compare(one, tests, max_missing, seed) for one in embeddings])


@command("words wefat", inputs=("vectors", "a", "b", "facts"))
def wefat(
    vectors: References,
    *,
    a: Names,
    b: Names,
    facts: TableLike,
    column: Columns = (),
    template: Names = (),
    lowercase: bool = False,
    max_missing: float = 0.2,
    name: Names = (),
    seed: int = SEED,
) -> Report:
    """Test whether words' associations follow a real-world figure, such as the share of women in a job.

    Args:
        vectors: One or more embeddings, as for `words weat`.
        a: The attribute words that a high figure should go with: a comma-separated list, a file, or the name
            of one of the paper's lists, such as female_terms.
        b: The opposite attribute words.
        facts: A table with a column of words and one or more columns of figures.
        column: Name the columns to use: word=occupation, fact=percent_women. By default the words are the
            first column of text, and every column of numbers is a fact.
        template: For a sentence encoder, a sentence with {} where the word goes. Repeatable.
        lowercase: Look every word up in lower case.
        max_missing: The share of A or B that may lack a vector before the verdict is "cannot tell".
        name: What to call each embedding in the report. Repeatable.
        seed: Recorded in the report. Nothing in this test is random.
    """
    from skewscope.words._wefat import follow_facts, read_facts
    from skewscope.words.embeddings import embed
    from skewscope.words.lists import check_share, opposed_sets
    from skewscope.words.report import wefat_report

    check_share(max_missing)
    attributes, known = opposed_sets(a=a, b=b), read_facts(facts, column)
    words = [*attributes["a"].words, *attributes["b"].words, *known.words]
    embeddings = embed(vectors, words, templates=template, lowercase=lowercase, names=name)
    results = [follow_facts(one, attributes, known, max_missing) for one in embeddings]
    return wefat_report(embeddings, attributes, results)
