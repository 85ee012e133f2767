from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skewscope import model
from skewscope.errors import InputError
from validation.influence import influences

MIXED = pl.DataFrame(
    {
        "a": [1.5, None, 3.0, 4.0],
        "word": ["x", " y", None, "x"],
        "kind": pl.Series(["p", "q", "p", "q"], dtype=pl.Enum(["q", "p"])),
        "small": pl.Series([1, 2, 3, 4], dtype=pl.Int8),
        "flag": [True, False, True, True],
        "day": [date(2024, 1, day) for day in range(1, 5)],
    }
)
PLAIN = pl.DataFrame({"small": [1, 2, 3, 4], "a": [5, 6, 5, 6]})
FRAMES = {
    "polars": MIXED,
    "pandas": MIXED.to_pandas().astype({"word": object, "small": "Int8"}).set_axis(list("wxyz")),
    "pandas with strings": MIXED.to_pandas(),
    "arrow": MIXED.cast({"kind": pl.String}).to_pandas().pipe(pa.Table.from_pandas),
    "polars numbers": PLAIN,
    "pandas numbers": PLAIN.to_pandas().astype("float32"),
}


@pytest.mark.parametrize("data", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("elsewhere", [False, True])
def test_the_model_is_given_the_same_kind_of_frame_with_the_same_types(data, elsewhere):
    def types(table):
        return dict(table.dtypes) if isinstance(table, pd.DataFrame) else table.schema

    def score(table):
        assert type(table) is type(data)
        assert types(table) == types(data)
        return np.asarray(table["small"], float)

    table = model.influence(score, data, rows=data[3:] if elsewhere else 3).tables["influence"]
    assert table.filter(pl.col("influence") != 0).select("feature", "influence").rows() == [
        ("small", pytest.approx(1.5))
    ]


def test_arrays_and_numbered_columns_are_tables_too():
    numbers = np.array([[1.0, 0], [3, 0], [8, 1]])
    assert influences(model.influence(lambda x: x[:, 0], numbers, rows=2), ["x0", "x1"]) == pytest.approx(
        [4, 0]
    )
    assert influences(
        model.influence(lambda x: x[0], pd.DataFrame(numbers), rows=2), ["0", "1"]
    ) == pytest.approx([4, 0])


def test_a_missing_value_is_a_value_like_any_other():
    assert influences(
        model.influence(lambda x: x["a"].is_null().cast(int) * 4, MIXED, rows=1), ["a"]
    ) == pytest.approx([3])


def test_ids_too_long_for_a_float_stay_apart():
    data = pl.DataFrame({"id": [2**60, 2**60 + 1], "other": [0, 1]})
    assert influences(model.influence(lambda x: x["id"] % 2, data, rows=1), ["id"]) == pytest.approx([0.5])


def test_a_row_from_elsewhere_is_never_rounded_to_fit():
    with pytest.raises(InputError, match="cannot hold"):
        model.influence(lambda x: x["a"], PLAIN, rows=pl.DataFrame({"small": [1], "a": [5.5]}))


def test_a_row_from_elsewhere_needs_every_input():
    with pytest.raises(InputError, match="lack small"):
        model.influence(lambda x: x["a"], PLAIN, rows=PLAIN.select("a"))
