"""Encrypted embeddings. They go by leaf hash, since a restore may move a memory."""

from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.hashes import checksum
from moorlog.store.database import fetch, run
from moorlog.store.rows import Rows


def read(
    db: Connection, user_id: UUID, model: bytes, leaves: Collection[bytes]
) -> Sequence[tuple[bytes, bytes]]:
    """Rows of leaf hash and ciphertext, for those leaves that are embedded."""
    return fetch(
        db,
        """
        SELECT stored.* FROM unnest(CAST(:leaves AS bytea[])) wanted, LATERAL (
            SELECT leaf_hash, sealed FROM embeddings
            WHERE user_id = :user_id AND model = :model AND leaf_hash = wanted LIMIT 1
        ) stored
        """,
        user_id=user_id,
        model=model,
        leaves=list(leaves),
    )


def write(db: Connection, user_id: UUID, model: bytes, by_leaf: Mapping[bytes, bytes]) -> None:
    # Sorted, so that all writers lock rows in one order and none can deadlock.
    new = Rows("given", "leaf_hash bytea, sealed bytea", sorted(by_leaf.items()))
    run(
        db,
        f"""
        INSERT INTO embeddings (user_id, model, leaf_hash, sealed)
        SELECT :user_id, :model, * FROM {new}
        WHERE (SELECT erased_by FROM memories
               WHERE user_id = :user_id AND leaf_hash = given.leaf_hash) IS NULL
        ON CONFLICT (user_id, leaf_hash, model) DO UPDATE SET sealed = excluded.sealed
        """,
        user_id=user_id,
        model=model,
        **new.values,
    )


def claim(db: Connection, user_id: UUID, model: bytes, chunk: int) -> bool:
    """Claim one chunk of a log for embedding, until commit. False if another process has it."""
    lock = checksum(b"embeddings", user_id.bytes, model, chunk.to_bytes(8))
    return bool(run(db, "SELECT pg_try_advisory_xact_lock(:lock)", lock=lock).scalar_one())
