"""Run a program, and write its seconds and peak megabytes to a file: _stopwatch.py FILE PROGRAM ..."""

import os
import sys
import time
from pathlib import Path

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
Path(sys.argv[1]).write_text(
    str([seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)])
)
sys.exit(os.waitstatus_to_exitcode(status))
