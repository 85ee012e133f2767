import polars as pl
import pytest

from skewscope.errors import InputError
from skewscope.people.predicates import quoted, select
from skewscope.tables.read import read_table

CSV = """Age,State,renter,owns car,zip,income,joined,member
9,NC,1,yes,01234,N,2020-01-05,true
10,va,0,no,27514,"52,000",2021-06-01,false
40,O'Hare,1,NO,27601,900,2022-02-01,true
,NC,,yes,27514,N,2019-12-31,false
"""


@pytest.fixture(params=["file", "frame"])
def table(request, tmp_path):
    (path := tmp_path / "people.csv").write_text(CSV)
    if request.param == "frame":
        return read_table(pl.read_csv(path, schema_overrides={"zip": pl.String}, try_parse_dates=True))
    return read_table(path, coded=True)


@pytest.mark.parametrize(
    ("predicate", "rows"),
    [
        ("age >= 10", [1, 2]),
        ("age > '9'", [1, 2]),
        ("AGE between 9 and 10 and renter", [0]),
        ("age IS NULL", [3]),
        ("state in ('nc', 'VA')", [0, 1, 3]),
        ("upper(state) = 'VA'", [1]),
        ("state = 'O''Hare'", [2]),
        ("renter", [0, 2]),
        ("renter = 1", [0, 2]),
        ("renter = true", [0, 2]),
        ("NOT renter", [1, 3]),
        ('NOT (renter OR "owns car")', [1]),
        ("\"owns car\" = 'no'", [1, 2]),
        ("`owns car` = 1", [0, 3]),
        ("member = 1 AND NOT (age < 18)", [2]),
        ("zip = '01234'", [0]),
        ("zip = 27514", [1, 3]),
        ("zip LIKE '275%'", [1, 3]),
        ("left(zip, 3) = '276'", [2]),
        ("income > 1000", [1]),
        ("income = 'N'", [0, 3]),
        ("age > avg(age)", [2]),
        ("joined >= '2021-01-01'", [1, 2]),
        ("1 = 1", [0, 1, 2, 3]),
    ],
)
def test_a_predicate_selects_the_rows_that_its_writer_means(table, predicate, rows):
    assert select(table, predicate, "--target").members.nonzero()[0].tolist() == rows


@pytest.mark.parametrize(
    ("predicate", "message"),
    [
        ("len('x').real > 0", "cannot be parsed|no column"),
        ("age IN (SELECT age FROM other)", "holds a query"),
        ("age > 1; renter", "cannot be parsed"),
        ("age > 1) OR (renter", "bracket"),
        ("agee > 1", "Did you mean Age"),
        ('state = "NC"', "single quotes"),
        ("state > 3", "is not a number"),
        ("age + 1", "not true or false"),
        ("NOT age", "not a 0/1 column"),
        (" OR ".join(["renter"] * 1000), "200 terms"),
        ("", "cannot be parsed"),
        ("(" * 500 + "renter" + ")" * 500, "nests deeper"),
    ],
)
def test_a_faulty_predicate_is_refused_with_its_cause(table, predicate, message):
    with pytest.raises(InputError, match=message):
        select(table, predicate, "--target")


def test_empty_values_and_values_that_never_occur_are_pointed_out(table):
    warnings = select(table, "age > 9 OR state = 'ny'", "--target").warnings
    assert warnings == [
        "In --target, no row of \"state\" has the value 'ny'.",
        "--target meets an empty value in 1 row; these are not selected.",
    ]


@pytest.mark.parametrize("name", ["plain", "two words", 'say "hi"', "end", "select", "2020", "Añejo"])
def test_any_column_name_can_be_quoted(name):
    table = read_table(pl.DataFrame({name: [0, 1]}))
    assert select(table, quoted(name), "--target").members.tolist() == [False, True]


@pytest.mark.parametrize(
    "predicate", ["renter", "renter = 1", "renter = 'yes'", "renter = TRUE", "renter <> 0"]
)
def test_a_flag_is_the_same_in_every_spelling(predicate):
    table = read_table(pl.DataFrame({"renter": ["yes", "TRUE", "1.0", "No", "0", "Unknown"]}))
    assert select(table, predicate, "--target").members.nonzero()[0].tolist() == [0, 1, 2]


def test_dates_are_never_ordered_by_their_letters():
    table = read_table(pl.DataFrame({"joined": ["25/12/2019", "01/02/2021"]}))
    with pytest.raises(InputError, match="2024-01-31"):
        select(table, "joined > '2020-01-01'", "--target")


@pytest.mark.parametrize("predicate", ["state <> 'XX'", "state IN ('NC', 'XX')", "state NOT IN ('XX')"])
def test_a_value_that_nobody_has_is_pointed_out(table, predicate):
    assert select(table, predicate, "--target").warnings == [
        "In --target, no row of \"state\" has the value 'xx'."
    ]
