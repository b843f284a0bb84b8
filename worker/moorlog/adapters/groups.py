"""Writing and erasing items that may take several memories each. No request splits an item."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from moorlog.client import write_calls
from moorlog.client.errors import ErasedError
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.errors import InputError
from moorlog.proof.erasure import MAX_IDS
from moorlog.protocol.fields import MAX_BATCH, NewMemory

T = TypeVar("T")

# What the API takes in a body, less room for the punctuation around the memories.
_BATCH_BYTES = 4 * 1024 * 1024 - 1024
_FIELD_NAMES = len('"content": "metadata": "space": "key": ')


def to_json(what: str, value: object) -> str:
    """Text from which `json.loads` gives the value back, with any number and any character.

    Metadata could hold neither a NUL nor an integer past 2^53, so an item goes in the content.
    """
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_refuse)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{what} can't be written as JSON: {error}") from None
    return text.encode(errors="backslashreplace").decode()  # a lone surrogate, as its JSON escape


def check_size(what: str, group: Sequence[NewMemory]) -> None:
    if (size := _size_in_body(group)) > _BATCH_BYTES:
        raise InputError(
            f"{what} takes {size:,} bytes to send, and the limit is {_BATCH_BYTES:,}: "
            "store a large file elsewhere, and give its address"
        )


def write(http: Http, groups: Iterable[Sequence[NewMemory]]) -> Steps[None]:
    """In order, and all or none if they fit in one batch."""
    for batch in _packed(groups, MAX_BATCH, _size_in_body):
        with suppress(ErasedError):  # from a retry: the first try was stored, and deleted since
            yield from write_calls.remember_many(http, batch, None)


def erase(http: Http, groups: Iterable[Sequence[str]]) -> Steps[None]:
    """In order, and all or none if they fit in one erasure."""
    for ids in _packed(groups, MAX_IDS, len):
        yield from write_calls.erase(http, ids)


def _packed(
    groups: Iterable[Sequence[T]], most: int, size_of: Callable[[Sequence[T]], int]
) -> Iterator[list[T]]:
    pack: list[T] = []
    room = _BATCH_BYTES
    for group in groups:
        size = size_of(group)
        if pack and (size > room or len(pack) + len(group) > most):
            yield pack
            pack, room = [], _BATCH_BYTES
        pack += group
        room -= size
    if pack:
        yield pack


def _size_in_body(group: Sequence[NewMemory]) -> int:
    return len(json.dumps(group, ensure_ascii=False).encode()) + _FIELD_NAMES * len(group)


def _refuse(value: object) -> None:
    raise TypeError(f"it holds a {type(value).__name__}")
