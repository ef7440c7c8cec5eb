"""Runs a function in a forked process, since onnxruntime crashes on some requests and never returns from others."""

import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

FURTHER_MEMORY_BYTES = 256 << 20
CPU_SECONDS_PER_RUN = 1.0

T = TypeVar("T")


class CrashError(Exception):
    pass


def restart_clock() -> None:
    """The process is ended if it uses its time before the next call. Time spent waiting for a core does not count."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_RUN)


def cap_memory() -> None:
    data_bytes = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    hard_limit = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (data_bytes + FURTHER_MEMORY_BYTES, hard_limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def answer(function: Callable[[], object], pipe: int) -> NoReturn:
    errors = os.fdopen(os.dup(sys.stderr.fileno()), "w")
    try:
        # What the C library says as it aborts is of no use.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        cap_memory()
        result = function()
        signal.setitimer(signal.ITIMER_PROF, 0)
        with os.fdopen(pipe, "wb") as file:
            pickle.dump(result, file)
        os._exit(0)
    except BaseException:
        print(traceback.format_exc(), file=errors, flush=True)
        os._exit(1)


def isolated(function: Callable[[], T]) -> T:
    """Raises CrashError if a signal ends it. Call this before gRPC starts its threads."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        answer(function, writing)
    os.close(writing)
    with os.fdopen(reading, "rb") as file:
        pickled = file.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code < 0:
        raise CrashError("it never returns" if -code == signal.SIGPROF else f"it crashes: {signal.strsignal(-code)}")
    if code > 0:
        raise RuntimeError("the forked process raised the exception above")
    return pickle.loads(pickled)
