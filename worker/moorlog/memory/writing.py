"""Encrypting and appending memories. This needs Postgres alone: no chain, and no broker."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.crypto.envelope import DataKey, Envelope
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import WrappedKey
from moorlog.errors import InputError, MoorlogError
from moorlog.memory import grants, reading
from moorlog.memory.grants import QuotaError
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import SALT_SIZE, Draft, draft
from moorlog.proof.strict_json import parse_stored
from moorlog.protocol.views import Receipt
from moorlog.store import appending, memories, users
from moorlog.store.access import Grant
from moorlog.store.appending import Logs
from moorlog.store.planning import prefer_indexes

# A cached data key may be stale, and so may the next if a rotation ends just then.
_TRIES = 3

# A checked memory, its salt, and the key that recognises a repeat of its request, if any.
Salted = tuple[Draft, bytes, bytes | None]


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
        return _append_one(vault, owner, checked, None, grant)
    request_key = vault.secret.digest("request key", bytes(owner) + idempotency_key.encode())
    try:
        return _append_one(vault, owner, checked, request_key, grant)
    except (appending.RepeatedRequestError, QuotaError):
        # The write that filled the quota may be the very one that is being repeated.
        for first in reading.find_by_requests(vault, owner, [request_key]):
            if checked.leaf(bytes.fromhex(first.salt)).hex() != first.id:
                raise KeyReusedError from None
            return Receipt(first.id, first.leaf_hash, first.leaf_index, first.salt, first.metadata)
        raise


def encrypt_many(vault: Vault, logs: Mapping[Pubkey, Sequence[Salted]]) -> Logs:
    """The first half of writing many memories. It locks no log, so it holds up no other writer."""
    encrypted = {}
    for owner, wrapped in vault.writing_keys(logs).items():
        key = vault.unwrap(owner, wrapped)
        encrypted[wrapped.user_id] = [
            Envelope.encrypt(checked, salt, key, request_key)
            for checked, salt, request_key in logs[owner]
        ]
    return encrypted


def append_many(
    db: Connection,
    logs: Logs,
    grant: Grant | None = None,
    on_sent: Callable[[], object] = lambda: None,
) -> int:
    """The second half, in the caller's transaction. Returns how many memories were new."""
    prefer_indexes(db)
    lengths = users.lock(db, logs)
    if grant:
        grants.hold(db, grant)
        grants.require_room(db, grant, sum(map(memories.size_of, logs[user_id_of(grant.owner)])))
    return appending.append_new(db, logs, lengths, on_sent)


def _check_held(vault: Vault, owner: Pubkey, memory_ids: list[str]) -> None:
    with vault.connect() as db:
        held = memories.by_id(db, user_id_of(owner), memory_ids)
    for place, memory_id in enumerate(memory_ids):
        if memory_id not in held:
            raise InputError(f"metadata.supersedes[{place}] is not the id of a memory in this log")


def _append_one(
    vault: Vault, owner: Pubkey, checked: Draft, request_key: bytes | None, grant: Grant | None
) -> Receipt:
    salt = os.urandom(SALT_SIZE)
    for _ in range(_TRIES):
        wrapped, key = _writing_key(vault, owner)
        memory = Envelope.encrypt(checked, salt, key, request_key)
        with grants.explaining_refusals():
            index = appending.append_one(vault.engine, wrapped, memory, grant)
        if index is not None:
            leaf, metadata = memory.leaf_hash.hex(), parse_stored(checked.metadata.decode())
            return Receipt(leaf, leaf, index, salt.hex(), metadata)
        with vault.connect() as db:
            grants.require_room(db, grant, memories.size_of(memory))
        _writing_key.cache_clear()  # what made one key stale has most likely changed them all
    raise MoorlogError("the owner's data key keeps changing; nothing was stored")


@lru_cache(maxsize=10_000)
def _writing_key(vault: Vault, owner: Pubkey) -> tuple[WrappedKey, DataKey]:
    wrapped = vault.writing_keys([owner])[owner]
    return wrapped, vault.unwrap(owner, wrapped)
