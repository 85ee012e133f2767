import csv
import gzip
import json
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skewscope import InputError
from skewscope.tables import delimited
from skewscope.tables.read import read_table

CLEAN = 'rank,page,id\n1,"Café, Inc",1234567890123456789\n2,b,7\n'
ROWS = [("1", "Café, Inc", "1234567890123456789"), ("2", "b", "7")]
NAMES = ["rank", "page", "id"]


def write(folder, content, name="t.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def cells(source, **options):
    table = read_table(source, **options)
    return list(zip(*(table.text(table.require(name)) for name in NAMES), strict=True))


@pytest.mark.parametrize("options", [{}, {"expect": NAMES, "coded": True, "tolerant": True}])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("9\n", "9,\n"),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("rank,page,id", "RANK ,Page,I D"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode()),
        "My study\n\n" + CLEAN,
        "My study,,\n,,\n" + CLEAN,
        "sep=;\nrank;page;id\n1;Café, Inc;1234567890123456789\n2;b;7\n",
        "rank\tpage\tid\n1\tCafé, Inc\t1234567890123456789\n2\tb\t7\n",
        'rank, page, id\n1, "Café, Inc", 1234567890123456789\n2, b, 7\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content, options):
    assert cells(write(tmp_path, content), **options) == ROWS


def test_every_kind_of_file_and_frame_gives_the_same_cells(tmp_path):
    frame = pl.DataFrame(ROWS, schema=NAMES, orient="row").with_columns(pl.col("rank", "id").cast(pl.Int64))
    frame.write_parquet(tmp_path / "t.parquet")
    frame.write_ndjson(tmp_path / "t.ndjson")
    write(tmp_path, json.dumps({"rows": frame.to_dicts()}, indent=1), "t.json")
    write(tmp_path, json.dumps(frame.to_dict(as_series=False)), "columns.json")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    for row in [["A title"], [], NAMES, *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    for path in list(tmp_path.iterdir()):
        write(tmp_path, gzip.compress(path.read_bytes()), path.name + ".gz")
    for source in [*tmp_path.iterdir(), frame, frame.lazy(), frame.to_pandas(), frame.to_arrow()]:
        assert cells(source, expect=NAMES) == ROWS, source
    assert cells(tmp_path, expect=NAMES) == ROWS * 10


def test_a_large_file_is_read_where_it_lies(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "LARGEST_DECODED", 10)
    assert cells(write(tmp_path, ("Title\n" + CLEAN).replace("\n", "\r\n").encode("utf-8-sig"))) == ROWS
    with pytest.raises(InputError, match="not UTF-8"):
        cells(write(tmp_path, CLEAN.encode("cp1252")))


@pytest.mark.parametrize("coded", [False, True])
def test_an_error_names_the_line_despite_titles_blanks_and_line_breaks(tmp_path, coded):
    table = read_table(write(tmp_path, 'Title\n\nrank,page,id\n1,"a\nb",1\n\n,,\ntop,c,2\n'), coded=coded)
    with pytest.raises(InputError, match=r't\.csv, line 8: "top" in column "rank" is not a number'):
        table.integers("rank")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n\n,,\n", "is empty"),
        ("rank,page,id\n", "no rows"),
        ("rank,page,id", "no rows"),
        ("rank,page,id\n1,a,b,c\n2,a,b\n", "line 2: the row has 4 cells"),
        ("rank,page,id\n" + "1,a,b\n" * 99 + "1,a,b,,c\n", "line 101: the row has 5 cells"),
        ('rank,page,id\n1,"a, b,1\n2,b\n3,c,3\n', "line 2: a quote is opened"),
        (
            "ranks,page,id\n1,a,1\n",
            'no column "rank". Its columns are ranks, page and id. Try --column rank=ranks.',
        ),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        cells(write(tmp_path, content))


@pytest.mark.parametrize("ending", ["3,c", '3,"c, d'])
def test_a_cut_off_last_line_is_reported_and_the_rest_is_kept(tmp_path, ending):
    table = read_table(write(tmp_path, CLEAN + ending), tolerant=True)
    assert table.frame.rows() == ROWS
    assert [problem.place[-6:] for problem in table.problems] == ["line 4"]


def test_a_small_archive_that_unpacks_to_something_huge_is_refused(tmp_path):
    filler = b"a,b\n" * 20_000_000
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", filler)
    for path in (tmp_path / "t.xlsx", write(tmp_path, gzip.compress(filler, 6), "t.csv.gz")):
        with pytest.raises(InputError, match="more than 200 times its size"):
            read_table(path)


def test_json_that_is_nested_too_deep_is_refused(tmp_path):
    with pytest.raises(InputError, match="nested deeper"):
        read_table(write(tmp_path, "[" * 100_000, "t.json"))


@pytest.mark.parametrize(
    "ids",
    [
        ["1.23457E+18"],
        ["1,23457E+18"],
        ["1234567890123456768.0"],
        ["1234567890123450000", "1234567890123470000"],
        [1.2345678901234568e18],
    ],
)
def test_rounded_ids_are_refused_by_name(ids):
    with pytest.raises(InputError, match='column "id" is an id that a spreadsheet'):
        read_table(pd.DataFrame({"id": ids})).ids("id")


def test_ids_that_only_look_like_numbers_are_kept():
    ids = ["1234e56", "0042", "1234567890123450000", "1234567890123456789"]
    assert read_table(pl.DataFrame({"id": ids})).ids("id").to_list() == ids


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("1,5\n1.234,5", [1.5, 1234.5]),
        ("1.5\n1,234.5", [1.5, 1234.5]),
        ("0,125\n1,250", [0.125, 1.25]),
        ("−2\nn/a\n1 200\n50%", [-2, None, 1200, 0.5]),
    ],
)
def test_numbers_are_read_with_either_decimal_mark(tmp_path, column, expected):
    table = read_table(write(tmp_path, "x;y\n" + column.replace("\n", ";a\n") + ";a\n"), expect=["x", "y"])
    assert table.numbers("x").to_list() == expected
    assert table.typed()["x"].to_list() == expected


