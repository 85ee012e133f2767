import pytest

import skewscope


@pytest.fixture
def study(tmp_path):
    skewscope.study.init(path := tmp_path / "test.study")
    return path
