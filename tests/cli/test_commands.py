import hashlib
import inspect
import subprocess
import sys
from functools import reduce

import pytest

import skewscope
from skewscope.errors import import_extra
from tests.feed.studies import small

PATHS = [function.command_path for function in skewscope.COMMANDS]


@pytest.fixture
def feeds(tmp_path):
    for name, boost in (("fair", {}), ("biased", {"source 03": 9})):
        rows = small(boost=boost).impressions
        rows.with_columns(rows["source"].replace("source 03", "[red]\x1b[2Jthree")).write_csv(
            tmp_path / f"{name}.csv"
        )
    return tmp_path


@pytest.mark.parametrize("function", skewscope.COMMANDS, ids=PATHS)
def test_each_command_is_the_function_of_its_path_and_describes_its_options(function, cli):
    found = reduce(getattr, function.command_path.split(), skewscope)
    assert function in (found, found.__call__)
    assert [
        name
        for name in inspect.signature(function).parameters
        if f"\n    {name}: " not in inspect.getdoc(function)
    ] == []
    assert inspect.getdoc(function).split()[0] in cli(*function.command_path.split(), "--help").out


def test_help_loads_no_numerical_library():
    script = (
        "import sys\nfrom skewscope.cli import run\n"
        f"for path in {['', *PATHS]}: run([*path.split(), '--help'])\n"
        "print({'numpy', 'polars', 'pandas', 'scipy', 'numba', 'sklearn'} & sys.modules.keys())"
    )
    assert subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.endswith("set()\n")


def test_the_exit_status_tells_done_from_bad_input_from_found(feeds, cli):
    assert cli("feed", "audit", feeds / "fair.csv", "--fail-on-finding").status == 0
    assert cli("feed", "audit", feeds / "biased.csv").status == 0
    assert cli("feed", "audit", feeds / "biased.csv", "--fail-on-finding").status == 3
    assert cli("feed", "audit", feeds / "fair.csv", "--top", "ten").status == 2
    missing = cli("feed", "audit", feeds / "none.csv", "--json")
    assert (missing.status, missing.out) == (2, "")
    assert "none.csv does not exist" in missing.err


def test_json_holds_the_four_parts_and_the_hash_of_the_input(feeds, cli):
    result = cli("feed", "audit", feeds / "biased.csv", "--json", "--seed", 5).json
    assert list(result) == ["tables", "findings", "warnings", "provenance"]
    assert result["provenance"]["seed"] == 5
    assert (
        result["provenance"]["inputs"]["impressions"][0]["sha256"]
        == hashlib.sha256((feeds / "biased.csv").read_bytes()).hexdigest()
    )


def test_a_name_cannot_command_the_terminal(feeds, cli):
    out = cli("feed", "audit", feeds / "biased.csv").out
    assert "[red] [2Jthree" in out
    assert "\x1b" not in out


def test_a_report_never_overwrites_an_input(tmp_path, cli):
    small().impressions.write_json(tmp_path / "feed.json")
    before = (tmp_path / "feed.json").read_bytes()
    assert cli("feed", "audit", tmp_path / "feed.json", "--out", tmp_path / "feed.json").status == 2
    assert (tmp_path / "feed.json").read_bytes() == before


def test_a_missing_extra_is_named():
    with pytest.raises(skewscope.InputError, match=r'pip install "\.\[dask\]"'):
        import_extra("not_installed_anywhere", extra="dask")
