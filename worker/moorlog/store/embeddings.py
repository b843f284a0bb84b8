"""Encrypted embeddings. They go by leaf hash, since a restore may move a memory."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from sqlalchemy import Connection

from moorlog.crypto.envelope import DataKey
from moorlog.crypto.hashes import checksum
from moorlog.errors import DamageError
from moorlog.store.database import run


def read(
    db: Connection,
    user_id: UUID,
    model: bytes,
    data_keys: Mapping[int, DataKey],
    leaves: Collection[bytes],
) -> dict[bytes, bytes]:
    """The vectors of those leaves that have one. One that does not decrypt counts as missing."""
    rows = run(
        db,
        """
        SELECT stored.* FROM unnest(CAST(:leaves AS bytea[])) wanted, LATERAL (
            SELECT leaf_hash, data_key_id, sealed FROM embeddings
            WHERE user_id = :user_id AND model = :model AND leaf_hash = wanted LIMIT 1
        ) stored
        """,
        user_id=user_id,
        model=model,
        leaves=list(leaves),
    )
    vectors = {}
    for leaf, key_id, sealed in rows.all():
        with suppress(DamageError, KeyError):
            vectors[leaf] = data_keys[key_id].decrypt_embedding(leaf, model, sealed)
    return vectors


def write(
    db: Connection, user_id: UUID, model: bytes, key: DataKey, vectors: Mapping[bytes, bytes]
) -> None:
    leaves = sorted(vectors)  # one order for all writers, so that none can deadlock
    run(
        db,
        """
        INSERT INTO embeddings (user_id, model, data_key_id, leaf_hash, sealed)
        SELECT :user_id, :model, :key_id, *
        FROM unnest(CAST(:leaves AS bytea[]), CAST(:sealed AS bytea[]))
        ON CONFLICT (user_id, model, leaf_hash)
        DO UPDATE SET data_key_id = excluded.data_key_id, sealed = excluded.sealed
        """,
        user_id=user_id,
        model=model,
        key_id=key.id,
        leaves=leaves,
        sealed=[key.encrypt_embedding(leaf, model, vectors[leaf]) for leaf in leaves],
    )


def claim(db: Connection, user_id: UUID, model: bytes, chunk: int) -> bool:
    """Take the embedding of one chunk of a log until commit, unless another process has it."""
    lock = checksum(b"embeddings", user_id.bytes, model, chunk.to_bytes(8))
    return bool(run(db, "SELECT pg_try_advisory_xact_lock(:lock)", lock=lock).scalar_one())


def landmark(db: Connection, user_id: UUID, index: int) -> tuple[int, tuple[bytes, datetime]]:
    """The log's length, and which write now stands at `index`."""
    row = run(
        db,
        """
        SELECT leaf_count, leaf_hash, memories.created_at FROM users
        LEFT JOIN memories ON user_id = id AND leaf_index = :index WHERE id = :user_id
        """,
        user_id=user_id,
        index=index,
    ).one_or_none()
    return (row[0], (row[1], row[2])) if row else (0, (b"", datetime.min))
