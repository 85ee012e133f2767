from datetime import UTC, date, datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skewscope.study.schedule import Schedule

SPRING, AUTUMN = date(2026, 3, 29), date(2026, 10, 25)  # the clocks change in Rome


def on(day, **settings):
    schedule = Schedule(timezone="Europe/Rome", start=day, end=day, **settings)
    slots = schedule.slots(datetime(2026, 1, 1, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC))
    return [slot.astimezone(schedule.zone).strftime("%H:%M%z")[:-2] for slot in slots]


def test_the_italian_schedule_has_13_slots_on_every_kind_of_day():
    for day in (SPRING, AUTUMN, date(2026, 6, 1)):
        assert [slot[:5] for slot in on(day, first="07:00", last="19:00")] == [
            f"{h:02}:00" for h in range(7, 20)
        ]


def test_a_time_that_is_skipped_or_repeated_is_taken_once():
    assert on(SPRING, times=["02:30"]) == ["03:30+02"]
    assert on(SPRING, times=["02:30", "03:30"]) == ["03:30+02"]
    assert on(AUTUMN, times=["02:30"]) == ["02:30+02"]


@given(
    st.sampled_from(["Europe/Rome", "America/Santiago", "Asia/Kolkata", "Pacific/Auckland"]),
    st.sampled_from(["2026-03-27", "2026-04-02", "2026-09-04", "2026-09-25", "2026-10-23"]),
    st.sampled_from([15, 30, 60]),
)
def test_a_frequent_schedule_keeps_an_even_beat_through_a_change_of_clocks(zone, day, minutes):
    beat = pd.date_range(day, periods=5 * 1440 // minutes, freq=f"{minutes}min", tz=zone).tz_convert(UTC)
    first, *rest = beat.to_pydatetime()
    assert list(Schedule(timezone=zone, every=f"{minutes}m").slots(first, rest[-1])) == rest


def test_a_night_runs_past_midnight():
    assert on(date(2026, 1, 9), every="2h", first="22:00", last="2:00") == [
        "00:00+01",
        "02:00+01",
        "22:00+01",
    ]


@pytest.mark.parametrize(("late", "is_due"), [(-1, False), (0, True), (900, True), (901, False)])
def test_a_slot_is_due_only_within_its_grace(late, is_due):
    noon = datetime(2026, 1, 9, 12, tzinfo=UTC)
    assert Schedule().due(noon + timedelta(seconds=late)) == (noon if is_due else None)


def test_the_next_slot_is_found_before_the_start_and_not_after_the_end():
    schedule = Schedule(times=["09:00"], start=SPRING, end=SPRING)
    slot = schedule.following(datetime(2020, 1, 1, tzinfo=UTC))
    assert (slot, schedule.following(slot)) == (datetime(2026, 3, 29, 9, tzinfo=UTC), None)
