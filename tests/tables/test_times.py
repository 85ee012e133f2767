from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope import InputError
from skewscope.tables.read import read_table

MOMENT = datetime(2018, 1, 24, 19, 5, tzinfo=UTC)
SPELLINGS = [
    "2018-01-24T19:05:00Z",
    "2018-01-24T19:05:00.000000000Z",
    "2018-01-24 19:05",
    "2018-01-24T19:05:00",
    "2018-01-24 19:05:00,000",
    "2018/1/24 19:05:00",
    "2018-01-24T20:05:00+0100",
    "2018-01-24 20:05:00+01",
    "2018-01-25 00:35 +05:30",
    "2018-01-24 14:05:00 EST",
    "2018-01-24 19:05:00 UTC",
    "24/01/2018 19:05",
    "24.01.2018, 19:05:00",
    "24-01-18 19:05",
    "24 Jan 2018 19:05",
    "24-Jan-2018 7:05 pm",
    "January 24th, 2018 at 7:05PM",
    "Jan 24, 2018, 7:05:00\u202fPM",
    "Wed, 24 Jan 2018 19:05:00 GMT",
    "Wed Jan 24 19:05:00 +0000 2018",
    "Wed Jan 24 2018 20:05:00 GMT+0100 (Central European Standard Time)",
    "1516820700",
    "1516820700.0",
    "1516820700000",
    "1516820700000000000",
    "43124.795138888891",
]


def read(values, **options):
    return read_table(pl.DataFrame({"at": values}), **options).times("at").to_list()


@pytest.mark.parametrize(
    "value",
    [*SPELLINGS, "1/24/2018 7:05 PM", 1516820700, 1516820700000.0, MOMENT, MOMENT.replace(tzinfo=None)],
)
def test_each_spelling_gives_the_same_moment(value):
    assert read([value, None]) == [MOMENT, None]


def test_spellings_may_be_mixed_in_one_column():
    assert read([*SPELLINGS, "n/a"]) == [MOMENT] * len(SPELLINGS) + [None]


def test_a_date_that_could_be_either_names_the_option_that_settles_it():
    with pytest.raises(InputError, match=r'row 2: "01/02/2018 10:00".*--date-order day-first'):
        read(["01/01/2018 10:00", "01/02/2018 10:00"])
    assert read(["01/02/2018"], date_order="day-first")[0].month == 2
    assert read(["01/02/2018"], date_order="month-first")[0].month == 1


def test_another_column_can_settle_the_order_of_day_and_month():
    assert read_table(pl.DataFrame({"at": ["01/02/2018"], "made": ["31/01/2018"]})).times("at")[0].month == 2


def test_the_time_zone_applies_only_to_times_that_state_none():
    assert (
        read(["2018-01-24 20:05", "2018-01-24 19:05Z", "1516820700"], timezone="Europe/Rome") == [MOMENT] * 3
    )


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (["yesterday"], {}, "not a date"),
        (["2018-02-30 10:00"], {}, "not a date"),
        (["12"], {}, "not a date"),
        (["24/01/2018", "01/24/2018"], {}, "not a date"),
        (["1.51682E+12"], {}, "rounded"),
        (["2018-01-24 10:00 IST"], {}, "--timezone"),
        (["2018-03-25 02:30"], {"timezone": "Europe/Rome"}, "skip"),
        (["2018-03-25 02:30"], {"timezone": "Rome"}, "not a time zone"),
    ],
)
def test_a_time_that_cannot_be_known_is_refused(values, options, cause):
    with pytest.raises(InputError, match=cause):
        read(values, **options)


@given(
    st.integers(10**9, 2 * 10**9),
    st.integers(-48, 56),
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S%z",
            "%d/%m/%Y %I:%M:%S %p %z",
            "%a, %d %b %Y %H:%M:%S %z",
            "%B %d, %Y %H:%M:%S %z",
        ]
    ),
)
def test_any_moment_at_any_offset_is_read_back(seconds, quarters, form):
    moment = datetime.fromtimestamp(seconds, timezone(timedelta(minutes=15 * quarters)))
    assert read([moment.strftime(form)], date_order="day-first") == [moment]
