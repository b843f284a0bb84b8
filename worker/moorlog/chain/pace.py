"""Learning how often a node may be asked, from the requests that it turns away.

A provider's plan limits each method's rate and seldom says to what. So requests go unspaced until
one gets a 429. Once the node accepts requests again, the time taken for each accepted one shows the
limit, and later requests keep that gap. The gap shrinks with time, in case the limit has risen.
"""

import math

_HALF_LIFE = 30.0
_LONGEST_GAP = 2.0
# After this long without an accepted request, the caller was idle or the node was down. Neither
# says anything about the limit.
_LONGEST_SILENCE = 12.0


class Pace:
    """Of one method at one node. Every time is in seconds, on one monotonic clock."""

    def __init__(self) -> None:
        self._gap, self._gap_measured_at = 0.0, 0.0
        self._last_turn = self._last_accepted = -math.inf
        self._is_throttled = False
        self._counted, self._counting_since = 0, 0.0

    def take_turn(self, now: float) -> float:
        """Book the next request's start. Returns how long to wait for it."""
        gap = self._gap * math.pow(0.5, (now - self._gap_measured_at) / _HALF_LIFE)
        self._last_turn = max(now, self._last_turn + gap)
        return self._last_turn - now

    def note_throttled(self) -> None:
        self._is_throttled = True

    def note_accepted(self, now: float) -> None:
        silence = now - self._last_accepted
        was_idle = silence > (_LONGEST_SILENCE if self._is_throttled else 2 * _LONGEST_GAP)
        if self._is_throttled and not was_idle:
            self._gap = min((now - self._counting_since) / self._counted, _LONGEST_GAP)
            self._gap_measured_at = now
        if self._is_throttled or was_idle:
            self._counted, self._counting_since = 0, now
        self._counted += 1
        self._last_accepted, self._is_throttled = now, False
