import json

import pytest

from skewscope.errors import InputError
from skewscope.words.lists import chosen_tests, opposed_sets, paper_lists

NO_SETS = dict.fromkeys("xyab")


def test_the_shipped_lists_are_the_published_ones(shared_data):
    published = json.loads((shared_data / "words/weat_words.json").read_text())
    assert {name: list(one.words) for name, one in paper_lists().items()} == published


def test_tests_are_chosen_by_name_in_any_spelling_or_by_number():
    assert len(chosen_tests((), **NO_SETS)) == 10
    chosen = chosen_tests(["Math-Arts", "1,7", 10], **NO_SETS)
    assert [test.name for test in chosen] == ["math_arts", "flowers_insects", "young_old"]
    with pytest.raises(InputError, match=r"no test .maths.*math_arts"):
        chosen_tests("maths", **NO_SETS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.txt", "\ufeff# Mine\r\nrose\r\n\r\n New York \r\ncafe\u0301"),
        ("list", 'rose, "New York"; café\n'),
        ("list.csv", "rose\nNew York\ncafé\n"),
        ("list.csv", "rose,New York,café\n"),
        ("list.csv", "My words\n\nCount;Word\n1;rose\n2;New York\n;\n3;café\n"),
        ("list.csv", "My own list\n\nWord\nrose\nNew York\ncafé\n"),
        ("list.csv", "Occupations\nrose\nNew York\ncafé\n"),
        ("list.csv", '"","x"\n"1","rose"\n"2","New York"\n"3","café"\n'),
        ("list.csv", ",0\n0,rose\n1,New York\n2,café\n"),
        ("list.csv", "Wort,Anzahl\nrose,7\nNew York,5\ncafé,2\n"),
        ("list.csv", "rose,7\nNew York,5\ncafé,2\n"),
        ("list.json", '["rose", "New York", "café"]'),
    ],
)
def test_a_file_of_words_is_read_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    for path in (tmp_path / name, str(tmp_path / name), [str(tmp_path / name)]):
        assert opposed_sets(a=path, b="other")["a"].words == ("rose", "New York", "café")


def test_one_name_is_the_paper_s_list_and_with_a_comma_it_is_the_word():
    sets = opposed_sets(a="family", b="career,")
    assert (len(sets["a"].words), sets["b"].words) == (8, ("career",))


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"b": None}, "Add --b"),
        ({"x": "x1"}, "--x needs from 2"),
        ({"a": ""}, "--a needs from 1"),
        ({"x": "p,q,p"}, "lists p more than once"),
        ({"x": "p,y1"}, "--x and --y both hold y1"),
        ({"x": "flowres.txt"}, "flowres.txt does not exist"),
        ({"x": [f"w{n}" for n in range(1001)]}, "to 1,000 words"),
    ],
)
def test_a_set_that_cannot_be_tested_is_refused(sets, changed, cause):
    with pytest.raises(InputError, match=cause):
        chosen_tests((), **sets | changed)
