"""Putting a superseded memory back. The log only grows, so this appends a copy of it."""

import os

from solders.pubkey import Pubkey

from moorlog.crypto.hashes import user_id_of
from moorlog.errors import GoneError, InputError
from moorlog.memory import copies, grants, reading, writing
from moorlog.memory.erasing import NoSuchMemoryError
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import SALT_SIZE
from moorlog.protocol.fields import NewMemory, place_of, time_of, writers_own
from moorlog.protocol.views import Fact, MemoryView
from moorlog.store import erasing, memories, users
from moorlog.store.access import Grant


def reinstate(vault: Vault, owner: Pubkey, memory_id: str, grant: Grant | None = None) -> Fact:
    """The receipt of the live memory that now holds its text. If one did, nothing is stored."""
    if (entry := reading.find(vault, owner, memory_id)) is None:
        raise NoSuchMemoryError
    if (view := reading.ordinary(reading.whole(entry))) is None:
        raise InputError("an erasure record can't be put back")
    while view.superseded_by is not None:
        view = _copy_of(vault, owner, view) or _append_copy(vault, owner, view, grant)
    return Fact.of(view)


def _copy_of(vault: Vault, owner: Pubkey, view: MemoryView) -> MemoryView | None:
    found = reading.find_by_requests(vault, owner, [copies.request_key(vault, owner, view.id)])
    return next(map(reading.whole, reading.with_superseders(vault, owner, found)), None)


@writing.with_fresh_key
def _append_copy(vault: Vault, owner: Pubkey, view: MemoryView, grant: Grant | None) -> MemoryView:
    """What the memory itself superseded is left out, since that stays superseded anyway."""
    space, key = place_of(view.metadata)
    metadata = writers_own(view.metadata) | {"supersedes": [view.id]}
    time = time_of(view.metadata, view.created_at)
    draft, _ = NewMemory(view.content, metadata, space or None, key or None, time).checked()
    user_id, request_key = user_id_of(owner), copies.request_key(vault, owner, view.id)
    encrypted = writing.encrypt_many(vault, {owner: [(draft, os.urandom(SALT_SIZE), request_key)]})
    with grants.explaining_refusals(), vault.engine.begin() as db:
        users.lock(db, [user_id])
        # An erasure, or a repeat of this call, may have come since the memory was read.
        if record := erasing.find(db, user_id, [view.id])[view.id].erased_by:
            raise GoneError(record.hex())
        if not memories.by_requests(db, user_id, [request_key]):
            if len(copies.with_copies(db, vault, owner, [view.id])) > copies.MAX_COPIES:
                raise InputError(f"this was put back {copies.MAX_COPIES} times: write it anew")
            writing.append_many(db, encrypted, grant)
    (copy,) = reading.find_by_requests(vault, owner, [request_key])
    return reading.whole(copy)
