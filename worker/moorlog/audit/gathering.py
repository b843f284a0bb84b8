"""Collecting every good copy of a page's memories, and naming those of which there is none."""

from collections.abc import Mapping
from uuid import UUID

from sqlalchemy import Connection

from moorlog.audit.bit_flips import SEARCH_LIMIT, mend_memory
from moorlog.audit.desk import IN_PAGE, Spill
from moorlog.audit.mirror import HELD
from moorlog.audit.rows import Keyring, row_fault, written_index
from moorlog.audit.staging import Copies
from moorlog.proof.tree import Span
from moorlog.store import memories
from moorlog.store.database import run
from moorlog.store.memories import Row

_NO_KEY = "has no data key that opens"
_NO_COPY = (
    "is damaged, was never archived, and is not one bit away from what was written "
    f"(memories of up to {SEARCH_LIMIT // 1024} KiB are searched)"
)


def gather(db: Connection, lengths: Mapping[UUID, int], keyrings: Mapping[UUID, Keyring]) -> None:
    """Fill `offers`, which lists the usable `copies`, and `losses`."""
    page = list(lengths)
    columns = "user_id uuid, leaf_index int8, leaf_hash bytea, is_stored bool, reason text"
    run(db, f"CREATE TEMP TABLE losses ({columns}) ON COMMIT DROP")
    run(db, "CREATE INDEX ON losses (user_id, leaf_index)")
    with Copies(db) as copies, Spill(db, "losses", columns) as losses:
        for user_id, row in memories.scan(db, page):
            keyring = keyrings[user_id]
            has_key = row.memory.data_key_id in keyring
            if has_key and row_fault(user_id, row, keyring, lengths[user_id]) is None:
                copies.add_row(HELD, user_id, row)
            elif keyring and _is_archived(db, user_id, row, keyring):
                continue
            elif mended := _mend(db, user_id, row, keyring, lengths[user_id]):
                copies.add_row(HELD, user_id, mended)
            else:
                reason = _NO_COPY if has_key else _NO_KEY
                losses.add(user_id, row.leaf_index, row.memory.leaf_hash, True, reason)

    usable = [(user_id, key_id) for user_id in page for key_id in keyrings[user_id]]
    run(
        db,
        f"""
        CREATE TEMP TABLE offers ON COMMIT DROP AS
        SELECT id AS copy, run, user_id, leaf_index, leaf_hash FROM copies
        WHERE {IN_PAGE} AND (user_id, data_key_id) IN (
            SELECT * FROM unnest(CAST(:user_ids AS uuid[]), CAST(:key_ids AS bigint[])))
        """,
        page=page,
        user_ids=[user_id for user_id, _ in usable],
        key_ids=[key_id for _, key_id in usable],
    )
    run(db, "ANALYZE offers")
    run(
        db,
        f"""
        INSERT INTO losses
        SELECT DISTINCT ON (user_id, leaf_hash) user_id, leaf_index, leaf_hash, false, :reason
        FROM copies JOIN (
            SELECT user_id, leaf_hash FROM copies WHERE {IN_PAGE}
            EXCEPT SELECT user_id, leaf_hash FROM offers
            EXCEPT SELECT user_id, leaf_hash FROM losses
            EXCEPT SELECT user_id, leaf_hash FROM set_aside
        ) unusable USING (user_id, leaf_hash) WHERE {IN_PAGE}
        ORDER BY user_id, leaf_hash, run DESC
        """,
        page=page,
        reason=_NO_KEY,
    )


def _is_archived(db: Connection, user_id: UUID, row: Row, keyring: Keyring) -> bool:
    """Whether the archive has the memory that this damaged row once was."""
    found = run(
        db,
        f"""
        WITH archived AS NOT MATERIALIZED (
            SELECT * FROM copies
            WHERE user_id = :user_id AND run <> {HELD}
              AND data_key_id = ANY(CAST(:keys AS bigint[])))
        SELECT true FROM archived WHERE leaf_index = :index AND (
            leaf_hash = :leaf_hash OR iv = :iv OR checksum = :checksum OR created_at = :created_at)
        UNION ALL SELECT true FROM archived WHERE leaf_hash = :leaf_hash LIMIT 1
        """,
        user_id=user_id,
        keys=list(keyring),
        index=row.leaf_index,
        leaf_hash=row.memory.leaf_hash,
        iv=row.memory.iv,
        checksum=row.checksum,
        created_at=row.created_at,
    )
    return bool(found.scalar())


def _mend(db: Connection, user_id: UUID, row: Row, keyring: Keyring, length: int) -> Row | None:
    if (memory := mend_memory(user_id, row, keyring)) is None:
        return None
    index, written = row.leaf_index, written_index(user_id, row)
    # A low bit of the checksum looks like a move too, but then its place is rightly taken.
    if 0 <= written < length and not any(
        other.is_intact(user_id) or not 0 <= written_index(user_id, other) < length
        for other in memories.read(db, {user_id: Span(written, written + 1)})[user_id]
    ):
        index = written
    return Row(index, memory.checksum(user_id, index), row.created_at, memory)
