import inspect

import pytest

from validation.check import check_functions


@pytest.mark.parametrize(
    "function", [pytest.param(function, id=name) for name, function in check_functions()]
)
def test_each_statistic_agrees_with_its_witness_and_keeps_its_error_rate(function, request):
    data = [request.getfixturevalue("shared_data")] if inspect.signature(function).parameters else []
    checks = list(function(*data))
    assert checks
    assert [check for check in checks if not check.holds] == []
