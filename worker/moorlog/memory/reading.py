"""Reading one owner's memories back. Every query here is scoped to that owner."""

from collections.abc import Iterator, Sequence
from datetime import UTC

import msgspec
from msgspec.structs import replace
from solders.pubkey import Pubkey

from moorlog.crypto.envelope import Envelope, Keyring
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError, InputError
from moorlog.memory import priority
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import MEMORY_ID, canonical
from moorlog.proof.strict_json import count_values, parse_stored
from moorlog.protocol.fields import place_of
from moorlog.protocol.views import MemoryView
from moorlog.store import memories, places, users
from moorlog.store.memories import StoredMemory

PAGE_SIZE = 500
PAGE_BYTES = 8 * 1024 * 1024
# A search reads smaller pages, since its working copies take several times a page's size.
SCAN_BYTES = 2 * 1024 * 1024
# Added for each JSON value, since even `{}` takes far more memory parsed than written.
_VALUE_BYTES = 16


def weight(view: MemoryView) -> int:
    """How much of a page a memory fills."""
    content, metadata = msgspec.json.encode(view.content), msgspec.json.encode(view.metadata)
    return len(content) + len(metadata) + _VALUE_BYTES * count_values(metadata.decode())


def count(vault: Vault, owner: Pubkey) -> int | None:
    """None for an owner who has never written."""
    with vault.connect() as db:
        return users.leaf_count(db, user_id_of(owner))


def find(vault: Vault, owner: Pubkey, memory_id: str) -> MemoryView | None:
    if not MEMORY_ID.fullmatch(memory_id):
        return None
    with vault.connect() as db:
        index = memories.by_id(db, user_id_of(owner), [memory_id]).get(memory_id)
    return None if index is None else read_at(vault, owner, [index])[0]


def find_by_requests(vault: Vault, owner: Pubkey, request_keys: list[bytes]) -> list[MemoryView]:
    """The memories that were written under any of these keys, in order."""
    with vault.connect() as db:
        indices = memories.by_requests(db, user_id_of(owner), request_keys)
    return [open_at(vault, owner, [index])[0] for index in indices]


def read_page(
    vault: Vault, owner: Pubkey, start: int, limit: int, *, most_bytes: int = PAGE_BYTES
) -> list[MemoryView]:
    """Up to `limit` memories from index `start`; fewer, but at least one, if they are large."""
    indices = range(start, min(start + limit, count(vault, owner) or 0))
    return read_at(vault, owner, indices, most_bytes=most_bytes)


def read_log(vault: Vault, owner: Pubkey, start: int = 0) -> Iterator[MemoryView]:
    while page := read_page(vault, owner, start, PAGE_SIZE):
        yield from page
        start += len(page)


def read_at(
    vault: Vault, owner: Pubkey, indices: Sequence[int], *, most_bytes: int = PAGE_BYTES
) -> list[MemoryView]:
    """As many of these memories as fit in a page, in the order given, and at least one."""
    return with_superseders(vault, owner, open_at(vault, owner, indices, most_bytes=most_bytes))


def with_superseders(
    vault: Vault, owner: Pubkey, views: list[MemoryView], as_of: int | None = None
) -> list[MemoryView]:
    """Fill in `superseded_by`, as it is now, or as it was when the log had `as_of` memories."""
    if not views:
        return []
    placed = [(view.leaf_index, view.id, place_of(view.metadata)) for view in views]
    with vault.connect() as db:
        by = places.superseders(db, user_id_of(owner), placed, as_of)
    return [replace(it, superseded_by=by[it.id]) if it.id in by else it for it in views]


def open_at(
    vault: Vault, owner: Pubkey, indices: Sequence[int], *, most_bytes: int = PAGE_BYTES
) -> list[MemoryView]:
    """`read_at`, for a caller that has no use for `superseded_by`, which is left None."""
    if not indices:
        return []
    user_id = user_id_of(owner)
    with vault.connect() as db:
        rows = memories.read_page(db, user_id, indices, most_bytes)
        keyring = vault.keyring(db, owner)
        if len(rows) < len(indices) and not memories.holds(db, user_id, indices[len(rows)]):
            raise _damaged(owner, indices[len(rows)], "it is missing")
    views: list[MemoryView] = []
    for row in rows:
        priority.give_way()
        most_bytes -= weight(view := _open(owner, keyring, row))
        if views and most_bytes < 0:
            break
        views.append(view)
    return views


def _open(owner: Pubkey, keyring: Keyring, row: StoredMemory) -> MemoryView:
    try:
        metadata = parse_stored(row.metadata)
        memory = Envelope(
            row.leaf_hash, row.data_key_id, row.iv, row.ciphertext, canonical(metadata)
        )
        salt, content = memory.open(keyring)
    except (DamageError, InputError) as error:
        raise _damaged(owner, row.leaf_index, str(error)) from None
    return MemoryView(
        id=row.leaf_hash.hex(),
        content=content,
        metadata=metadata,
        salt=salt.hex(),
        leaf_hash=row.leaf_hash.hex(),
        leaf_index=row.leaf_index,
        batch_id=str(row.batch_id) if row.batch_id else None,
        anchored=row.batch_state == "finalized",
        created_at=row.created_at.astimezone(UTC),
    )


def _damaged(owner: Pubkey, index: int, reason: str) -> DamageError:
    return DamageError(f"memory {index} of {owner} is damaged ({reason}): run `moorlog audit`")
