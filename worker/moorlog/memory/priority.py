"""Letting brief requests go ahead of long work.

A brief request releases the GIL at each of its many reads and writes, and would wait to get it back
each time behind any thread that only computes. So long work calls `give_way` every few
milliseconds. The state here is global because the GIL is.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Condition

# A request counts as brief until it has taken this long.
BRIEF_SECONDS = 0.1
# Long work rests for at most this many times as long as it has just run, so it is never starved.
_REST_RATIO = 3
_SHORTEST_RUN = 0.002
_LONGEST_REST = 0.1

_request: ContextVar[object] = ContextVar("request", default=None)
# When each request under way stops being brief.
_brief_until: dict[object, float] = {}
# The latest of those times, which `give_way` can read without the lock.
_any_brief_until = 0.0
_changed = Condition()
_rest_until = 0.0


@contextmanager
def request() -> Iterator[None]:
    """Long work gives way to what runs inside this, for as long as that is brief."""
    global _any_brief_until
    token = _request.set(key := object())
    with _changed:
        _brief_until[key] = _any_brief_until = time.monotonic() + BRIEF_SECONDS
    try:
        yield
    finally:
        count_as_long()
        _request.reset(token)


def count_as_long() -> None:
    global _any_brief_until
    with _changed:
        if _brief_until.pop(_request.get(), None):
            _any_brief_until = max(_brief_until.values(), default=0)
            _changed.notify_all()


def should_give_way() -> bool:
    """Whether the caller is doing long work while a brief request is under way."""
    now = time.monotonic()
    return now < _any_brief_until and _brief_until.get(_request.get(), 0) <= now


def give_way() -> None:
    """Rest while brief requests are under way. All long work rests, and then runs, together."""
    global _rest_until
    if not should_give_way():
        return
    with _changed:
        now = time.monotonic()
        if (ran := now - _rest_until) >= _SHORTEST_RUN:
            _rest_until = now + min(_REST_RATIO * ran, _LONGEST_REST)
        if _changed.wait_for(lambda: not should_give_way(), _rest_until - now):
            _rest_until = min(_rest_until, time.monotonic())
