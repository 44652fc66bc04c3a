"""The time and memory of a command in a process of its own."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ISA = sys.executable, "-m", "isa_tui"

_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


def measured(folder: Path, *command: object) -> Cost:
    """It runs in `folder`, and prints to the file `log` there. A small process starts it, since a
    child inherits its parent's peak."""
    with (folder / "log").open("a") as log:
        arguments = [sys.executable, "-c", _MEASURE, *map(str, command)]
        done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=log, cwd=folder, check=True)
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)
