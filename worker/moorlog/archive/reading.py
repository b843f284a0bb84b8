"""Reading many objects at once, since each request to a bucket mostly waits."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from moorlog.archive.bucket import Listed
from moorlog.archive.objects import ForeignError

T = TypeVar("T")

THREADS = 8

_BYTES_AHEAD = 16 * 1024 * 1024
# Each thread's allocator keeps the most that it ever held, so one thread reads all large objects.
_SMALL = 1024 * 1024
_OBJECTS_AHEAD = 4 * THREADS
_LARGEST = 256 * 1024 * 1024  # far beyond any that Moorlog writes


def in_parallel(
    read: Callable[[str], T], objects: Iterable[Listed]
) -> Iterator[tuple[Listed, Future[T]]]:
    """Each object, in the order given, and what came of `read`. Memory stays bounded."""

    def read_unless_huge(each: Listed) -> T:
        if each.size > _LARGEST:
            raise ForeignError("it is larger than any object of an archive")
        return read(each.name)

    ahead: deque[tuple[Listed, Future[T]]] = deque()
    held = 0
    for_small, for_large = ThreadPoolExecutor(THREADS), ThreadPoolExecutor(1)
    try:
        for each in objects:
            while ahead and (len(ahead) >= _OBJECTS_AHEAD or held + each.size > _BYTES_AHEAD):
                held -= ahead[0][0].size
                yield ahead.popleft()
            threads = for_small if each.size <= _SMALL else for_large
            ahead.append((each, threads.submit(read_unless_huge, each)))
            held += each.size
        while ahead:
            yield ahead.popleft()
    finally:
        for_small.shutdown(cancel_futures=True)
        for_large.shutdown(cancel_futures=True)
