import numpy as np
import pytest

from skewscope import InputError, feed
from skewscope.feed._load import load_feed
from skewscope.feed._plan.setting import pilot_setting
from skewscope.feed._simulate import default_rates


def test_the_plan_names_the_cheapest_design_that_has_the_power(cli):
    result = cli(
        "feed",
        "plan",
        "--viewers",
        6,
        "--viewers",
        16,
        "--days",
        1,
        "--days",
        21,
        "--snapshots-per-day",
        6,
        "--json",
    ).json
    power = {(row["command"], row["viewers"], row["days"]): row["power"] for row in result["tables"]["power"]}
    assert power["audit", 6, 1] < 0.8 < 0.95 < power["audit", 6, 21]
    assert power["compare", 6, 21] == 0  # three a side can never reach p < 0.05
    assert [(row["command"], row["viewers"]) for row in result["tables"]["design"]] == [
        ("audit", 6),
        ("compare", 16),
    ]


def test_a_burial_is_planned_with_a_factor_below_one():
    table = (
        feed.plan(effect=-0.08, viewers=2, days=28, snapshots_per_day=8)
        .tables["power"]
        .filter(command="audit")
    )
    assert table["factor"].item() < 1
    assert table["power"].item() > 0.8


def test_a_pilot_gives_back_the_rates_that_it_was_made_with():
    study = feed.simulate(viewers=20, days=90, hidden=0.5, taste=0.3, depth=10, snapshots_per_day=6)
    setting = pilot_setting(load_feed(study.impressions, posts=study.posts), 10)
    assert np.corrcoef(setting.rates, default_rates(12, 300))[0, 1] > 0.95
    assert (setting.rates.sum(), setting.hidden, setting.taste, setting.busy) == pytest.approx(
        (300, 0.5, 0.3, 4), rel=0.3
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"effect": 10}, "shares"),
        ({"effect": -0.6}, "cannot shift"),
        ({"days": 9999}, "--days"),
        ({"source": "x"}, "no source"),
        ({"top": [1, 2]}, "one depth"),
    ],
)
def test_a_plan_that_cannot_be_made_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        feed.plan(**options)
