"""Encrypting and appending memories. This needs Postgres alone: no chain, and no broker."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import NamedTuple, Self
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from moorlog.crypto.envelope import DataKey, Envelope
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import WrappedKey
from moorlog.errors import InputError, MoorlogError
from moorlog.memory import grants, reading
from moorlog.memory.grants import QuotaError, TenantFullError
from moorlog.memory.vault import Vault
from moorlog.proof.leaf import SALT_SIZE, Draft, Metadata
from moorlog.protocol.fields import NewMemory
from moorlog.protocol.views import Receipt
from moorlog.store import appending, keys, memories, users, writes
from moorlog.store.access import Grant
from moorlog.store.appending import Logs, RepeatedRequestError, StaleKeyError
from moorlog.store.planning import prefer_indexes
from moorlog.store.writes import Write

# A cached data key may be stale, and so may the next if a rotation starts just then.
with_fresh_key = retry(
    retry=retry_if_exception_type(StaleKeyError), stop=stop_after_attempt(3), reraise=True
)
# A longer memory would hold up the writes that are grouped with it.
_GROUPED_CHARACTERS = 32 * 1024

# A checked memory, its salt, and the key that recognises a repeat of its request, if any.
Salted = tuple[Draft, bytes, bytes | None]


class KeyReusedError(InputError):
    def __init__(self) -> None:
        super().__init__("this Idempotency-Key was already used for another memory")


class Request(NamedTuple):
    """Checked memories for one log, each with its metadata as stored. All are stored, or none."""

    owner: Pubkey
    memories: Sequence[tuple[Draft, Metadata]]
    idempotency_key: str | None = None
    grant: Grant | None = None

    @property
    def supersedes_by_id(self) -> bool:
        return any(metadata.get("supersedes") for _, metadata in self.memories)

    @property
    def suits_a_group(self) -> bool:
        """Whether it is a short append and no more: no ids to look up, and no user to admit."""
        size = sum(len(each.content) + len(each.metadata) for each, _ in self.memories)
        is_new_user = self.grant and self.grant.new_name
        return size <= _GROUPED_CHARACTERS and not self.supersedes_by_id and not is_new_user


def remember(
    vault: Vault,
    owner: Pubkey,
    content: str,
    metadata: Metadata | None = None,
    idempotency_key: str | None = None,
    grant: Grant | None = None,
) -> Receipt:
    checked = NewMemory(content, metadata).checked()
    return store(vault, Request(owner, [checked], idempotency_key, grant))[0]


def store(vault: Vault, request: Request) -> list[Receipt]:
    """Append its memories. Repeating it with its `idempotency_key` returns the first receipts."""
    if request.supersedes_by_id:
        _check_held(vault, request)
    grants.admit(vault.engine, request.grant)
    try:
        return _append(vault, request)
    except (RepeatedRequestError, QuotaError, TenantFullError):
        # The write that filled the quota may be the very one that is being repeated.
        if receipts := _first_receipts(vault, request):
            return receipts
        raise


def store_together(vault: Vault, requests: Sequence[Request]) -> list[list[Receipt]]:
    """Each request's receipts, from one commit for them all. It waits for no log.

    Nothing is stored of a request that gets no receipts: `store` will store it, or say why not.
    If this raises, Postgres was lost, and the commit may or may not have happened.
    """
    places: dict[UUID, int] = {}  # of each log's first request
    for place, request in enumerate(requests):
        if request.suits_a_group:
            places.setdefault(user_id_of(request.owner), place)
    with vault.connect() as db:
        held = keys.read_current(db, places)
    ready: dict[UUID, _Encrypted] = {}
    for user_id, wrapped in held.items():
        request = requests[places[user_id]]
        with suppress(MoorlogError):
            key = vault.unwrap(request.owner, wrapped)
            ready[user_id] = _Encrypted.of(vault, request, wrapped, key)
    starts = writes.append_if_free(vault.engine, [each.write for each in ready.values()])
    stored = {places[each]: ready[each].receipts(start) for each, start in starts.items()}
    return [stored.get(place, []) for place in range(len(requests))]


def encrypt_many(vault: Vault, logs: Mapping[Pubkey, Sequence[Salted]]) -> Logs:
    """The first half of writing many memories. It locks no log, so it holds up no other writer."""
    encrypted = {}
    for owner, wrapped in vault.writing_keys(logs).items():
        key, labels = vault.unwrap(owner, wrapped), partial(vault.labeller.labels, wrapped.user_id)
        encrypted[wrapped.user_id] = [
            Envelope.encrypt(checked, salt, key, labels(checked.metadata), request_key)
            for checked, salt, request_key in logs[owner]
        ]
    return encrypted


def append_many(
    db: Connection,
    logs: Logs,
    grant: Grant | None = None,
    on_sent: Callable[[], object] = lambda: None,
    times: Mapping[bytes, datetime] | None = None,
) -> None:
    """The second half, in the caller's transaction. After `StaleKeyError`, encrypt them again."""
    prefer_indexes(db)
    lengths = users.lock(db, logs)
    if grant:
        grants.hold(db, grant)
        grants.require_room(db, grant, sum(map(memories.size_of, logs[user_id_of(grant.owner)])))
    appending.append_new(db, logs, lengths, times, on_sent)


