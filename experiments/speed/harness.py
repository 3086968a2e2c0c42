"""Timing contenders in turns, each in a process of its own, so that peak memory is its own too."""

import contextlib
import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

# Setting up returns the work to time, which returns how many units it did.
Contender = Callable[[], Callable[[], int]]

_work: Callable[[], int]


class Timing(NamedTuple):
    seconds: float  # per unit; the median of the turns
    megabytes: float


def in_turns(contenders: Mapping[str, Contender], turns: int = 5) -> dict[str, Timing]:
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(new_process()) for name in contenders}
        for ready in [workers[name].submit(_set_up, contenders[name]) for name in contenders]:
            ready.result()
        rounds = [
            {name: w.submit(_turn).result() for name, w in workers.items()} for _ in range(turns)
        ]
    return {name: summarised([found[name] for found in rounds]) for name in contenders}


def summarised(timings: list[Timing]) -> Timing:
    return Timing(statistics.median(t.seconds for t in timings), max(t.megabytes for t in timings))


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def time_python(*arguments: Any) -> Timing:
    """A whole run of the interpreter. Exit code 3 only means that some photographs were refused."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 3):
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Timing(time.perf_counter() - started, _megabytes(usage))


def time_command(method: str, *arguments: Any) -> Timing:
    return time_python("-m", f"fundus_commands.{method}", *arguments)


def _set_up(contender: Contender) -> None:
    global _work
    _work = contender()
    _work()  # tracing and compiling are not timed


def _turn() -> Timing:
    started = time.perf_counter()
    units = _work()
    seconds = (time.perf_counter() - started) / units
    return Timing(seconds, _megabytes(resource.getrusage(resource.RUSAGE_SELF)))


def _megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
