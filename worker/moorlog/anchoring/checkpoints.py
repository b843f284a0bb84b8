"""From the logs' batches to the ledger's: workers queue checkpoints, and one appends them all.

The program can't check a checkpoint, and a wrong one would stand for good as proof of a cheat. So
each is proved to extend its log's last one, which is then looked up in the map.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar
from uuid import UUID

import structlog
from sqlalchemy import Connection

from moorlog.anchoring.context import Context, clear_alarms, stall
from moorlog.anchoring.extending import prove, spans_of
from moorlog.archive.ledger import write_batch
from moorlog.crypto.hashes import owner_of
from moorlog.errors import DamageError
from moorlog.proof.ledger import TAG, Checkpoint, Head, decode_checkpoint, tag_of
from moorlog.proof.tree import EMPTY_ROOT, ProofError, Tip
from moorlog.store import logs, progress, sealing, tiles
from moorlog.store.ledger import commits, entries, maps, queue, state
from moorlog.store.ledger.entries import Entry
from moorlog.store.ledger.queue import Queued
from moorlog.wording import counted

T = TypeVar("T")

log = structlog.get_logger()

CHECKPOINTS_AT_ONCE = 5_000  # this bounds the worker's memory


def queue_page(context: Context, only: UUID | None) -> bool:
    """Seal a page of logs, and queue their checkpoints. Returns whether more may be due."""
    page_size, registry = context.settings.page_size, bytes(context.program.registry)
    with context.begin_unless_moved() as db:
        if not (claims := sealing.seal(db, page_size, 0, only) if state.may_seal(db) else []):
            return False
        trees = tiles.read(db, {claim.batch.user_id: spans_of(claim.batch) for claim in claims})
        queued = []
        for claim, stored in zip(claims, trees.values(), strict=True):
            batch = claim.batch
            if (owner := owner_of(batch.user_id, batch.owner)) is None:
                stall(db, batch.user_id, batch.owner, "damaged", logs.WRONG_OWNER)
                continue
            before = Tip(batch.from_count, claim.previous_root or EMPTY_ROOT)
            try:
                proof = prove(batch, before, stored)
            except (ProofError, DamageError):
                sealed = counted(batch.to_count, "leaf")
                reason = f"its stored hashes do not lead to the root of {sealed}"
                stall(db, batch.user_id, batch.owner, "damaged", reason)
                continue
            tag = tag_of(registry, owner)
            entry = Checkpoint(tag, batch.tip).encode()
            follows = Checkpoint(tag, before).encode() if before.size else b""
            queued.append(Queued(batch.user_id, entry, b"".join(proof), follows))
        queue.add(db, queued)
    log.info("sealed", batches=len(claims))
    return len(claims) == page_size


def append(db: Connection, context: Context) -> None:
    """Append all that is queued, and a head; archive that, and seal it as the ledger's batch."""
    before = commits.tip(db)
    frontier = entries.read_frontier(db, before)
    change = maps.Change(db, before.size, entries.read_map_root(db, before.size))
    stalls: dict[UUID, tuple[logs.Stall, str]] = {}
    for page in in_pages(queue.take(db)):
        part, fitting = change.load(each.entry[TAG] for each, is_intact in page if is_intact), []
        for (user_id, entry, consistency, follows), is_intact in page:
            if not is_intact:
                stalls[user_id] = "damaged", "its checkpoint changed while it was queued"
            elif (newest := part.get(entry[TAG]) or b"") != follows:
                stalls[user_id] = "diverged", _explain(newest)
            else:
                part.put(entry)
                fitting.append(Entry(user_id, entry, consistency))
        change.store(part)
        frontier = entries.append(db, frontier, fitting)

    if checkpoints := frontier.size - before.size:
        after = entries.append(db, frontier, [Entry(None, Head(change.root).encode())]).tip
        write_batch(db, context.bucket, before, after)
        commits.add(db, before.size, after)
        clear_alarms(db, "archive_unavailable")
        log.info("appended", checkpoints=checkpoints, entries=after.size)
    if stalls:
        logs.lock(db, stalls)
        for user_id, owner, *_ in progress.read_states(db, list(stalls)):
            stall(db, user_id, owner, *stalls[user_id])


def in_pages(stream: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(stream)
    while page := list(islice(rest, CHECKPOINTS_AT_ONCE)):
        yield page


def _explain(newest: bytes) -> str:
    size = decode_checkpoint(newest).tip.size if newest else 0
    return f"the ledger holds a tip of {counted(size, 'leaf')}, which is not that of its last batch"
