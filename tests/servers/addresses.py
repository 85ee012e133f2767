import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / ".servers"


def addresses():
    """Where the real servers listen. Skips the test when they are not running."""
    file = FOLDER / "addresses.json"
    if not (file.exists() and (FOLDER / "data").exists()):
        pytest.skip("the real servers are not running: start them with `make servers`")
    return json.loads(file.read_text())
