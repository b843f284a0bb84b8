"""Looking at other processes, through `ps`."""

import subprocess


def _parents():
    """The parent of every process that is not a zombie."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = (line.split() for line in table.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def is_alive(pid):
    return pid in _parents()


def alive_among(pids):
    return set(pids) & set(_parents())


def descendants(pid):
    parents, found, generation = _parents(), set(), {pid}
    while generation := {child for child, parent in parents.items() if parent in generation}:
        found |= generation
    return found