def test_a_separator_that_could_be_either_is_settled_or_refused(tmp_path):
    table = read_table(write(tmp_path, "x;y\n1,234;1.234\n12;12\n"))
    assert table.integers("x").to_list() == table.integers("y").to_list() == [1234, 12]
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        table.numbers("x")


def test_types_are_inferred_but_codes_stay_text(tmp_path):
    typed = read_table(write(tmp_path, "a,b,c,d,e\n1,01234,TRUE,x,?\n2,99999,false,1,2\n")).typed()
    assert typed.dtypes == [pl.Int64, pl.String, pl.Boolean, pl.String, pl.String]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*'a1,;\t\n\r" {}[]:.-\0é', "rank", '"id"', "2018-01-24 07:05"]), max_size=40),
    st.sampled_from(["t.csv", "t.json", "t.xlsx", "t.parquet"]),
    st.booleans(),
)
def test_any_bytes_end_in_a_table_or_an_error_that_names_the_file(tmp_path, pieces, name, tolerant):
    path, errors = write(tmp_path, "".join(pieces), name), []
    try:
        table = read_table(path, tolerant=tolerant, coded=tolerant)
    except InputError as error:
        errors.append(str(error))
    else:
        assert table.place(table.frame.height - 1).startswith(str(path))
        for convert in (table.ids, table.integers, table.times, table.flags):
            try:
                assert len(convert(table.frame.columns[0])) == table.frame.height
            except InputError as error:
                errors.append(str(error))
    assert all(error.startswith(str(path)) and error.endswith((".", "?")) for error in errors)


@given(
    st.lists(st.text('ab1,;\t\n" é', min_size=1).filter(lambda text: text.strip() == text), min_size=1),
    st.sampled_from(",;"),
)
def test_any_text_that_the_csv_module_writes_is_read_back(tmp_path, texts, separator):
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([NAMES, *((1, text, 2) for text in texts)])
    assert read_table(tmp_path / "t.csv", expect=NAMES).frame["page"].to_list() == texts


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Медуза", "Новая газета"]),
        ("cp1252", ["Società", "Più Europa"]),
        ("cp1252", ["Süddeutsche", "L’Humanité"]),
        ("shift_jis", ["朝日新聞", "読売新聞"]),
    ],
)
def test_a_windows_code_page_gives_the_right_names_and_a_note(tmp_path, encoding, names):
    text = "rank,page,id\n" + "".join(f"{at},{names[at % 2]},p{at}\n" for at in range(8))
    table = read_table(write(tmp_path, text.encode(encoding)))
    assert table.frame["page"].to_list() == names * 4
    assert "not Unicode" in table.sheet.notes[0]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("closing", ['and that is final"', "never closed"])
@pytest.mark.parametrize("keep", [None, lambda names: ["rank"]])
def test_a_stray_quote_swallows_no_rows(tmp_path, separator, closing, keep):
    texts = ["news", '"We will win', "news", "news", closing, "news"]
    rows = [["rank", "id", "page"], *([str(at), f"p{at}", text] for at, text in enumerate(texts))]
    table = read_table(write(tmp_path, "\n".join(map(separator.join, rows)) + "\n"), expect=NAMES, keep=keep)
    assert table.integers("rank").to_list() == list(range(6))
    assert "at line 3" in table.sheet.notes[0]
    assert table.place(5).endswith("line 7")


def test_a_cell_past_the_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="longer than the limit of 16 MB"):
        read_table(write(tmp_path, "rank,page,id\n1,a," + "x" * 17_000_000 + "\n"))


def test_a_far_cell_is_named_before_its_sheet_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(NAMES)
    book.active.append([1, "a", 2])
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "t.xlsx")
    assert cells(tmp_path / "t.xlsx") == [("1", "a", "2")]
    book.active["XFD1048576"] = "stray"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="XFD1048576"):
        read_table(tmp_path / "t.xlsx")


def test_ranks_are_read_as_people_write_them(tmp_path):
    table = read_table(write(tmp_path, "rank,id\n#1,a\n2nd,b\nNo. 3,c\n4°,d\n5.,e\n"))
    assert table.integers("rank").to_list() == [1, 2, 3, 4, 5]


def test_a_footer_of_totals_is_left_out_but_the_company_is_not(tmp_path):
    table = read_table(write(tmp_path, CLEAN + "Total,2,\n"))
    assert table.frame.rows() == ROWS
    assert "holds totals" in table.sheet.notes[0]
    assert read_table(write(tmp_path, "source,posts\nShell,3\nBP,4\nTotal,5\n")).frame.height == 3


def test_a_zip_of_one_table_stands_for_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "anna.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "")
        archive.writestr("README.txt", "")
    assert cells(tmp_path / "anna.csv.zip") == cells(tmp_path) == ROWS
    assert read_table(tmp_path).sheet.stem == "anna"
    with zipfile.ZipFile(tmp_path / "anna.csv.zip", "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(InputError, match="exactly one table"):
        read_table(tmp_path / "anna.csv.zip")
