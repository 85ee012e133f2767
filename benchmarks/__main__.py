"""Run the named benchmarks, or all of them, and rewrite docs/performance.md once each has a result."""

import pickle
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks._page import line, write_page

FOLDER = Path(__file__).parent
RESULTS = FOLDER / "results"


def main(names):
    found = [module.name for module in pkgutil.iter_modules([str(FOLDER)])]
    every = [name for name in found if "\ndef rows(" in (FOLDER / f"{name}.py").read_text()]
    RESULTS.mkdir(exist_ok=True)
    for name in names or every:
        rows = []
        with tempfile.TemporaryDirectory() as scratch:
            for row in import_module(f"benchmarks.{name}").rows(Path(scratch)):
                print(line(row), flush=True)
                rows.append(row)
        (RESULTS / name).write_bytes(pickle.dumps(rows))
    if all((RESULTS / name).exists() for name in every):
        write_page([row for name in every for row in pickle.loads((RESULTS / name).read_bytes())])


if __name__ == "__main__":
    main(sys.argv[1:])
