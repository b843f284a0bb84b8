"""Embedding more memories than a question should wait for: an import, or all of a log.

One thread in each process does it, a chunk at a time and by turns among the logs. Processes that
are asked about the same log claim different chunks. Nothing here need survive a restart, since
the next question finds what is still missing.
"""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from threading import Event, Lock

import structlog
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.recall.ranking.vectors import Vectors
from moorlog.store import embeddings
from moorlog.store.database import describe_failure

log = structlog.get_logger()

CHUNK = 128
_CLAIMED_PAUSE = 0.02


@dataclass
class _Job:
    chunks: deque[list[int]]
    started: float = field(default_factory=time.monotonic)
    ended: Event = field(default_factory=Event)


class Backlog:
    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors
        self._jobs: dict[Pubkey, _Job] = {}
        self._lock = Lock()
        self._thread = ThreadPoolExecutor(1, "embedding")

    def embed(self, owner: Pubkey, indices: Sequence[int], seconds: float) -> None:
        """Start on these, newest first. Waits only for the first `seconds` of the log's job."""
        with self._lock:
            if (job := self._jobs.get(owner)) is None:
                chunks = groupby(reversed(indices), lambda index: index // CHUNK)
                job = self._jobs[owner] = _Job(deque(list(chunk) for _, chunk in chunks))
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
        model = self._vectors.embedder.id
        with self._vectors.vault.engine.begin() as db:
            if is_ours := embeddings.claim(db, user_id_of(owner), model, chunk[0] // CHUNK):
                self._vectors.make(owner, chunk)
        return is_ours
