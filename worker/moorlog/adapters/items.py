"""A store's items in a log. Each has a namespace, a key and a value.

A put writes two memories together, under one key, so that each supersedes its last. One holds the
text by which the item is found, and the other the item as JSON. Their metadata has only digests:
`item`, of the namespace and the key, and `under`, of each prefix of the namespace.
"""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import Any, NamedTuple, Self

from moorlog.adapters import groups
from moorlog.client import calls
from moorlog.client.calls import Listing, LogReader, Question
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.errors import InputError, MoorlogError
from moorlog.proof.leaf import MAX_CONTENT_BYTES, Metadata
from moorlog.protocol.fields import NewMemory
from moorlog.protocol.views import Hit, MemoryView

VALUES = "langgraph"
TEXTS = "langgraph:text"

Namespace = tuple[str, ...]

# How many digests one `where` has room for.
_NAMED_AT_ONCE = 500
# Stands in for the text of an item that has none, and so supersedes the text that it had before.
_NO_TEXT = "-"


class Stored(NamedTuple):
    namespace: Namespace
    key: str
    value: dict[str, Any]
    memory_id: str
    written_at: datetime
    score: float | None = None

    @classmethod
    def of(cls, view: MemoryView) -> Self:
        with suppress(ValueError):
            match json.loads(view.content):
                case {"namespace": list(labels), "key": str(key), "value": dict(value)}:
                    return cls(tuple(labels), key, value, view.id, view.created_at)
        raise MoorlogError(f"memory {view.id} is in the store's space, but is not an item")

    @property
    def name(self) -> str:
        return _name_of(self.namespace, self.key)


def memories_of(namespace: Namespace, key: str, value: object, text: str) -> list[NewMemory]:
    """What a put writes, checked. With no `text`, the item is not found by meaning."""
    item = groups.to_json("the value", {"namespace": namespace, "key": key, "value": value})
    text = text.encode(errors="replace").decode()  # a lone surrogate means nothing
    if (size := max(len(item.encode()), len(text.encode()))) > MAX_CONTENT_BYTES:
        raise InputError(f"the item takes {size:,} bytes; the limit is {MAX_CONTENT_BYTES:,}")
    name = _name_of(namespace, key)
    under = [_digest(namespace[:length]) for length in range(len(namespace) + 1)]
    metadata = {"item": name, "under": under}
    memories = [
        NewMemory(text or _NO_TEXT, metadata if text else {}, TEXTS, name),
        NewMemory(item, metadata, VALUES, name),
    ]
    groups.check_size("the item", memories)
    return memories


def get(http: Http, namespace: Namespace, key: str) -> Steps[Stored | None]:
    view = yield from calls.get_by_key(http, _name_of(namespace, key), VALUES)
    return None if view is None else Stored.of(view)


def delete(http: Http, namespace: Namespace, key: str) -> Steps[None]:
    """Erase every value and text that it has had. A put that lands meanwhile is left whole.

    The present value goes last, so after an interruption the item is still there to delete.
    """
    name, length = _name_of(namespace, key), (yield from calls.count(http))
    ids = (yield from _history(http, VALUES, name)) | (yield from _history(http, TEXTS, name))
    yield from groups.erase(http, [[ids[index]] for index in sorted(ids) if index < length])


def newest(http: Http, prefix: Namespace, limit: int | None = None) -> Steps[list[Stored]]:
    """The items under a prefix, newest first, as they all stood at one moment."""
    question = Question("", 1, space=VALUES, where=_under(prefix))
    hits = yield from calls.recall(http, question)
    if hits and limit != 1:
        # Without `as_of`, an item that is put again between two pages would be on neither.
        question = question._replace(limit=limit, as_of=hits[0].leaf_index + 1)
        hits = yield from calls.recall(http, question)
    return list(map(Stored.of, hits))


def nearest(http: Http, prefix: Namespace, query: str, limit: int) -> Steps[list[Stored]]:
    """Of the items under a prefix that have a text, those nearest in meaning, best first."""
    limit = min(limit, _NAMED_AT_ONCE)
    scores = _scores((yield from _rank(http, query, limit, _under(prefix))))
    if not scores:
        return []
    question = Question("", len(scores), space=VALUES, where=_named(scores))
    found = {each.name: each for each in map(Stored.of, (yield from calls.recall(http, question)))}
    return [found[name]._replace(score=score) for name, score in scores.items() if name in found]


def ranked(http: Http, items: Sequence[Stored], query: str) -> Steps[list[Stored]]:
    """These items, best first. Those that have no text come last, with no score."""
    left, found = {each.name: each for each in items}, []
    names = list(left)
    for at in range(0, len(names), _NAMED_AT_ONCE):
        wanted = set(names[at : at + _NAMED_AT_ONCE])
        # An answer has a limit in bytes too, so it is asked for again until it brings no more.
        while wanted and (hits := (yield from _rank(http, query, len(wanted), _named(wanted)))):
            scores = _scores(hits)
            if not scores.keys() <= wanted:
                raise MoorlogError("the server ranked an item that it was not asked about")
            found += [left.pop(name)._replace(score=score) for name, score in scores.items()]
            wanted -= scores.keys()
    return [*sorted(found, key=lambda each: -(each.score or 0)), *left.values()]


def _rank(http: Http, query: str, limit: int, where: Metadata) -> Steps[list[Hit]]:
    return calls.recall(http, Question(query, limit, mode="nearest", space=TEXTS, where=where))


def _scores(hits: list[Hit]) -> dict[str, float]:
    return {hit.metadata["item"]: hit.score for hit in hits}


def _history(http: Http, space: str, name: str) -> Steps[dict[int, str]]:
    """The id of each memory with this key, by its index."""
    reader, ids = LogReader(http, Listing(space, name)), dict[int, str]()
    while reader.has_more:
        page = yield from reader.next_page()
        ids |= {entry.leaf_index: entry.id for entry in page}
    return ids


def _under(prefix: Namespace) -> Metadata:
    return {"under": {"$contains": _digest(prefix)}}


def _named(names: Iterable[str]) -> Metadata:
    return {"item": {"$in": sorted(names)}}


def _name_of(namespace: Namespace, key: str) -> str:
    return _digest([namespace, key])


def _digest(value: object) -> str:
    """Any label or key has one, however long or odd it is."""
    return sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()
