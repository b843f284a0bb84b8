"""Waiting for something that another process does."""

import time


def wait_for(condition, timeout=90, what=None):
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or condition.__qualname__}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result
