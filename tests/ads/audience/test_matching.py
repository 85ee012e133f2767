from hashlib import sha256

import polars as pl
import pytest

from skewscope import ads
from skewscope.ads._audience.matching import match
from skewscope.errors import InputError
from skewscope.people.contacts import contacts_of
from skewscope.tables.read import read_table

PEOPLE = pl.DataFrame(
    {
        "Email": ["Mary@Example.com", "jo.ann+shop@gmail.com", None, None, None],
        "Phone": ["+1 (555) 987-6543", "+44 (0)20 7946 0000", "919-555-0100", "555 000 1111", "555 000 1111"],
        "First Name": ["Mary", "Jo-Ann", "Zoë", "Sam", "Sam"],
        "Last Name": ["O'Neil", "de la Cruz", "Ng", "Lee", "Lee"],
        "Zip": ["27514-1234", "SW1A 1AA", "1234", "10001", "10001"],
    }
)


def hashed(text):
    return sha256(text.encode()).hexdigest()


def matches(record, people=PEOPLE, code=None):
    sides = (contacts_of(read_table(frame)) for frame in (pl.DataFrame([record]), people))
    return match(*sides, code)


@pytest.mark.parametrize(
    ("record", "person"),
    [
        ({"email": "  MARY@example.com "}, 0),
        ({"email": "f1904cf1a9d73a55fa5de0ac823c4403ded71afd4c3248d00bdcd0866552bb79"}, 0),
        ({"email_sha256": hashed("mary@example.com").upper()}, 0),
        ({"email": hashed("jo.ann+shop@gmail.com")}, 1),
        ({"email": hashed("joann@gmail.com")}, 1),
        ({"email": "ma.ry@example.com"}, -1),
        ({"phone": hashed("15559876543")}, 0),
        ({"phone": hashed("+15559876543")}, 0),
        ({"phone": "555.987.6543"}, 0),
        ({"phone": "0044 20 7946 0000"}, 1),
        ({"phone": 19195550100}, 2),
        ({"fn": hashed("mary"), "ln": hashed("oneil"), "zip": hashed("27514")}, 0),
        ({"fn": hashed("jo-ann"), "ln": hashed("de la cruz"), "zip": "sw1a1aa"}, 1),
        ({"fn": "ZOË", "ln": "ng", "zip": "01234"}, 2),
        ({"fn": "Mary", "ln": "O'Neil", "zip": "27515"}, -1),
        ({"email": "nobody@example.com", "email2": "mary@example.com"}, 0),
        ({"email": "mary@example.com", "phone": "919-555-0100"}, 0),
        ({"email": None, "phone": "n/a"}, -1),
    ],
)
def test_a_record_matches_in_the_forms_that_the_platforms_specify(record, person):
    assert matches(record).person.tolist() == [person]


def test_hashed_people_match_a_plain_list():
    people = pl.DataFrame({"email": [hashed("a@b.org"), hashed("mary@example.com")]})
    assert matches({"email": "Mary@example.com"}, people).person.tolist() == [1]


def test_a_national_number_takes_the_calling_code():
    assert matches({"phone": "020 7946 0000"}, code="+44").person.tolist() == [1]


def test_a_record_that_fits_two_people_matches_neither():
    found = matches({"phone": "5550001111", "fn": "sam", "ln": "lee", "zip": "10001"})
    assert (found.person.tolist(), found.ambiguous) == ([-1], 1)


def test_files_with_no_identifier_in_common_are_refused():
    with pytest.raises(InputError, match="share no way of matching"):
        matches({"phone": "5550001111"}, PEOPLE.select("Email"))


@pytest.fixture(scope="module")
def customers(crowd):
    return crowd.with_columns(email=pl.format("private{}@example.org", "person"))


def test_targetable_and_validation_are_the_papers_percentages(customers):
    women, men = customers.filter(sex="female").head(270), customers.filter(sex="male").head(30)
    strangers = [f"stranger{at}@example.org" for at in range(200)]
    listed = pl.DataFrame(
        {
            "email": [*women["email"], *men["email"], *women["email"][:50], *strangers, *strangers[:20]],
            "sex": "Female",
        }
    )
    report = ads.audience(customers, list=listed, sensitive="sex")
    row = report.tables["match"].filter(group="female").row(0, named=True)
    assert (row["listed"], row["targetable"], row["validation"]) == (500, 0.6, 0.9)
    assert report.tables["audience"]["targeted"].to_list() == [270, 30]
    assert not any(word in report.html() + report.json() for word in ("private", "stranger", "example.org"))


@pytest.mark.parametrize("spell", [str, hashed])
def test_a_list_without_a_header_keeps_its_first_record(customers, tmp_path, spell):
    (path := tmp_path / "list.txt").write_text("\n".join(map(spell, customers["email"][:100])))
    assert ads.audience(customers, list=path, sensitive="sex").tables["match"]["matched"][0] == 100


def test_an_error_about_a_list_quotes_nobody(customers, tmp_path):
    (path := tmp_path / "list.csv").write_text("Ann,ann@example.org\nBo,bo@example.org\n")
    with pytest.raises(InputError, match="Give it a header") as error:
        ads.audience(customers, list=path, sensitive="sex")
    assert "example.org" not in str(error.value)


def test_numbers_that_pandas_saved_as_floats_still_match():
    assert matches({"phone": "15559876543.0"}).person.tolist() == [0]
    assert matches({"fn": "Zoë", "ln": "Ng", "zip": "1234.0"}).person.tolist() == [2]


def test_national_numbers_match_metas_form_without_a_plus():
    assert matches({"phone": "07911 123456"}, pl.DataFrame({"phone": ["447911123456"]})).person.tolist() == [
        0
    ]


def test_a_list_may_spell_its_groups_in_another_way():
    people = pl.DataFrame(
        {"email": [f"p{at}@example.org" for at in range(80)], "sex": ["female", "male"] * 40}
    )
    listed = people.filter(sex="female").with_columns(sex=pl.lit("F"))
    rows = ads.audience(people, list=listed, sensitive="sex").tables["match"]
    assert rows.filter(group="female").select("listed", "validated").rows() == [(40, 40)]
