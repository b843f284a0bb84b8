"""Long work rests while a brief request is under way, but never for good."""

import time
from contextvars import Context
from threading import Thread

import pytest

from moorlog.memory import priority
from moorlog.recall import substring


@pytest.fixture(autouse=True)
def endless_rests(monkeypatch):
    endless = {"BRIEF_SECONDS": 600, "_LONGEST_REST": 600, "_rest_until": time.monotonic() - 600}
    for name, value in endless.items():
        monkeypatch.setattr(priority, name, value)


def test_long_work_waits_for_a_brief_request_which_waits_for_none():
    work = Thread(target=Context().run, args=[substring.fold, "É"], daemon=True)
    with priority.request():
        work.start()
        assert substring.fold("É") == "é"
        work.join(0.1)
        assert work.is_alive()
    work.join(60)
    assert not work.is_alive()


def test_long_work_goes_on_under_a_request_that_never_ends(monkeypatch):
    monkeypatch.setattr(priority, "_LONGEST_REST", 0.001)
    with priority.request():
        assert Context().run(priority.should_give_way)
        assert Context().run(substring.fold, "É " * 20_000) == "é " * 20_000


def test_nothing_gives_way_to_a_request_that_has_become_long():
    with priority.request():
        priority.count_as_long()
        assert not Context().run(priority.should_give_way)
