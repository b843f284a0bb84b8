"""Collecting the evidence about a page of logs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.audit.rows import erasure_in, judge_row, try_open, written_index
from moorlog.audit.session import Session, Site
from moorlog.chain import reading
from moorlog.chain.errors import NoAnswerError
from moorlog.crypto.envelope import Keyring
from moorlog.crypto.hashes import key_tag
from moorlog.proof.tree import EMPTY_TIP, Span, Tip
from moorlog.restore.bit_flips import SEARCH_LIMIT, mend_memory
from moorlog.restore.evidence import HELD, Batch, Copy, Evidence, OnChain, Run
from moorlog.restore.indices import Indices
from moorlog.store import earlier, memories
from moorlog.store.database import per_log
from moorlog.store.memories import Row
from moorlog.store.scratch import erasures, objects, rebuilding, reerasing
from moorlog.store.scratch.tables import CopyBuffer

_NO_KEY = "has no key that opens"
_NO_COPY = (
    "is damaged, was never archived, and is not one bit away from what was written "
    f"(memories of up to {SEARCH_LIMIT // 1024} KiB are searched)"
)


def read_chain(session: Session, owners: Mapping[UUID, Pubkey]) -> dict[UUID, OnChain]:
    """This comes before any lock is taken, so that no writer waits for an RPC node."""
    db, site, page = session.db, session.site, list(owners)
    with db.begin():
        archived, stored = _batches(db, page, archived=True), _batches(db, page, archived=False)
    finalized = {each: [b for b in stored[each] if b.state == "finalized"] for each in page}

    # A node that lags would have us move memories that are committed.
    slots = (batch.slot or 0 for each in page for batch in archived[each] or finalized[each])
    min_slot, keys = max(slots, default=0), list(owners.values())
    final = reading.read_user_commits(site.gateway, site.program, keys, "finalized", min_slot)
    min_slot = max([min_slot, *(account.slot for account in final if account)])
    confirmed = reading.read_user_commits(site.gateway, site.program, keys, "confirmed", min_slot)

    found = {}
    for user_id, account, newer in zip(page, final, confirmed, strict=True):
        tip, recorded = reading.tip_of(account), Indices()
        for batch in (*archived[user_id], *finalized[user_id]):
            if batch.to_count <= tip.size:
                recorded.add(batch.from_count, batch.to_count)
        gaps = recorded.gaps(0, tip.size)
        found[user_id] = OnChain(
            final=tip,
            final_slot=account.slot if account else None,
            confirmed=reading.tip_of(newer),
            history=_history(site, owners[user_id], gaps[0].start, min_slot) if gaps else (),
            anchored_before=max((batch.to_count for batch in finalized[user_id]), default=0),
        )
    return found


def read_evidence(
    db: Connection,
    lengths: Mapping[UUID, int],
    keyrings: Mapping[UUID, Keyring],
    chain: Mapping[UUID, OnChain],
) -> Iterator[tuple[UUID, Evidence]]:
    """The caller holds these logs' locks."""
    page = sorted(lengths)
    _add_held_copies(db, lengths, keyrings)
    reerasing.give_keys(db, keyrings)
    _read_records(db, keyrings)
    reerasing.judge_keyless(db, keyrings, _NO_KEY)
    archived, stored = _batches(db, page, archived=True), _batches(db, page, archived=False)
    earlier_tips, runs = earlier.longest_tips(db, page), defaultdict(list)
    for user_id, number, start, before, end, after in rebuilding.read_runs(db, page):
        runs[user_id].append(Run(number, Tip(start, before), Tip(end, after)))

    copies: Iterable[Iterable[Copy]] = [_LongLog(db, keyrings)]
    if len(page) > 1:
        scanned = per_log(rebuilding.scan_copies(db, keyrings, _NO_KEY), page)
        copies = (list(map(Copy._make, rows)) for rows in scanned)
    for each, its_copies in zip(page, copies, strict=True):
        known = runs[each], archived[each], stored[each], lengths[each], chain[each]
        yield each, Evidence(its_copies, *known, earlier_tips.get(each, EMPTY_TIP))


