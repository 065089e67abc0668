"""Timing a command or a call. The least of several runs is the one that was least disturbed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process starts the command and reports on it.
_LAUNCHER = """
import os, subprocess, sys, time
started_s = time.monotonic()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.monotonic() - started_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float = 0.0  # of the largest process


def python(*arguments: object, runs: int = 1) -> Cost:
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    # A baseline's import gets the BLAS threads that a user's would.
    env = {name: value for name, value in os.environ.items() if name != "OPENBLAS_NUM_THREADS"}
    return min(Cost(*map(float, subprocess.check_output(command, env=env).split())) for _ in range(runs))


def command(*arguments: object, runs: int = 1) -> Cost:
    return python("-m", "passby", *arguments, runs=runs)


def by_turns(*works: Callable[[], object], runs: int) -> list[Cost]:
    """So that a slow spell of the machine falls on all of them."""
    return [min(costs) for costs in zip(*(list(map(call, works)) for _ in range(runs)), strict=True)]


def call(work: Callable[[], object], *, runs: int = 1) -> Cost:
    def once() -> Cost:
        wall_s, cpu_s = time.monotonic(), time.process_time()
        work()
        return Cost(time.monotonic() - wall_s, time.process_time() - cpu_s)

    return min(once() for _ in range(runs))
