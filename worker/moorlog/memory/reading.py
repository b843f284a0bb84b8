"""Reading one owner's memories back. Every query here is scoped to that owner."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from typing import Any

from solders.pubkey import Pubkey
from sqlalchemy import Row

from moorlog.errors import InputError
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import MEMORY_ID, hash_leaf
from moorlog.proof.views import MemoryView as MemoryView
from moorlog.store import finding, users
from moorlog.store.database import run
from moorlog.store.encryption import DamageError, DataKey, user_id_of

_PAGE_SIZE = 500
PAGE_BYTES = 8 * 1024 * 1024


def count(vault: Vault, owner: Pubkey) -> int | None:
    """None for an owner who has never written."""
    with vault.connect() as db:
        return users.leaf_count(db, user_id_of(owner))


def find(vault: Vault, owner: Pubkey, memory_id: str) -> MemoryView | None:
    if not MEMORY_ID.fullmatch(memory_id):
        return None
    with vault.connect() as db:
        index = finding.by_id(db, user_id_of(owner), [memory_id]).get(memory_id)
    return None if index is None else read_at(vault, owner, range(index, index + 1))[0]


def read_page(vault: Vault, owner: Pubkey, start: int, limit: int) -> list[MemoryView]:
    """Up to `limit` memories from index `start`; fewer, but at least one, if they are large."""
    return read_at(vault, owner, range(start, min(start + limit, count(vault, owner) or 0)))


def read_log(vault: Vault, owner: Pubkey, start: int = 0) -> Iterator[MemoryView]:
    while page := read_page(vault, owner, start, _PAGE_SIZE):
        yield from page
        start += len(page)


def read_backwards(vault: Vault, owner: Pubkey, end: int | None) -> Iterator[list[MemoryView]]:
    """The memories before index `end`, or all of them, newest first and a page at a time."""
    left = range(count(vault, owner) or 0)[:end][::-1]
    while page := read_at(vault, owner, left[:_PAGE_SIZE]):
        yield page
        left = left[len(page) :]


def read_at(vault: Vault, owner: Pubkey, indices: Sequence[int]) -> list[MemoryView]:
    """As many of these memories as fit in a page, in the order given."""
    if not indices:
        return []
    with vault.connect() as db:
        rows = run(
            db,
            """
            SELECT page.*, batch.id AS batch_id, batch.state FROM (
                SELECT stored.*, sum(length(ciphertext) + octet_length(CAST(metadata AS text)))
                                     OVER (ORDER BY place) AS bytes_so_far
                FROM unnest(CAST(:indices AS bigint[])) WITH ORDINALITY wanted (index, place),
                     LATERAL (
                         SELECT leaf_index, leaf_hash, data_key_id, iv, ciphertext, metadata,
                                created_at
                         FROM memories WHERE user_id = :user_id AND leaf_index = index LIMIT 1
                     ) stored
            ) page LEFT JOIN LATERAL (
                SELECT id, state FROM batches WHERE user_id = :user_id AND to_count > leaf_index
                ORDER BY to_count LIMIT 1
            ) batch ON true
            WHERE bytes_so_far <= :most_bytes ORDER BY bytes_so_far
            """,
            user_id=user_id_of(owner),
            indices=list(indices),
            most_bytes=PAGE_BYTES,
        ).all()
        data_keys = users.reading_keys(db, vault.master_keys, owner)
    present = {row.leaf_index for row in rows}
    for index in indices[: max(len(rows), 1)]:
        if index not in present:
            raise _damaged(owner, index, "it is missing")
    return [_open(owner, data_keys, row) for row in rows]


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