@dataclass(frozen=True)
class _LongLog:
    """The copies of a log that is a page by itself, and so may not fit in memory."""

    db: Connection
    keyrings: Mapping[UUID, Keyring]

    def __iter__(self) -> Iterator[Copy]:
        scanned = rebuilding.scan_copies(self.db, self.keyrings, _NO_KEY)
        return (Copy._make(row[1:]) for row in scanned)


def _batches(db: Connection, page: Sequence[UUID], *, archived: bool) -> dict[UUID, list[Batch]]:
    found = defaultdict(list)
    for user_id, *fields in rebuilding.read_batches(db, page, archived=archived):
        found[user_id].append(Batch(*fields))
    return found


def _history(site: Site, owner: Pubkey, since: int, min_slot: int) -> list[Batch]:
    try:
        commits = reading.commits_since(site.gateway, site.program, owner, since, min_slot)
    except NoAnswerError:
        site.gateway.genesis_hash()  # raises if the trouble is the node's, and not this log's
        return []
    return [
        Batch(commit.old_count, commit.new_count, commit.new_root, "finalized", signature, slot)
        for commit, signature, slot in commits
    ]


def _add_held_copies(
    db: Connection, lengths: Mapping[UUID, int], keyrings: Mapping[UUID, Keyring]
) -> None:
    """Put Postgres's rows beside the archive's copies, mending those that have no other copy."""
    own_runs = count(HELD + 1)  # for damaged rows, two of which may want the same index
    with CopyBuffer(db, "copies") as copies, CopyBuffer(db, "slots") as slots:
        for user_id, row in memories.scan(db, lengths):
            keyring, length, memory = keyrings[user_id], lengths[user_id], row.memory
            opened, fault = judge_row(user_id, row, keyring, length)
            is_keyless = memory.version != 1 and not opened and row.is_intact(user_id)
            mended = None
            if opened and not fault:
                objects.add_copy(copies, HELD, user_id, mended := row, is_held=True)
            elif is_keyless:  # erased, or else the archive may have its key
                mended = None if row.is_erased else _mend(db, user_id, row, keyring, length)
                objects.add_copy(copies, HELD, user_id, mended or row, is_held=True)
            elif keyring and rebuilding.has_archived_copy(db, user_id, row, list(keyring)):
                mended = row if opened else None
            else:
                mended = _mend(db, user_id, row, keyring, length)
                why = None if mended else _NO_COPY if memory.data_key_id in keyring else _NO_KEY
                run = next(own_runs)
                objects.add_copy(copies, run, user_id, mended or row, is_held=True, fault=why)
            if mended and (good := mended.memory).wrapped_key:
                key = good.leaf_hash, good.data_key_id, good.wrapped_key
                slots.add(None, key_tag(user_id, good.leaf_hash), user_id, *key)


def _read_records(db: Connection, keyrings: Mapping[UUID, Keyring]) -> None:
    with CopyBuffer(db, "records") as records:
        for user_id, row in reerasing.scan_record_copies(db, list(keyrings)):
            if opened := try_open(row.memory, keyrings[user_id])[0]:
                erasures.add_record(records, user_id, row, erasure_in(opened))


def _mend(db: Connection, user_id: UUID, row: Row, keyring: Keyring, length: int) -> Row | None:
    if (memory := mend_memory(user_id, row, keyring)) is None:
        return None
    # The checksum says where the row was written. A flip in its low bits says so falsely, but then
    # the row that stands there belongs there, and this one stays.
    index, written = row.leaf_index, written_index(user_id, row)
    if 0 <= written < length and not any(
        other.is_intact(user_id) or not 0 <= written_index(user_id, other) < length
        for other in memories.read(db, {user_id: Span(written, written + 1)})[user_id]
    ):
        index = written
    return Row(index, memory.checksum(user_id, index), row.created_at, memory)
