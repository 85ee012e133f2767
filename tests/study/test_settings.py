import re

import pytest

import skewscope
from skewscope.platforms import APIS, SITES
from skewscope.study.settings import read_plan


@pytest.mark.parametrize("platform", [*APIS, *SITES])
def test_the_study_file_is_valid_as_written_and_with_its_examples_switched_on(tmp_path, platform):
    skewscope.study.init(path := tmp_path / "a.toml", platform=platform)
    assert (read_plan(path).platform, read_plan(path).viewers) == (platform, [])
    path.write_text(re.sub(r"(?m)^# (\[\[|\w+ = )", r"\1", path.read_text()))
    plan = read_plan(path)
    assert (len(plan.schedule.clock_times()), len(plan.treatments), plan.viewers[0].name) == (13, 2, "anna")


def test_a_file_as_people_type_it_means_the_same(tmp_path):
    (tidy := tmp_path / "a.toml").write_text(
        'platform="x"\nfeeds=["following"]\ndepth=20\n[schedule]\ntimes=["07:00"]'
    )
    (typed := tmp_path / "b.toml").write_bytes(
        '\ufeffPlatform="Twitter "\r\nfeeds="following"\r\ndepth="20"\r\n'.encode()
        + b"[Schedule]\r\ntimes=[07:00:00]"
    )
    plans = [read_plan(path) for path in (tidy, typed)]
    assert len({(p.platform, *p.feeds, p.depth, *p.schedule.clock_times()) for p in plans}) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("platform = bluesky", "not valid TOML.*line 1"),
        ('platform = "myspace"', "no collector"),
        ('[[viewers]]\nname = "a"', "names no platform"),
        ("dept = 3", "no setting `dept`"),
        ("[schedule]\ndepth = 3", "Move it above"),
        ("[schedule]\nevery = 60", "schedule.every: .*in quotes"),
        ('sources = ["a.test"]', r"such as \[\[sources\]\]"),
        ("depth = 0", "depth: Expected"),
        ('[schedule]\ntimezone = "Rome"', "schedule: .*no time zone"),
        ('[schedule]\ntimes = ["7 pm"]', "24-hour"),
        ('[schedule]\nevery = "0m"', "30m"),
        ('[[viewers]]\nname = "a"\n[[viewers]]\naccount = "b"', "viewers no. 2: it needs `name`"),
        ('[[viewers]]\nname = "a"\n[[viewers]]\nname = "a"', "listed 2 times"),
        ('[[viewers]]\nname = "a"\ntreatment = "b"', r"not in \[\[treatments"),
        ('[[treatments]]\nname = "a"\nlike = "lefy"', "labels no source"),
        ('[[treatments]]\nname = "a"\nrate = 50', "rate: Expected"),
        ('[[viewers]]\nname = "a"\npassword = "hunter2"', "takes no secrets"),
        ("a = " + "[" * 5000, "nested"),
    ],
)
def test_a_slip_is_named_with_its_place(tmp_path, text, message):
    (path := tmp_path / "a.toml").write_text(
        text if "platform" in text + message else f'platform = "x"\n{text}'
    )
    with pytest.raises(skewscope.InputError, match=message) as caught:
        read_plan(path)
    assert "a.toml" in str(caught.value)
    assert "hunter2" not in str(caught.value)
