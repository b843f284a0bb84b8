"""Taking no more batches at once than can be sent in good time.

A transaction expires about a minute after it is signed, and a provider may accept one a second. So
each process sizes its next page by how long its last one took.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_SECONDS_A_PAGE = 8.0
_FIRST_SIZE = 50
_SMALLEST_SIZE = 12  # about one transaction
_FASTEST_GROWTH = 4


class PageSizer:
    def __init__(self, largest: int) -> None:
        self._largest = largest
        self.size = min(_FIRST_SIZE, largest)

    @contextmanager
    def timing(self, batches: int) -> Iterator[None]:
        """Around the work on a page of this many batches."""
        began = time.monotonic()
        try:
            yield
        finally:
            self.learn(batches, time.monotonic() - began)

    def learn(self, batches: int, seconds: float) -> None:
        fitting = int(batches * _SECONDS_A_PAGE / max(seconds, 0.001))
        if seconds <= _SECONDS_A_PAGE:
            # A small page that was quick says nothing against a larger one, and little for it.
            fitting = max(self.size, min(fitting, _FASTEST_GROWTH * batches))
        self.size = min(max(fitting, _SMALLEST_SIZE), self._largest)
