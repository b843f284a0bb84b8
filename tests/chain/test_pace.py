"""The pace and the page size, against simulated rate limits on a simulated clock."""

import random
from collections import deque

import pytest

from moorlog.anchoring.paging import PageSizer
from moorlog.chain.pace import Pace


def send(pace, requests, most, window, seed, now=0.0):
    """Returns the time at the end, and the 429s from a limit of `most` in any `window` seconds."""
    draw, accepted, throttled = random.Random(seed), deque(maxlen=most), 0
    for _ in range(requests):
        for tries in range(1_000):
            now += pace.take_turn(now)
            now += draw.uniform(0.002, 0.01)
            if len(accepted) < most or now - accepted[0] >= window:
                break
            pace.note_throttled()
            throttled += 1
            now += draw.uniform(0, min(0.1 * 2**tries, 1))
        accepted.append(now)
        pace.note_accepted(now)
    return now, throttled


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("most", "window"), [(1, 1), (5, 1), (15, 1), (50, 1), (40, 10)])
def test_requests_go_nearly_as_fast_as_the_limit_and_few_are_turned_away(most, window, seed):
    requests = 40 * most
    seconds, throttled = send(Pace(), requests, most, window, seed)
    assert seconds < 1.5 * 40 * window
    assert throttled < requests / 3


def test_without_a_limit_no_request_waits():
    pace = Pace()
    for now in range(100):
        assert pace.take_turn(now / 1000) == 0
        pace.note_accepted(now / 1000)


def test_a_limit_that_was_lifted_is_forgotten():
    pace = Pace()
    then, _ = send(pace, 10, 1, 1, seed=0)
    seconds, _ = send(pace, 100, 10**6, 1, seed=0, now=then + 600)
    assert seconds - (then + 600) < 1


def test_an_outage_that_answers_429_is_not_taken_for_a_limit():
    pace = Pace()
    pace.note_accepted(0)
    pace.note_throttled()
    pace.note_accepted(3_600)
    assert [pace.take_turn(3_600) for _ in range(3)] == [0, 0, 0]


@pytest.mark.parametrize("batches_a_second", [0.5, 4, 13, 60, 5_000])
def test_no_page_takes_long_to_send_and_a_fast_node_soon_gets_full_ones(batches_a_second):
    page = PageSizer(500)
    for _ in range(2):
        page.learn(page.size, page.size / batches_a_second)
    assert page.size == min(max(8 * batches_a_second, 12), 500)


def test_a_quick_small_page_neither_shrinks_the_next_nor_vouches_for_a_full_one():
    page = PageSizer(500)
    page.learn(1, 0.5)
    page.learn(10, 0.001)
    assert page.size == 50
