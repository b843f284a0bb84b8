"""The SDK's calls that write. Each receipt is checked against what was sent."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from moorlog.client.calls import check_id, get, rehashed
from moorlog.client.errors import ApiError
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.errors import InputError
from moorlog.proof.bundle import FalseProofError
from moorlog.proof.erasure import MAX_IDS, Erasure
from moorlog.proof.leaf import Draft, canonical
from moorlog.protocol import prompts
from moorlog.protocol.fields import (
    NewMemory,
    Time,
    check_batch,
    parse_local_time,
    place_of,
    write_time,
    writers_own,
)
from moorlog.protocol.prompts import Message
from moorlog.protocol.views import Fact, Ingested, Receipt, Receipts

T = TypeVar("T")

# One memory of a batch: its content alone, or `remember`'s arguments.
Item = str | NewMemory | Mapping[str, Any]


def remember(http: Http, memory: NewMemory, idempotency_key: str | None) -> Steps[Receipt]:
    checked, _ = memory.checked()
    receipt = yield from _write(http, Receipt, "/v1/memories", _body(memory), idempotency_key)
    _check_receipt(receipt, checked)
    return receipt


def remember_many(
    http: Http, items: Iterable[Item], idempotency_key: str | None
) -> Steps[list[Receipt]]:
    if isinstance(items, str | Mapping | NewMemory):
        raise InputError("remember_many takes a list of memories")
    memories = list(map(_as_memory, items))
    drafts = [checked for checked, _ in check_batch(memories)]
    body = {"memories": list(map(_body, memories))}
    answer = yield from _write(http, Receipts, "/v1/memories/batch", body, idempotency_key)
    places = [receipt.leaf_index - answer.receipts[0].leaf_index for receipt in answer.receipts]
    if places != list(range(len(drafts))):
        raise FalseProofError(1, "the receipts are not one for each memory, in order")
    for receipt, checked in zip(answer.receipts, drafts, strict=True):
        _check_receipt(receipt, checked)
    return answer.receipts


def ingest(
    http: Http, messages: Sequence[Message], occurred_at: Time | None, idempotency_key: str | None
) -> Steps[list[Fact]]:
    # The server uses only the user's words, so it is sent nothing else.
    said = [{"role": "user", "content": words} for words in prompts.users_words(messages)]
    body: dict[str, Any] = {"messages": said}
    if occurred_at is not None:  # in its own zone, which decides what day it was
        body["occurredAt"] = parse_local_time("occurred_at", occurred_at).isoformat()
    ingested = yield from _write(http, Ingested, "/v1/ingest", body, idempotency_key)
    return [rehashed(fact) for fact in ingested.receipts]


def reinstate(http: Http, memory_id: str) -> Steps[Fact]:
    original = yield from get(http, memory_id)
    copy = rehashed((yield from http.ask(Fact, f"/v1/memories/{memory_id}/reinstate", {})))
    asked, got = (
        (each.content, place_of(each.metadata), canonical(writers_own(each.metadata)))
        for each in (original, copy)
    )
    if got != asked:
        raise FalseProofError(1, "the receipt is not for a copy of that memory")
    return copy


def erase(http: Http, memory_ids: str | Iterable[str], exclusive: bool = False) -> Steps[Fact]:
    ids = set(map(check_id, [memory_ids] if isinstance(memory_ids, str) else memory_ids))
    if not 0 < len(ids) <= MAX_IDS:
        raise InputError(f"erase takes 1 to {MAX_IDS:,} ids")
    body = {"ids": sorted(ids)} | ({"exclusive": True} if exclusive else {})
    record = rehashed((yield from _write(http, Fact, "/v1/erase", body, None)))
    erasure = Erasure.of(record.metadata) or Erasure()
    if erasure.before is None and not ids <= erasure.ids:  # an earlier `erase_all` lists no ids
        raise FalseProofError(1, "the receipt is not for a record that erases these memories")
    return record


def erase_all(http: Http, idempotency_key: str | None) -> Steps[Fact]:
    """The key keeps a late retry from erasing what was written after the first try."""
    record = rehashed((yield from _write(http, Fact, "/v1/erase", {"all": True}, idempotency_key)))
    if Erasure.of(record.metadata) != Erasure(before=record.leaf_index):
        raise FalseProofError(1, "the receipt is not for a record that erases all before it")
    return record


def _as_memory(item: Item) -> NewMemory:
    if isinstance(item, NewMemory):
        return item
    if isinstance(item, str):
        return NewMemory(item)
    if isinstance(item, Mapping) and "content" in item and set(item) <= set(NewMemory._fields):
        return NewMemory(**item)
    optional = ", ".join(NewMemory._fields[1:])
    raise InputError(f"each memory is a string, or a dict with content and any of: {optional}")


def _body(memory: NewMemory) -> dict[str, Any]:
    at = memory.occurred_at and write_time("occurred_at", memory.occurred_at)
    optional = {"space": memory.space, "key": memory.key, "occurredAt": at}
    given = {name: value for name, value in optional.items() if value is not None}
    return {"content": memory.content, "metadata": memory.metadata or {}} | given


def _write(http: Http, shape: type[T], path: str, body: object, key: str | None) -> Steps[T]:
    """Every write has an idempotency key. An error carries it, so that the caller can retry."""
    key = str(uuid.uuid4()) if key is None else key
    try:
        return (yield from http.ask(shape, path, body, key))
    except ApiError as error:
        error.idempotency_key = key
        raise


def _check_receipt(receipt: Receipt, sent: Draft) -> None:
    """`sent` was built here, so this also catches a server that adds to the metadata."""
    leaf = sent.leaf(bytes.fromhex(receipt.salt)).hex()
    try:
        is_right = canonical(receipt.metadata) == sent.metadata
    except InputError:
        is_right = False
    if not (is_right and receipt.id == receipt.leaf_hash == leaf):
        raise FalseProofError(1, "the receipt is not for the memory that was sent")
