"""Measuring time, CPU, memory and the database's work."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from unittest.mock import patch

import psutil
from psycopg import Cursor

from moorlog.dev.process import Process


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def median_ms(work: Callable[..., object], cases: Iterable[Iterable[object]]) -> float:
    return 1000 * median(seconds(work, *case) for case in cases)


def _family(process: Process) -> list[psutil.Process]:
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(*processes: Process) -> float:
    """So far, with that of their children, living or not."""
    total = 0.0
    for member in (member for process in processes for member in _family(process)):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def peak_megabytes(process: Process) -> float:
    """The high-water mark of the largest process in its family, shared pages included.

    `ru_maxrss` would not do: a child starts with its parent's.
    """
    peaks = [0]
    with suppress(psutil.NoSuchProcess, OSError):
        for member in _family(process):
            peaks += re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{member.pid}/status").read_text())
    return max(map(int, peaks)) * 1024 / 1e6


def reset_peak(process: Process) -> None:
    """Lower the high-water mark to the present size."""
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")


def follow(process: Process) -> tuple[float, float]:
    """Wait for a command to succeed. Returns its seconds and its peak megabytes."""
    began, peak = time.perf_counter(), 0.0
    while process.running:
        peak = max(peak, peak_megabytes(process))
        time.sleep(0.1)
    elapsed = time.perf_counter() - began
    process.finish()
    return elapsed, peak


@contextmanager
def statements() -> Iterator[Sized]:
    """Collects the queries that this process makes."""
    with patch.object(Cursor, "execute", autospec=True, side_effect=Cursor.execute) as execute:
        yield execute.call_args_list
