"""Restoring the shared ledger, and what it says about each log."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from uuid import UUID

from sqlalchemy import Connection

from moorlog.anchoring.checkpoints import in_pages
from moorlog.anchoring.ledger import catch_up
from moorlog.archive.ledger import write_batch
from moorlog.audit.archive import ArchiveReader
from moorlog.audit.ledger import TrueLedger, examine_ledger, history, read_tips
from moorlog.audit.session import Session
from moorlog.errors import DamageError
from moorlog.proof.ledger import TAG
from moorlog.proof.ledger_map import EMPTY_HASH
from moorlog.proof.tree import Frontier, Tip
from moorlog.restore.evidence import Batch, OnChain
from moorlog.store import alarms
from moorlog.store.ledger import commits, entries, maps, state
from moorlog.store.planning import prefer_indexes
from moorlog.store.scratch import ledger as scratch


@contextmanager
def mended_ledger(
    session: Session, archive: ArchiveReader, ledger: TrueLedger | None
) -> Iterator[TrueLedger | None]:
    """Mend both copies, and keep the ledger from growing while the caller rebuilds the logs."""
    db = session.db
    if ledger is None:
        with db.begin():
            state.stop(db)
        yield None
        return
    with state.frozen(db):
        ledger = _bring_up_to_date(session, archive, ledger)
        _find_signatures(session, ledger)
        with db.begin():
            state.start(db)
            state.unseal_queued(db)  # a log that is rebuilt may get other leaves
            if not ledger.is_held:
                _replace(db, ledger)
            scratch.find_unbatched_checkpoints(db, ledger.final.size)
            if ledger.reaches_chain:
                alarms.clear(db, "ledger_stalled")
        _archive_again(session)
        yield ledger
        with db.begin():  # the batch in flight may have moved on since it was read
            if ledger.end != ledger.final and (last := commits.last(db)):
                commits.lock(db, [last])
                catch_up(db, last)


def read_ledger(db: Connection, ledger: TrueLedger, page: Collection[UUID]) -> dict[UUID, OnChain]:
    """A checkpoint that is appended counts as confirmed, since it may land at any time."""
    checkpoints: dict[UUID, list[Batch]] = {user_id: [] for user_id in page}
    pending = set()
    with db.begin():
        rows = scratch.read_checkpoints(db, list(page))
        for user_id, position, count, root, signature, slot in rows:
            earlier = checkpoints[user_id]
            start = earlier[-1].to_count if earlier else 0
            earlier.append(Batch(start, count, root, "finalized", signature, slot))
            if position >= ledger.final.size:
                pending.add(user_id)

    found = {}
    for user_id, batches in checkpoints.items():
        chain = OnChain(confirmed=batches[-1].tip) if batches else OnChain()
        in_flight = [Batch(*batches.pop()[:3], "sealed")] if user_id in pending else []
        if batches:
            chain = replace(chain, final=batches[-1].tip, final_slot=batches[-1].slot)
        found[user_id] = replace(chain, history=batches, in_flight=in_flight)
    return found


def _bring_up_to_date(session: Session, archive: ArchiveReader, ledger: TrueLedger) -> TrueLedger:
    """Workers may have added to it since the audit, and a node that lagged has misled that."""
    with session.db.begin():
        min_slot = scratch.newest_archived_slot(session.db)
    if read_tips(session, min_slot) != ledger.seen:
        ledger = examine_ledger(session, archive.signed, archive.here, min_slot) or ledger
    if not ledger.reaches_chain and ledger.final.size < ledger.seen.held_final.size:
        raise DamageError(
            f"the ledger's batch from entry {ledger.final.size} on is lost from both Postgres and "
            "the archive: bring back the archive's missing objects, and restore again"
        )
    return ledger


def _find_signatures(session: Session, ledger: TrueLedger) -> None:
    db, seen = session.db, ledger.seen
    with db.begin():
        since = scratch.take_archived_signatures(db, ledger.final.size)
    past = history(session.site, since, seen.slot) if since is not None else []
    with db.begin():
        scratch.note_commits(db, [(*seen.final, None, seen.slot)])
        landed = ((it.commit.new_count, it.commit.new_root, it.signature, it.slot) for it in past)
        scratch.note_commits(db, landed)


def _replace(db: Connection, ledger: TrueLedger) -> None:
    """Of the map, only the versions for the final tip and after it are made again."""
    state.empty(db, oldest_map=ledger.final.size)
    prefer_indexes(db)
    frontier, root, start = Frontier(), EMPTY_HASH, 0
    for page in in_pages(scratch.scan_entries(db)):
        frontier = entries.append(db, frontier, list(map(entries.Entry._make, page)))
    for end in sorted({ledger.final.size, ledger.end.size}):
        change = maps.Change(db, start, root)
        for checkpoints in in_pages(scratch.scan_newest(db, start, end)):
            part = change.load(each[TAG] for each in checkpoints)
            for each in checkpoints:
                part.put(each)
            change.store(part)
        root, start = change.root, end
        if root != entries.read_map_root(db, end):
            raise DamageError(f"the ledger's head at {end - 1} is not the root of its checkpoints")
    scratch.copy_batches(db, ledger.final.size)


def _archive_again(session: Session) -> None:
    """An object that is corrupt gets the same name again, and so is replaced."""
    db, bucket = session.db, session.site.bucket
    with db.begin():
        for start, before, end, root, is_archived in scratch.scan_batches(db):
            if not is_archived:
                write_batch(db, bucket, Tip(start, before), Tip(end, root), replace=True)
