from datetime import date, timedelta
from xml.etree import ElementTree

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope.report import charts
from skewscope.report.canvas import linear_scale, text_width, wrap, wrap_apart
from skewscope.report.svg import draw

NUMBERS = st.sampled_from([None, float("nan"), float("inf"), -float("inf"), 0.0, 1.0, 1e-9, -3.5, 0.47, 2e12])
ROWS = st.lists(st.tuples(st.text(max_size=70) | st.none(), NUMBERS, NUMBERS, NUMBERS), max_size=4)
SCHEMA = {"name": pl.String, "value": pl.Float64, "low": pl.Float64, "high": pl.Float64}
SVG = "{http://www.w3.org/2000/svg}"


def drawn(chart):
    return ElementTree.fromstring(draw(chart).svg(""))


@given(ROWS)
def test_any_names_and_numbers_give_a_valid_drawing(values):
    rows = pl.DataFrame(values, SCHEMA, orient="row").with_row_index("at")
    rows = rows.with_columns(
        day=pl.Series([date(2026, 1, 1) + timedelta(at) for at in rows["at"]], dtype=pl.Date)
    )
    for chart in (
        charts.bars(rows, "name", "value", low="low", high="high", dot="low", color="name"),
        charts.estimates(rows, "name", "value", unit="ratio", margin=(0.8, 1.25)),
        charts.estimates(rows, "name", "value", unit="points"),
        charts.scatter(rows, "low", "high", trend=True, diagonal=True, label="name"),
        charts.lines(rows, "at", "value", low="low", high="high", color="name"),
        charts.lines(rows, "day", "value"),
        charts.heatmap(rows, "at", "name", "value"),
    ):
        places = [
            text
            for part in drawn(chart)
            for name, text in part.items()
            if name in ("x", "y", "cx", "cy", "points")
        ]
        assert not any("nan" in text or "inf" in text for text in places)


@pytest.mark.parametrize(
    ("unit", "value", "tick"), [("ratio", 2, "2"), ("share", 0.4, "40%"), ("points", -0.1, "−10")]
)
def test_a_dot_stands_over_the_tick_of_its_value(unit, value, tick):
    rows = pl.DataFrame(
        {"name": "a", "value": float(value), "low": value - abs(value) / 2, "high": value + abs(value) / 2}
    )
    svg = drawn(charts.estimates(rows, "name", "value", unit=unit))
    label = next(text for text in svg.iter(f"{SVG}text") if text.text == tick)
    assert svg.find(f"{SVG}circle").get("cx") == label.get("x")


@given(st.text(st.sampled_from("aW. _/-9é長"), max_size=200))
def test_wrapping_loses_no_letter_and_fits(text):
    lines = wrap(text, 135, 1000)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(text_width(line) <= 135 for line in lines)


def test_names_that_differ_only_where_they_would_be_cut_stay_apart():
    first, second = wrap_apart([f"{'long ' * 20}{part}{' name' * 20}" for part in "AB"], 135, 2)
    assert first != second


def test_ticks_are_round_numbers():
    assert list(linear_scale([-0.07, 0.31], "%").ticks.values()) == ["−10%", "0%", "10%", "20%", "30%", "40%"]
