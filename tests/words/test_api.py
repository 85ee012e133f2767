import numpy as np
import polars as pl
import pytest

from skewscope.errors import InputError
from skewscope.words import weat, wefat
from tests.words.files import as_text


def only_row(report, table="weat"):
    (row,) = report.tables[table].to_dicts()
    return row


def test_the_command_finds_a_planted_association(cli, vectors, sets, tmp_path):
    (tmp_path / "v.txt").write_bytes(as_text(vectors))
    (tmp_path / "x.txt").write_text("\n".join(sets["x"]))
    own = [part for role in "yab" for part in (f"--{role}", ", ".join(sets[role]))]
    page = tmp_path / "report.html"
    outcome = cli(
        "words",
        "weat",
        tmp_path / "v.txt",
        "--x",
        tmp_path / "x.txt",
        *own,
        "--json",
        "--fail-on-finding",
        "--out",
        page,
    )
    (row,) = outcome.json["tables"]["weat"]
    assert (outcome.status, row["verdict"], row["p"], row["exact"]) == (3, "associated", 1 / 924, True)
    assert f"effect size {row['effect_size']:.2f}" in outcome.json["findings"][0]["text"]
    assert set(outcome.json["provenance"]["inputs"]) == {"vectors", "x"}
    assert ">x3</text>" in page.read_text()


def test_the_order_of_the_words_changes_nothing(vectors, sets):
    backwards = {role: words[::-1] for role, words in sets.items()}
    for name, table in weat(vectors, **sets).tables.items():
        assert table.equals(weat(vectors, **backwards).tables[name])


def test_an_association_the_other_way_is_pointed_out(vectors, sets):
    report = weat(vectors, **sets | {"a": sets["b"], "b": sets["a"]})
    assert (only_row(report)["verdict"], only_row(report)["p"], report.findings) == ("not detected", 1, [])
    assert "the other way" in report.summary[-1]


def test_a_missing_word_is_listed_and_the_other_set_is_not_trimmed(vectors, sets):
    del vectors["x0"]
    report = weat(vectors, **sets)
    assert (only_row(report)["missing"], only_row(report)["p"]) == (["x0"], 1 / 462)
    assert "x0" in report.warnings[0]


def test_too_many_missing_words_give_no_number(vectors, sets):
    del vectors["b0"], vectors["b1"]
    report = weat(vectors, **sets)
    row = only_row(report)
    assert (row["verdict"], row["effect_size"], row["p"], report.findings) == ("cannot tell", None, None, [])
    assert "2 of 6" in report.warnings[0]
    assert "cannot tell" in report.html()
    assert only_row(weat(vectors, **sets, max_missing=0.5))["verdict"] == "associated"


def test_words_that_are_all_alike_give_no_number(vectors, sets):
    alike = vectors | dict.fromkeys(sets["x"] + sets["y"], vectors["x0"])
    assert only_row(weat(alike, **sets))["verdict"] == "cannot tell"


def test_two_spellings_of_one_token_are_refused(vectors, sets):
    with pytest.raises(InputError, match="are one word"):
        weat(vectors, **sets | {"y": [*sets["y"], "X0"]})


def test_the_word_that_carries_a_result_is_named(vectors, sets):
    assert only_row(weat(vectors, **sets), "key_words")["carries"] is False
    for word in sets["a"][1:] + sets["b"]:
        vectors[word] = np.eye(12)[1]
    report = weat(vectors, **sets)
    assert (only_row(report, "key_words")["word"], only_row(report, "key_words")["carries"]) == ("a0", True)
    assert '"a0"' in report.warnings[0]


def test_the_tests_of_the_paper_that_lack_their_names_cannot_tell(shared_data):
    table = weat(shared_data / "words/word2vec_weat.txt.gz").tables["weat"]
    assert table.filter(verdict="cannot tell")["test"].to_list() == [
        "race_names",
        "race_resumes",
        "race_resumes_short",
    ]
    assert table.filter(test="instruments_weapons")["missing"].to_list() == [["axe"]]


@pytest.fixture
def follow(vectors, sets):
    return lambda facts, **options: wefat(vectors, a=sets["a"], b=sets["b"], facts=facts, **options)


@pytest.fixture
def facts(sets):
    return pl.DataFrame(
        {"job": [*sets["x"], *sets["y"], "absent"], "women": [*range(80, 86), *range(10, 17)]}
    )


def test_wefat_finds_a_planted_correlation_and_lists_what_is_missing(follow, facts):
    report = follow(facts)
    row = only_row(report, "correlation")
    assert (row["words"], row["missing"], row["verdict"]) == (12, ["absent"], "associated")
    both = report.tables["wefat"].drop_nulls()
    assert row["r"] == pytest.approx(np.corrcoef(both["association"], both["women"])[0, 1])
    assert "rises with women" in report.findings[0].text
    assert f"r = {row['r']:.2f}</text>" in report.html()


def test_facts_as_a_spreadsheet_saves_them_give_the_same_result(follow, facts, tmp_path):
    lines = [f"{n};{women},0;{job}" for n, (job, women) in enumerate(facts.reverse().rows())]
    (tmp_path / "facts.csv").write_text("\n".join(["Share of women", "", ";women;Job", *lines, ";;"]))
    assert follow(tmp_path / "facts.csv").tables["correlation"].equals(follow(facts).tables["correlation"])


def test_row_numbers_are_no_fact_and_codes_are_no_words(follow, facts):
    table = facts.select(id=pl.int_range(pl.len()), code=pl.format("29-{}", "women"), Beruf="job")
    row = only_row(follow(table.hstack(facts.select(pl.col("women").alias("2020")))), "correlation")
    assert row == only_row(follow(facts), "correlation") | {"fact": "2020"}


def test_a_target_that_is_also_an_attribute_is_pointed_out(vectors, sets):
    report = weat(vectors, **sets | {"a": [*sets["a"], "x0"]})
    assert "the attributes also hold x0" in report.warnings[0]


def test_each_column_of_figures_is_tested_unless_one_is_named(follow, facts):
    facts = facts.with_columns(men=100 - pl.col("women"), year=2015)
    table = follow(facts).tables["correlation"]
    assert table["verdict"].to_list() == ["associated", "associated", "cannot tell"]
    assert table["p_adjusted"][0] == pytest.approx(2 * table["p"][0])
    assert only_row(follow(facts, column="fact=MEN"), "correlation")["r"] == pytest.approx(-table["r"][0])


def test_wefat_cannot_tell_from_three_words_or_without_its_attributes(follow, facts, vectors):
    assert only_row(follow(facts.head(3)), "correlation")["verdict"] == "cannot tell"
    del vectors["a0"], vectors["a1"]
    assert follow(facts).tables["wefat"]["association"].null_count() == facts.height


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("job,women\nx0,1\nx1,2\nx0,3\n", (), "line 4.*second time"),
        ("job,women\nx0,1\nx1,2\nx2,3o\n", (), "line 4.*not a number"),
        ("x0,10.5\nx1,2\nx2,3\n", (), "begins with x0 and 10.5.*names the columns"),
        ("job,field\nx0,care\n", (), "no column of numbers"),
        ("job,women\nx0,1\n", "fact=woman", "Did you mean women"),
        ("job,women\nx0,1\n", "value=women", "takes word=COLUMN"),
    ],
)
def test_facts_that_cannot_be_used_are_refused(follow, tmp_path, text, column, cause):
    (tmp_path / "facts.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        follow(tmp_path / "facts.csv", column=column)
