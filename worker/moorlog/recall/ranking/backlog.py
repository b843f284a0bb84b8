"""Embedding more memories than a question should wait for: an import, or all of a log.

One thread in each process does it, a chunk at a time and by turns among the logs. Processes that
are asked about the same log claim different chunks. Nothing here need survive a restart, since
the next question finds what is still missing.
"""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event, Lock

import numpy as np
import structlog
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.recall.ranking.blocks import Integers
from moorlog.recall.ranking.entries import Entries
from moorlog.store import embeddings
from moorlog.store.database import describe_failure

log = structlog.get_logger()

# The most indices that one claim covers, and about the most passages embedded in one turn.
CHUNK = 128
_CLAIMED_PAUSE = 0.02


@dataclass
class _Job:
    chunks: deque[list[int]]
    started: float = field(default_factory=time.monotonic)
    ended: Event = field(default_factory=Event)


class Backlog:
    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._jobs: dict[Pubkey, _Job] = {}
        self._lock = Lock()
        self._thread = ThreadPoolExecutor(1, "embedding")

    def embed(self, owner: Pubkey, indices: Integers, costs: Integers, seconds: float) -> None:
        """Start on these, newest first. Waits only for the first `seconds` of the log's job.

        A memory's cost is the number of passages that it has to embed.
        """
        with self._lock:
            if (job := self._jobs.get(owner)) is None:
                job = self._jobs[owner] = _Job(deque(_chunks(indices[::-1], costs[::-1])))
                self._thread.submit(self._take_turn, owner, job)
        job.ended.wait(job.started + seconds - time.monotonic())

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _take_turn(self, owner: Pubkey, job: _Job) -> None:
        try:
            if not self._embed_unless_claimed(owner, chunk := job.chunks.popleft()):
                job.chunks.append(chunk)  # in case the process that has it dies
                time.sleep(_CLAIMED_PAUSE)
        except Exception as error:
            log.error("embedding_failed", owner=str(owner), reason=describe_failure(error))
            job.chunks.clear()
        if job.chunks:
            self._thread.submit(self._take_turn, owner, job)
        else:
            with self._lock:
                del self._jobs[owner]
            job.ended.set()

    def _embed_unless_claimed(self, owner: Pubkey, chunk: list[int]) -> bool:
        model = self._entries.model
        with self._entries.vault.engine.begin() as db:
            if is_ours := embeddings.claim(db, user_id_of(owner), model, chunk[0] // CHUNK):
                self._entries.make(owner, chunk)
        return is_ours


def _chunks(indices: Integers, costs: Integers) -> Iterator[list[int]]:
    claims = np.flatnonzero(np.diff(indices // CHUNK)) + 1
    for claimed, own in zip(np.split(indices, claims), np.split(costs, claims), strict=True):
        turns = np.flatnonzero(np.diff((own.cumsum() - 1) // CHUNK)) + 1
        yield from (chunk.tolist() for chunk in np.split(claimed, turns))
