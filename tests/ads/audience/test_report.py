import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from skewscope import ads
from skewscope.errors import InputError

COLUMNS = [
    "sensitive",
    "group",
    "group_size",
    "targeted",
    "recall",
    "rep_ratio",
    "low",
    "high",
    "disparity",
    "verdict",
]


def people(**groups):
    rows = [(name, at < hit) for name, (hit, size) in groups.items() for at in range(size)]
    return pl.DataFrame(rows, ["group", "hit"], orient="row")


def measure(frame, **options):
    rows = ads.audience(frame, target="hit", sensitive="group", **options).tables["audience"]
    return {row["group"]: row for row in rows.iter_rows(named=True)}


@pytest.mark.parametrize(
    ("a", "b", "options", "verdict"),
    [
        ((600, 1000), (300, 1000), {}, "over"),
        ((100, 1000), (300, 1000), {}, "under"),
        ((500, 1000), (500, 1000), {}, "within"),
        ((26, 40), (18, 40), {}, "cannot tell"),
        ((600, 1000), (300, 1000), {"threshold": 3}, "within"),
        ((1, 31), (1, 20_000), {"min_cell": 0}, "cannot tell"),
    ],
)
def test_the_verdict_is_judged_on_the_interval(a, b, options, verdict):
    assert measure(people(a=a, b=b), **options)["a"]["verdict"] == verdict


def test_an_unknown_group_has_its_own_row_and_is_not_among_the_others():
    frame = pl.concat([people(a=(50, 100), b=(25, 100), Unknown=(100, 100)), people(**{"": (100, 100)})])
    rows = measure(frame)
    assert (rows["a"]["rep_ratio"], rows["b"]["disparity"]) == (2, 2)
    assert (rows["unknown"]["group_size"], rows["unknown"]["rep_ratio"]) == (200, pytest.approx(1 / 0.375))


def test_spellings_of_one_group_are_one_group():
    rows = measure(people(**{"Female": (20, 60), " female": (20, 40), "male": (10, 100)}))
    assert (rows["Female"]["group_size"], rows["Female"]["rep_ratio"]) == (100, 4)


def test_the_relevant_audience_can_explain_a_skew_away(crowd):
    def verdicts(**options):
        rows = ads.audience(crowd, target="yoga AND (a OR noise0)", sensitive="sex", **options).tables[
            "audience"
        ]
        return rows["verdict"].to_list(), rows["group_size"].sum()

    assert verdicts() == (["over", "under"], 6000)
    assert verdicts(relevant="yoga") == (["within", "within"], crowd["yoga"].sum())


def test_intersections_are_measured_on_request(crowd):
    rows = ads.audience(crowd, target="yoga", sensitive=["sex", "race"], intersect=True).tables["audience"]
    row, theirs = rows.filter(group="female & x").row(0, named=True), crowd.filter(sex="female", race="x")
    assert (row["sensitive"], row["group_size"], row["targeted"]) == (
        "sex & race",
        len(theirs),
        theirs["yoga"].sum(),
    )
    assert rows.height == 2 + 3 + 6


def test_a_withheld_count_still_gets_its_verdict_and_cannot_be_told_from_another():
    reports = [
        ads.audience(people(a=(few, 1000), b=(503 - few, 1000)), target="hit", sensitive="group")
        for few in (3, 8)
    ]
    rows = reports[0].tables["audience"]
    assert rows["verdict"].to_list() == ["under", "over"]
    assert rows["targeted"].null_count() == rows["rep_ratio"].null_count() == 2
    assert_frame_equal(rows, reports[1].tables["audience"])
    assert (reports[0].summary, reports[0].findings) == (reports[1].summary, reports[1].findings)


def test_a_tiny_group_is_not_even_named():
    frame = people(a=(50, 100), b=(40, 100), zoroastrian=(1, 2))
    assert "zoroastrian" not in ads.audience(frame, target="hit", sensitive="group").html()
    assert measure(frame, min_cell=0)["zoroastrian"]["targeted"] == 1


def test_the_command_prints_strict_json_and_fails_on_a_finding(cli, tmp_path):
    people(a=(100, 100), b=(0, 100)).write_csv(path := tmp_path / "people.csv")
    outcome = cli(
        "ads", "audience", path, "--target", "hit", "--sensitive", "GROUP", "--json", "--fail-on-finding"
    )
    assert outcome.status == 3
    assert list(outcome.json["tables"]["audience"][0])[:10] == COLUMNS
    assert "leaves out the group b: it reaches 0% of them and 100%" in outcome.json["findings"][0]["text"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitive": "sex"}, "Say who is targeted"),
        ({"target": "yoga"}, "--sensitive sex"),
        ({"target": "yoga", "sensitive": "sexx"}, "Did you mean sex"),
        ({"target": "sex = 'f'", "sensitive": "race"}, "true of nobody"),
        ({"target": "yoga", "sensitive": "person"}, "6,000 different values"),
        ({"target": "yoga", "sensitive": "sex", "threshold": 0.8}, "1 or more"),
        ({"target": "yoga", "sensitive": "sex", "intersect": True}, "at least two"),
    ],
)
def test_a_faulty_request_names_its_cause(crowd, options, message):
    with pytest.raises(InputError, match=message):
        ads.audience(crowd, **options)


def test_raw_census_codes_with_a_letter_for_missing_can_be_compared(data):
    report = ads.audience(data / "pop_acs_nist/national2019.csv.gz", target="INDP = 8470", sensitive="SEX")
    assert report.tables["audience"].select("group", "targeted").rows() == [("1", 13), ("2", 163)]


def test_a_small_cell_of_an_intersection_does_not_follow_from_its_margins():
    counts = {("f", "x"): 3, ("m", "x"): 40, ("f", "y"): 50, ("m", "y"): 60, ("f", "z"): 11, ("m", "z"): 12}
    frame = pl.DataFrame(
        [(*cell, at < hits) for cell, hits in counts.items() for at in range(100)],
        ["sex", "race", "hit"],
        orient="row",
    )
    rows = ads.audience(frame, target="hit", sensitive=["sex", "race"], intersect=True).tables["audience"]
    hidden = [name.split(" & ") for name in rows.filter("withheld")["group"]]
    assert ["f", "x"] in hidden
    assert all(sum(name in cell for cell in hidden) != 1 for name in "fmxyz")
    assert len(hidden) == 4


def test_survey_weights_give_the_ratio_of_repeated_rows_and_a_wider_interval(crowd):
    people = crowd.with_columns(w=1 + 3 * pl.col("gym") * pl.col("a"))
    repeated = people[np.repeat(np.arange(people.height), people["w"])].drop("person")
    weighted, plain = (
        ads.audience(table, target="yoga", sensitive="sex", **more).tables["audience"].row(0, named=True)
        for table, more in ((people, {"weight": "w"}), (repeated, {}))
    )
    assert weighted["rep_ratio"] == pytest.approx(plain["rep_ratio"])
    assert weighted["low"] < plain["low"] < plain["high"] < weighted["high"]
