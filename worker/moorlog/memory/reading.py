"""Reading one owner's memories back. Every query here is scoped to that owner."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec
from msgspec.structs import replace
from solders.pubkey import Pubkey

from moorlog.crypto.envelope import NO_KEY, Keyring
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import DamageError, GoneError, InputError
from moorlog.memory import priority
from moorlog.memory.vault import Vault
from moorlog.proof.erasure import RECORD_TEXT, Erasure
from moorlog.proof.leaf import MEMORY_ID, SALT_SIZE
from moorlog.proof.strict_json import count_values, parse_stored
from moorlog.protocol.fields import place_of
from moorlog.protocol.views import Entry, MemoryView
from moorlog.store import imports, memories, places, users
from moorlog.store.memories import StoredMemory

PAGE_SIZE = 500
PAGE_BYTES = 8 * 1024 * 1024
# A search reads smaller pages, since its working copies take several times a page's size.
SCAN_BYTES = 2 * 1024 * 1024
# Added for each JSON value, since even `{}` takes far more memory parsed than written.
_VALUE_BYTES = 16
_NO_SALT = bytes(SALT_SIZE)

E = TypeVar("E", bound=Entry)


class Plain(msgspec.Struct, frozen=True, gc=False):
    """An opened memory with its metadata unparsed, for a reader of whole logs."""

    leaf: bytes
    salt: bytes
    content: str
    metadata: bytes
    created_at: datetime
    # Neither erased nor an erasure record.
    is_ordinary: bool


def whole(entry: Entry) -> MemoryView:
    """Raises if it was erased."""
    if not isinstance(entry, MemoryView):
        raise GoneError(entry.erased_by)
    return entry


def ordinary(entry: Entry) -> MemoryView | None:
    """None for an erased memory and for an erasure record, neither of which is ever recalled."""
    is_record = entry.content == RECORD_TEXT and Erasure.of(entry.metadata)
    return entry if isinstance(entry, MemoryView) and not is_record else None


def weight(view: Entry) -> int:
    """How much of a page a memory fills."""
    content, metadata = msgspec.json.encode(view.content), msgspec.json.encode(view.metadata)
    return len(content) + len(metadata) + _VALUE_BYTES * count_values(metadata.decode())


def count(vault: Vault, owner: Pubkey) -> int | None:
    """None for an owner who has never written."""
    with vault.connect() as db:
        return users.leaf_count(db, user_id_of(owner))


def is_known(vault: Vault, owner: Pubkey) -> bool:
    """Whether they have a log, or are a tenant's user who has not written yet."""
    with vault.connect() as db:
        is_named = not imports.count_unnamed(db, [str(owner)])
    return is_named or count(vault, owner) is not None


def find(vault: Vault, owner: Pubkey, memory_id: str) -> Entry | None:
    if not MEMORY_ID.fullmatch(memory_id):
        return None
    with vault.connect() as db:
        index = memories.by_id(db, user_id_of(owner), [memory_id]).get(memory_id)
    return None if index is None else read_at(vault, owner, [index])[0]


def find_by_requests(vault: Vault, owner: Pubkey, request_keys: list[bytes]) -> list[Entry]:
    """The memories that were written under any of these keys, in order."""
    with vault.connect() as db:
        indices = memories.by_requests(db, user_id_of(owner), request_keys)
    return [open_at(vault, owner, [index])[0] for index in indices]


def read_page(
    vault: Vault, owner: Pubkey, start: int, limit: int, *, most_bytes: int = PAGE_BYTES
) -> list[Entry]:
    """Up to `limit` memories from index `start`; fewer, but at least one, if they are large."""
    indices = range(start, min(start + limit, count(vault, owner) or 0))
    return read_at(vault, owner, indices, most_bytes=most_bytes)


def read_log(vault: Vault, owner: Pubkey, start: int = 0) -> Iterator[Entry]:
    while page := read_page(vault, owner, start, PAGE_SIZE):
        yield from page
        start += len(page)


