"""Reading one owner's memories back. Every query here is scoped to that owner."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
from solders.pubkey import Pubkey
from sqlalchemy import Row

from moorlog.errors import InputError
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import Metadata, hash_leaf
from moorlog.store import users
from moorlog.store.database import run
from moorlog.store.encryption import DamageError, DataKey, user_id_of

_PAGE_SIZE = 500
_PAGE_BYTES = 8 * 1024 * 1024


class MemoryView(msgspec.Struct, frozen=True, rename="camel"):
    id: str
    content: str
    metadata: Metadata
    salt: str
    leaf_hash: str
    leaf_index: int
    batch_id: str | None
    anchored: bool
    created_at: datetime


def count(vault: Vault, owner: Pubkey) -> int | None:
    """None for an owner who has never written."""
    with vault.engine.connect() as db:
        return users.leaf_count(db, user_id_of(owner))


def read_page(vault: Vault, owner: Pubkey, start: int, limit: int) -> list[MemoryView]:
    """Up to `limit` memories from index `start`; fewer, but at least one, if they are large."""
    with vault.engine.connect() as db:
        end = min(start + limit, users.leaf_count(db, user_id_of(owner)) or 0)
        if start >= end:
            return []
        rows = run(
            db,
            """
            SELECT page.*, batch.id AS batch_id, batch.state FROM (
                SELECT leaf_index, leaf_hash, data_key_id, iv, ciphertext, metadata, created_at,
                       sum(length(ciphertext)) OVER (ORDER BY leaf_index) AS bytes_so_far
                FROM memories
                WHERE user_id = :user_id AND leaf_index >= :start AND leaf_index < :end
            ) page LEFT JOIN LATERAL (
                SELECT id, state FROM batches WHERE user_id = :user_id AND to_count > leaf_index
                ORDER BY to_count LIMIT 1
            ) batch ON true
            WHERE bytes_so_far <= :most_bytes ORDER BY leaf_index
            """,
            user_id=user_id_of(owner),
            start=start,
            end=end,
            most_bytes=_PAGE_BYTES,
        ).all()
        data_keys = users.reading_keys(db, vault.master_keys, owner)
    present = {row.leaf_index for row in rows}
    for index in range(start, start + max(len(rows), 1)):
        if index not in present:
            raise _damaged(owner, index, "it is missing")
    return [_open(owner, data_keys, row) for row in rows]


def read_log(vault: Vault, owner: Pubkey, start: int = 0) -> Iterator[MemoryView]:
    while page := read_page(vault, owner, start, _PAGE_SIZE):
        yield from page
        start += len(page)


def _open(owner: Pubkey, data_keys: Mapping[int, DataKey], row: Row[Any]) -> MemoryView:
    """Rehashes the memory too, since decrypting vouches for everything but the metadata."""
    try:
        if row.data_key_id not in data_keys:
            raise DamageError("its data key is missing")
        salt, content = data_keys[row.data_key_id].decrypt(row.leaf_hash, row.iv, row.ciphertext)
        if hash_leaf(content, row.metadata, salt) != row.leaf_hash:
            raise DamageError("its metadata has changed")
    except (DamageError, InputError) as error:
        raise _damaged(owner, row.leaf_index, str(error)) from None
    return MemoryView(
        id=row.leaf_hash.hex(),
        content=content,
        metadata=row.metadata,
        salt=salt.hex(),
        leaf_hash=row.leaf_hash.hex(),
        leaf_index=row.leaf_index,
        batch_id=str(row.batch_id) if row.batch_id else None,
        anchored=row.state == "finalized",
        created_at=row.created_at.astimezone(UTC),
    )


def _damaged(owner: Pubkey, index: int, reason: str) -> DamageError:
    return DamageError(f"memory {index} of {owner} is damaged ({reason}): run `moorlog audit`")
