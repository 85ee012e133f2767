"""Time a piece of work in a process of its own, so that its peak memory is its own too."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
RUNS = 3  # of which the fastest counts
SKEWSCOPE = str(Path(sys.executable).with_name("skewscope"))


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float | None = None  # peak resident memory of the whole process


@dataclass(frozen=True)
class Row:
    command: str  # "feed audit"
    interface: str  # "Python", "command" or "web"
    work: str  # "5,000,000 impressions, CSV"
    ours: Timing
    peer_name: str | None = None  # "pandas: read and three metrics"
    peer: Timing | None = None
    target: float = 2  # the least ratio of the peer's time to ours
    note: str = ""

    @property
    def ratio(self):
        return self.peer.seconds / self.ours.seconds if self.peer else None


def time_python(prepare, *arguments, python=sys.executable):
    """Best time of the function that `prepare(*arguments)` returns. Imports and `prepare` itself are not timed.

    `prepare` must be a module-level function.
    """
    with tempfile.NamedTemporaryFile() as job, tempfile.NamedTemporaryFile() as answer:
        Path(job.name).write_bytes(pickle.dumps((prepare, arguments, RUNS)))
        megabytes = _run([python, "-m", "benchmarks.harness", job.name, answer.name]).megabytes
        return Timing(json.loads(Path(answer.name).read_text()), megabytes)


def time_command(*arguments):
    """Best time of `skewscope ARGUMENTS`, start-up included."""
    return time_program(SKEWSCOPE, *arguments)


def time_script(prepare, *arguments, python=sys.executable):
    """The peer of a command: a process that imports, prepares and runs the work once, timed from start to end."""
    with tempfile.NamedTemporaryFile() as job:
        Path(job.name).write_bytes(pickle.dumps((prepare, arguments, 1)))
        return time_program(python, "-m", "benchmarks.harness", job.name, os.devnull)


def time_program(*arguments):
    """Best time of any program."""
    return min((_run(arguments) for _ in range(RUNS)), key=lambda timing: timing.seconds)


def _run(arguments):
    # A child starts with its parent's peak memory as its own, so a small process stands between them.
    with tempfile.NamedTemporaryFile() as answer:
        stopwatch = [sys.executable, "-S", ROOT / "benchmarks" / "_stopwatch.py", answer.name]
        subprocess.run(
            [*map(str, stopwatch), *map(str, arguments)], cwd=ROOT, stdout=subprocess.DEVNULL, check=True
        )
        return Timing(*json.loads(Path(answer.name).read_text()))


def _work(job, answer):
    prepare, arguments, repeat = pickle.loads(Path(job).read_bytes())
    work = prepare(*arguments)

    def measure():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    Path(answer).write_text(json.dumps(min(measure() for _ in range(repeat))))


if __name__ == "__main__":
    _work(*sys.argv[1:])
