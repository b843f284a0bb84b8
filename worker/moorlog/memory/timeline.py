"""One owner's batches, and any stall, as the owner sees them."""

from datetime import datetime
from uuid import UUID

import msgspec
from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.memory.vault import Vault
from moorlog.store import batches
from moorlog.store.database import run
from moorlog.store.logs import Stall


class BatchView(msgspec.Struct, frozen=True, rename="camel"):
    id: UUID
    from_count: int
    to_count: int
    merkle_root: str
    state: str
    tx_signature: str | None
    slot: int | None
    sealed_at: datetime


def read_batches(vault: Vault, owner: Pubkey, end: int | None, limit: int) -> list[BatchView]:
    """The newest batches, of those within the first `end` memories."""
    with vault.connect() as db:
        rows = run(
            db,
            """
            SELECT id, from_count, to_count, encode(merkle_root, 'hex') AS merkle_root, state,
                   tx_signature, slot, sealed_at
            FROM batches WHERE user_id = :user_id AND to_count <= :end
            ORDER BY to_count DESC LIMIT :limit
            """,
            user_id=user_id_of(owner),
            end=2**63 - 1 if end is None else end,
            limit=limit,
        )
        return msgspec.convert(rows.all(), list[BatchView], from_attributes=True)


def anchored_count(vault: Vault, owner: Pubkey) -> int:
    with vault.connect() as db:
        found = run(
            db,
            "SELECT max(to_count) FROM batches WHERE user_id = :user_id AND state = 'finalized'",
            user_id=user_id_of(owner),
        )
        return found.scalar() or 0


def stall_of(vault: Vault, owner: Pubkey, leaf_index: int | None = None) -> Stall | None:
    """Why the log, or one memory in it, is not being anchored.

    A memory whose commit was sent before the stall is not held up by it.
    """
    user_id = user_id_of(owner)
    with vault.connect() as db:
        found = run(db, "SELECT stall FROM logs WHERE user_id = :user_id", user_id=user_id)
        stall: Stall | None = found.scalar()
        if stall and leaf_index is not None:
            batch = batches.covering(db, user_id, leaf_index)
            return None if batch and batch.state != "sealed" else stall
    return stall