class _Encrypted(NamedTuple):
    request: Request
    salts: list[bytes]
    write: Write

    @classmethod
    def of(cls, vault: Vault, request: Request, wrapped: WrappedKey, key: DataKey) -> Self:
        salts = [os.urandom(SALT_SIZE) for _ in request.memories]
        marks = _request_keys(vault, request)
        labels = partial(vault.labeller.labels, wrapped.user_id)
        envelopes = [
            Envelope.encrypt(checked, salts[place], key, labels(checked.metadata), marks.get(place))
            for place, (checked, _) in enumerate(request.memories)
        ]
        return cls(request, salts, Write(wrapped, envelopes, request.grant))

    def receipts(self, start: int) -> list[Receipt]:
        leaves = [memory.leaf_hash.hex() for memory in self.write.memories]
        return [
            Receipt(leaves[place], leaves[place], start + place, self.salts[place].hex(), metadata)
            for place, (_, metadata) in enumerate(self.request.memories)
        ]


def _request_keys(vault: Vault, request: Request) -> dict[int, bytes]:
    """What marks a request's first memory and its last, by their places in it."""
    if request.idempotency_key is None:
        return {}
    last = len(request.memories) - 1
    marks = {0: _request_key(vault, request, "request key")}
    return marks | {last: _request_key(vault, request, "request end")} if last else marks


def _request_key(vault: Vault, request: Request, purpose: str) -> bytes:
    named = bytes(request.owner) + (request.idempotency_key or "").encode()
    return vault.secret.digest(purpose, named)


def _first_receipts(vault: Vault, request: Request) -> list[Receipt]:
    """Those of the earlier request with this idempotency key, if there was one."""
    if request.idempotency_key is None:
        return []
    marks = [_request_key(vault, request, each) for each in ("request key", "request end")]
    with vault.connect() as db:
        ends = memories.by_requests(db, user_id_of(request.owner), marks)
    if not ends:
        return []
    if len(indices := range(ends[0], ends[-1] + 1)) != len(request.memories):
        raise KeyReusedError
    receipts: list[Receipt] = []
    while page := reading.open_at(vault, request.owner, indices[len(receipts) :]):
        asked = request.memories[len(receipts) :]
        for view, (checked, metadata) in zip(map(reading.whole, page), asked, strict=False):
            if checked.leaf(bytes.fromhex(view.salt)).hex() != view.id:
                raise KeyReusedError
            receipts.append(Receipt(view.id, view.leaf_hash, view.leaf_index, view.salt, metadata))
    return receipts


def _check_held(vault: Vault, request: Request) -> None:
    lists = [metadata.get("supersedes", []) for _, metadata in request.memories]
    with vault.connect() as db:
        held = memories.by_id(db, user_id_of(request.owner), set().union(*lists))
    for number, memory_ids in enumerate(lists):
        for place, memory_id in enumerate(memory_ids):
            if memory_id not in held:
                field = f"memories[{number}]: " * (len(lists) > 1) + f"metadata.supersedes[{place}]"
                raise InputError(f"{field} is not the id of a memory in this log")


def _append(vault: Vault, request: Request) -> list[Receipt]:
    # The first try is outside `with_fresh_key`, whose bookkeeping would slow every write.
    with suppress(StaleKeyError):
        return _try_append(vault, request)
    return with_fresh_key(_try_append)(vault, request)


def _try_append(vault: Vault, request: Request) -> list[Receipt]:
    encrypted = _Encrypted.of(vault, request, *_writing_key(vault, request.owner))
    key, envelopes, grant = write = encrypted.write
    with suppress(StaleKeyError), grants.explaining_refusals():
        if len(envelopes) == 1:
            start = appending.append_one(vault.engine, key, envelopes[0], grant)
        else:
            start = writes.append_batch(vault.engine, write)
        if start is not None:
            return encrypted.receipts(start)
    with vault.connect() as db:
        grants.require_room(db, grant, sum(map(memories.size_of, envelopes)))
    _writing_key.cache_clear()  # what made one key stale has most likely changed them all
    raise StaleKeyError


@lru_cache(maxsize=10_000)
def _writing_key(vault: Vault, owner: Pubkey) -> tuple[WrappedKey, DataKey]:
    wrapped = vault.writing_keys([owner])[owner]
    return wrapped, vault.unwrap(owner, wrapped)