def read_at(
    vault: Vault, owner: Pubkey, indices: Sequence[int], *, most_bytes: int = PAGE_BYTES
) -> list[Entry]:
    """As many of these memories as fit in a page, in the order given, and at least one."""
    return with_superseders(vault, owner, open_at(vault, owner, indices, most_bytes=most_bytes))


def with_superseders(
    vault: Vault, owner: Pubkey, views: list[E], as_of: int | None = None
) -> list[E]:
    """Fill in `superseded_by`, as it is now, or as it was when the log had `as_of` memories."""
    if not views:
        return []
    user_id, placed = user_id_of(owner), []
    for view in views:
        if view.metadata is not None:
            place = place_of(view.metadata)
            digest = vault.labeller.digest(user_id, place) if place.key else b""
            placed.append((view.leaf_index, view.id, digest))
    with vault.connect() as db:
        by = places.superseders(db, user_id, placed, as_of)
    return [replace(it, superseded_by=by[it.id]) if it.id in by else it for it in views]


def open_at(
    vault: Vault, owner: Pubkey, indices: Sequence[int], *, most_bytes: int = PAGE_BYTES
) -> list[Entry]:
    """`read_at`, for a caller that has no use for `superseded_by`, which is left None."""
    if not indices:
        return []
    user_id = user_id_of(owner)
    with vault.connect() as db:
        rows, keys = memories.read_page(db, user_id, indices, most_bytes)
        if len(rows) < len(indices) and not memories.holds(db, user_id, indices[len(rows)]):
            raise _damaged(owner, indices[len(rows)], "it is missing")
    keyring = {key.id: vault.unwrap(owner, key) for key in keys}
    views: list[Entry] = []
    for row in rows:
        priority.give_way()
        most_bytes -= weight(view := _open(owner, keyring, row))
        if views and most_bytes < 0:
            break
        views.append(view)
    return views


def open_run(vault: Vault, owner: Pubkey, indices: range, most_bytes: int) -> list[Plain]:
    """The first of these memories, and as many more as fit. Far quicker than `open_at`."""
    with vault.connect() as db:
        keyring = vault.keyring(db, owner)
        rows = memories.read_run(db, user_id_of(owner), indices, most_bytes)
        if {row.memory.data_key_id for row in rows} - {*keyring, NO_KEY}:
            keyring = {**keyring, **vault.keyring(db, owner)}  # a rotation has just added one
    if not rows:
        raise _damaged(owner, indices.start, "it is missing")
    opened = []
    for index, row in zip(indices, rows, strict=False):
        priority.give_way()
        if row.leaf_index != index:
            raise _damaged(owner, index, "it is missing")
        memory = row.memory
        if row.erased_by and row.is_erased:
            opened.append(Plain(memory.leaf_hash, _NO_SALT, "", b"{}", row.created_at, False))
            continue
        try:
            draft, salt = memory.open(keyring)
        except DamageError as error:
            raise _damaged(owner, index, str(error)) from None
        is_ordinary = not Erasure.in_draft(draft)
        opened.append(Plain(memory.leaf_hash, salt, *draft, row.created_at, is_ordinary))
    return opened


def _open(owner: Pubkey, keyring: Keyring, stored: StoredMemory) -> Entry:
    row, leaf = stored.row, stored.row.memory.leaf_hash.hex()
    batch_id = str(stored.batch_id) if stored.batch_id else None
    is_anchored = stored.batch_state == "finalized"
    place = leaf, row.leaf_index, batch_id, is_anchored, row.created_at.astimezone(UTC)
    if row.erased_by and row.is_erased:
        return Entry(leaf, None, None, None, *place, erased_by=row.erased_by.hex())
    try:
        (content, metadata), salt = row.memory.open(keyring)
        return MemoryView(leaf, content, parse_stored(metadata.decode()), salt.hex(), *place)
    except (DamageError, InputError) as error:
        raise _damaged(owner, row.leaf_index, str(error)) from None


def _damaged(owner: Pubkey, index: int, reason: str) -> DamageError:
    message = f"memory {index} of {owner} is damaged ({reason}): run `moorlog audit`"
    return DamageError(message, index)
