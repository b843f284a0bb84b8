"""Remembering one memory. This touches Postgres alone: not the chain, and not the broker."""

import os
from functools import lru_cache

from solders.pubkey import Pubkey

from moorlog.crypto.envelope import DataKey, Envelope
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import WrappedKey
from moorlog.errors import InputError, MoorlogError
from moorlog.memory import reading
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import SALT_SIZE, Draft, draft
from moorlog.protocol.views import Receipt
from moorlog.store import appending, keys, lookups, users
from moorlog.store.access import Grant, QuotaError

# A stale key costs one more try, and a rotation that ends meanwhile another.
_TRIES = 3


class KeyReusedError(InputError):
    def __init__(self) -> None:
        super().__init__("this Idempotency-Key was already used for another memory")


def remember(
    vault: Vault,
    owner: Pubkey,
    content: object,
    metadata: object = None,
    idempotency_key: str | None = None,
    grant: Grant | None = None,
) -> Receipt:
    """Append a memory. Repeating a call with its `idempotency_key` returns the first receipt."""
    checked = draft(content, metadata)
    if isinstance(metadata, dict) and metadata.get("supersedes"):
        _check_held(vault, owner, metadata["supersedes"])
    if idempotency_key is None:
        return _append(vault, owner, checked, None, grant)
    request_key = vault.secret.digest("request key", bytes(owner) + idempotency_key.encode())
    try:
        return _append(vault, owner, checked, request_key, grant)
    except (appending.RepeatedRequestError, QuotaError):
        # The write that filled the quota may be the very one that is being repeated.
        if first := _first_receipt(vault, owner, checked, request_key):
            return first
        raise


def _check_held(vault: Vault, owner: Pubkey, memory_ids: list[str]) -> None:
    with vault.connect() as db:
        held = lookups.by_id(db, user_id_of(owner), memory_ids)
    for place, memory_id in enumerate(memory_ids):
        if memory_id not in held:
            raise InputError(f"metadata.supersedes[{place}] is not the id of a memory in this log")


def _append(
    vault: Vault, owner: Pubkey, checked: Draft, request_key: bytes | None, grant: Grant | None
) -> Receipt:
    salt = os.urandom(SALT_SIZE)
    for _ in range(_TRIES):
        wrapped, key = _writing_key(vault, owner)
        sealed = Envelope.encrypt(checked, salt, key, request_key)
        if (index := appending.append(vault.engine, wrapped, sealed, grant)) is not None:
            return Receipt(sealed.leaf_hash.hex(), sealed.leaf_hash.hex(), index, salt.hex())
        _writing_key.cache_clear()  # what made one key stale has most likely changed them all
    raise MoorlogError("the owner's data key keeps changing; nothing was stored")


@lru_cache(maxsize=10_000)
def _writing_key(vault: Vault, owner: Pubkey) -> tuple[WrappedKey, DataKey]:
    user_ids = [user_id_of(owner)]
    with vault.engine.begin() as db:
        if not (held := keys.read(db, user_ids)):
            users.writing_keys(db, vault.master_keys, [owner])
            held = keys.read(db, user_ids)
    wrapped = held[-1]
    return wrapped, DataKey(wrapped.id, owner, wrapped.unwrap(vault.master_keys))


def _first_receipt(
    vault: Vault, owner: Pubkey, checked: Draft, request_key: bytes
) -> Receipt | None:
    with vault.connect() as db:
        indices = lookups.by_requests(db, user_id_of(owner), [request_key])
    if not indices:
        return None
    (first,) = reading.read_page(vault, owner, indices[0], 1)
    if checked.leaf(bytes.fromhex(first.salt)).hex() != first.id:
        raise KeyReusedError
    return Receipt(first.id, first.leaf_hash, first.leaf_index, first.salt)
