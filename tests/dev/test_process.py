"""Children end with their parent, and say why when they end by themselves."""

import os
import signal
import subprocess
import sys

import pytest

from moorlog.dev.process import Process
from moorlog.errors import MoorlogError
from tests.support.processes import is_alive
from tests.support.waiting import wait_for

WITH_A_GRANDCHILD = ["sh", "-c", "sleep 300 & echo $$ $!; wait"]


def test_a_failure_shows_the_end_of_this_runs_log(tmp_path):
    log = tmp_path / "log"
    log.write_text("an earlier run\n")
    with pytest.raises(MoorlogError, match=r"(?s)it exited with code 3.*disk full") as caught:
        Process("it", ["sh", "-c", "echo disk full >&2; exit 3"], log, os.environ).finish()
    assert "earlier" not in str(caught.value)


@pytest.mark.parametrize("end", [Process.stop, Process.kill])
def test_grandchildren_end_too(tmp_path, end):
    process = Process("it", WITH_A_GRANDCHILD, tmp_path / "log", os.environ)
    child, grandchild = map(int, wait_for(process.output).split())
    assert child == process.pid and is_alive(grandchild)
    end(process)
    wait_for(lambda: not is_alive(child) and not is_alive(grandchild))


def test_no_orphans_when_the_parent_is_killed(tmp_path):
    log = tmp_path / "log"
    log.touch()
    script = f"""
import os, pathlib, time
from moorlog.dev.process import Process
process = Process("it", {WITH_A_GRANDCHILD}, pathlib.Path({str(log)!r}), os.environ)
time.sleep(300)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        try:
            pids = [int(pid) for pid in wait_for(log.read_text).split()]
            assert all(map(is_alive, pids))
        finally:
            parent.send_signal(signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, pids)))
