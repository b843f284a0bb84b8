"""An erasure's part in Postgres: the record, the blanked rows, and the orders for the workers.

The caller holds the log's lock, so all three commit together, and before any later write.
"""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.envelope import NO_KEY, DataKey, Envelope
from moorlog.crypto.keys import RootSecret
from moorlog.crypto.labels import Labeller
from moorlog.crypto.orders import MOST_LEAVES, Order
from moorlog.proof.erasure import RECORD_TEXT
from moorlog.proof.leaf import SALT_SIZE, Draft, Metadata, canonical
from moorlog.protocol.views import Fact
from moorlog.store import appending, clock, memories, orders
from moorlog.store.database import run

# SQL for a row that an erasure has left nothing in.
IS_BLANK = """
    (erased_by IS NOT NULL AND wrapped_key IS NULL AND metadata = '{}' AND space_digest IS NULL
     AND key_digest IS NULL AND supersedes IS NULL)
"""


class Target(NamedTuple):
    leaf_index: int
    is_record: bool
    erased_by: bytes | None


class Eraser(NamedTuple):
    """One log, and the keys with which to erase from it."""

    db: Connection
    user_id: UUID
    key: DataKey
    secret: RootSecret
    labeller: Labeller

    def append_record(
        self, index: int, metadata: Metadata, request_key: bytes | None = None
    ) -> Fact:
        """It is dated once the lock is held, so that it is newer than all that stands before it."""
        draft, salt = Draft(RECORD_TEXT, canonical(metadata)), os.urandom(SALT_SIZE)
        labels = self.labeller.labels(self.user_id, draft.metadata)
        record = Envelope.encrypt(draft, salt, self.key, labels, request_key, is_record=True)
        times = {record.leaf_hash: clock.now(self.db)}
        appending.append_new(self.db, {self.user_id: [record]}, {self.user_id: index}, times)
        leaf = record.leaf_hash.hex()
        return Fact(leaf, leaf, index, salt.hex(), metadata, RECORD_TEXT)

    def blank(self, record: bytes, indices: Sequence[int]) -> None:
        """Destroy these memories' keys and labels, and order the archive's copies destroyed."""
        memories.allow_changes(self.db)
        for at in range(0, len(indices), MOST_LEAVES):
            leaves = _blank(self.db, self.user_id, record, indices[at : at + MOST_LEAVES])
            orders.add(self.db, Order.sign(self.secret, self.user_id, record, leaves))

    def blank_all_before(self, record: bytes, end: int) -> None:
        start = 0
        while indices := _whole_among(self.db, self.user_id, start, end):
            self.blank(record, indices)
            start = indices[-1] + 1
        emptied = "UPDATE set_aside SET contents = '{}' WHERE user_id = :id AND leaf_hash NOTNULL"
        run(self.db, emptied, id=self.user_id)

    def erase_name(self, record: bytes) -> None:
        """The row stays, so the owner is still the tenant's, and still counts against its cap."""
        erased = run(
            self.db,
            """
            UPDATE names SET encrypted = NULL
            WHERE owner_pubkey = (SELECT owner_pubkey FROM users WHERE id = :user_id)
            """,
            user_id=self.user_id,
        )
        if erased.rowcount:
            orders.add(self.db, Order.sign(self.secret, self.user_id, record, [], erases_name=True))


def find(db: Connection, user_id: UUID, memory_ids: Collection[str]) -> dict[str, Target]:
    rows = run(
        db,
        """
        SELECT held.* FROM unnest(CAST(:leaves AS bytea[])) wanted, LATERAL (
            SELECT leaf_hash, leaf_index, is_record,
                   CASE WHEN wrapped_key IS NULL AND version <> 1 THEN erased_by END
            FROM memories WHERE user_id = :user_id AND leaf_hash = wanted LIMIT 1) held
        """,
        user_id=user_id,
        leaves=list(map(bytes.fromhex, memory_ids)),
    )
    return {leaf.hex(): Target(*rest) for leaf, *rest in rows}


def parts_erased_since(db: Connection, user_id: UUID, since: int, starts: list[int]) -> list[int]:
    """The parts of a log, numbered by their `starts`, that records from index `since` touched."""
    found = run(
        db,
        """
        SELECT DISTINCT width_bucket(erased.leaf_index, CAST(:starts AS bigint[])) - 1
        FROM memories record,
             LATERAL (SELECT leaf_index FROM memories WHERE erased_by = record.leaf_hash) erased
        WHERE record.user_id = :user_id AND record.is_record AND record.leaf_index >= :since
        """,
        user_id=user_id,
        since=since,
        starts=starts,
    )
    return list(found.scalars())


def _whole_among(db: Connection, user_id: UUID, start: int, end: int) -> Sequence[int]:
    found = run(
        db,
        f"""
        SELECT leaf_index FROM memories
        WHERE user_id = :user_id AND leaf_index >= :start AND leaf_index < :end
          AND NOT is_record AND NOT {IS_BLANK}
        ORDER BY leaf_index LIMIT :limit
        """,
        user_id=user_id,
        start=start,
        end=end,
        limit=16 * MOST_LEAVES,
    )
    return found.scalars().all()


def _blank(db: Connection, user_id: UUID, record: bytes, indices: Sequence[int]) -> Sequence[bytes]:
    blanked = run(
        db,
        """
        WITH blanked AS (
            UPDATE memories SET erased_by = :record, wrapped_key = NULL, data_key_id = :no_key,
                metadata = '{}', space_digest = NULL, key_digest = NULL, supersedes = NULL
            WHERE user_id = :user_id AND leaf_index = ANY(CAST(:indices AS bigint[]))
            RETURNING leaf_hash
        ), emptied AS (
            UPDATE set_aside SET contents = '{}'
            WHERE user_id = :user_id AND leaf_hash IN (SELECT leaf_hash FROM blanked)
        ), unembedded AS (
            DELETE FROM embeddings
            WHERE user_id = :user_id AND leaf_hash = ANY(ARRAY(SELECT leaf_hash FROM blanked))
        )
        SELECT leaf_hash FROM blanked
        """,
        user_id=user_id,
        record=record,
        no_key=NO_KEY,
        indices=list(indices),
    )
    return blanked.scalars().all()
