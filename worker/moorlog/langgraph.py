"""A store for LangGraph, kept in Moorlog logs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, Literal

from moorlog import extras
from moorlog.adapters import groups, items
from moorlog.adapters.filters import compile_filter
from moorlog.adapters.items import Namespace, Stored
from moorlog.adapters.running import Runner
from moorlog.client.asynchronous import AsyncMoorlog
from moorlog.client.http import Http
from moorlog.client.steps import Steps
from moorlog.client.synchronous import Moorlog
from moorlog.errors import InputError
from moorlog.protocol.fields import NewMemory

try:
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        get_text_at_path,
        validate_op_namespace,
    )
except ImportError as error:
    raise ImportError(f"{__name__} {extras.advice('langgraph')}") from error

# What of a value is searched by meaning: all of it, these paths, or nothing.
Index = Literal[False] | list[str] | None

# Far below Python's limit on recursion, so that whatever is stored can be read again.
_MAX_DEPTH = 100


class MoorlogStore(BaseStore):
    """Items in a log, outside its ordinary recall. Deleting one erases every value it has had."""

    def __init__(
        self,
        log: Moorlog | AsyncMoorlog,
        user_of: Callable[[Namespace], str | None] | None = None,
        *,
        index: Index = None,
    ) -> None:
        """With a tenant's client, `user_of(namespace)` names the user whose log an item is in.

        `index` is as for `put`, and applies wherever that gives none.
        """
        self._runner = Runner(log)
        if self._runner.is_tenant != (user_of is not None):
            raise InputError(
                "give a tenant's client with user_of, such as `lambda namespace: namespace[0]`, "
                "or one log's client without it"
            )
        self._user_of = user_of
        self._index = _check_index(index)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._runner.run(self._batch(list(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._runner.arun(self._batch(list(ops)))

    def memory_id(self, namespace: Namespace, key: str) -> str | None:
        """The id by which the SDK proves an item's present value. None if there is no such item."""
        found = self._runner.run(items.get(self._http(namespace), tuple(namespace), str(key)))
        return None if found is None else found.memory_id

    def _batch(self, ops: Sequence[Op]) -> Steps[list[Result]]:
        """As in `InMemoryStore`, reads come first, and an item's last put or delete counts."""
        deletes: dict[tuple[Namespace, str], str | None] = {}
        puts: dict[str | None, dict[tuple[Namespace, str], list[NewMemory]]] = defaultdict(dict)
        for op in ops:
            validate_op_namespace(op)
            if isinstance(op, PutOp):
                place = tuple(op.namespace), str(op.key)
                user = self._writer(place[0])
                puts[user].pop(place, None)
                if op.value is None:
                    deletes[place] = user
                else:
                    puts[user][place] = items.memories_of(*place, *self._value_and_text(op))
        results = []
        for op in ops:
            results.append((yield from self._read(op)))
        for place, user in deletes.items():
            yield from items.delete(self._runner.http(user), *place)
        for user, written in puts.items():
            yield from groups.write(self._runner.http(user), written.values())
        return results

    def _read(self, op: Op) -> Steps[Result]:
        match op:
            case PutOp():
                return None
            case GetOp(namespace, key):
                found = yield from items.get(self._http(namespace), tuple(namespace), str(key))
                return None if found is None else Item(**_fields(found))
            case SearchOp():
                hits = yield from _search(self._http(op.namespace_prefix), op)
                return [SearchItem(**_fields(each), score=each.score) for each in hits]
            case ListNamespacesOp():
                return (yield from self._list_namespaces(op))
        raise InputError(f"a store has no operation {type(op).__name__}")

    def _list_namespaces(self, op: ListNamespacesOp) -> Steps[list[Namespace]]:
        conditions, page = op.match_conditions or (), _page(op)
        if any(each.match_type not in ("prefix", "suffix") for each in conditions):
            raise InputError("match_type must be prefix or suffix")
        paths = (each.path for each in conditions if each.match_type == "prefix")
        known = (tuple(takewhile(lambda label: label != "*", path)) for path in paths)
        prefix = max(known, key=len, default=())
        stored = yield from items.newest(self._http(prefix), prefix)
        namespaces = {each.namespace for each in stored}
        matching = (it for it in namespaces if all(_fits(it, each) for each in conditions))
        return sorted({namespace[: op.max_depth] for namespace in matching})[page]

    def _value_and_text(self, op: PutOp) -> tuple[dict[str, Any], str]:
        if op.ttl is not None:
            raise NotImplementedError("MoorlogStore does not support TTL: delete the item instead")
        if not isinstance(op.value, Mapping):
            raise InputError("the value must be a dict")
        value = dict(op.value)
        groups.to_json("the value", value)  # refuses one that is not JSON, before it is walked
        whole = list(_lines(value))
        index = self._index if op.index is None else _check_index(op.index)
        if index is None or (index and "$" in index):
            return value, "\n".join(whole)
        texts = (text for path in index or () for text in get_text_at_path(value, path))
        return value, "\n".join(dict.fromkeys(texts)).strip()

    def _http(self, namespace: Sequence[str]) -> Http:
        return self._runner.http(self._user(tuple(namespace)))

    def _user(self, namespace: Namespace) -> str | None:
        """None without a tenant."""
        if self._user_of and self._named_by(namespace) is None:
            raise InputError(
                "user_of names no user for this namespace, and a call works on one user's log: "
                "give a longer prefix"
            )
        return self._named_by(namespace)

    def _writer(self, namespace: Namespace) -> str | None:
        """Refuses an item that a search by one of its prefixes would seek in another log."""
        user = self._user(namespace)
        prefixes = (namespace[:end] for end in range(len(namespace)))
        if any(self._named_by(prefix) not in (None, user) for prefix in prefixes):
            raise InputError(
                "user_of names another user for a prefix of this namespace: "
                "have it return None for a prefix that is too short to tell"
            )
        return user

    def _named_by(self, namespace: Namespace) -> str | None:
        with suppress(LookupError, ValueError):  # from taking a short prefix apart
            return self._user_of(namespace) if self._user_of else None
        return None


def _search(http: Http, op: SearchOp) -> Steps[list[Stored]]:
    prefix, page, query = tuple(op.namespace_prefix), _page(op), (op.query or "").strip()
    passes = compile_filter(op.filter or {})
    if not op.limit:
        return []
    if not (query or op.filter):
        return (yield from items.newest(http, prefix, page.stop))[page]
    best = [] if op.filter else (yield from items.nearest(http, prefix, query, page.stop))
    if len(best) < page.stop:
        taken = {each.name for each in best}
        stored = yield from items.newest(http, prefix)
        rest = [each for each in stored if each.name not in taken and passes(each.value)]
        best += (yield from items.ranked(http, rest, query)) if query else rest
    return best[page]


def _page(op: SearchOp | ListNamespacesOp) -> slice:
    if not all(isinstance(each, int) and each >= 0 for each in (op.limit, op.offset)):
        raise InputError("limit and offset must be whole numbers, and not negative")
    return slice(op.offset, op.offset + op.limit)


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    length = len(condition.path)
    if len(namespace) < length:
        return False
    start = 0 if condition.match_type == "prefix" else len(namespace) - length
    pairs = zip(condition.path, namespace[start:], strict=False)
    return all(wanted in ("*", label) for wanted, label in pairs)


def _check_index(index: Index) -> Index:
    is_paths = isinstance(index, list | tuple) and all(isinstance(each, str) for each in index)
    if not (index is None or index is False or is_paths):
        raise InputError(
            'index must be False, or a list of paths such as ["text"]: the server has the model'
        )
    return index


def _lines(value: object, name: str = "", depth: int = 0) -> Iterator[str]:
    """A value as lines like `city: Paris`, without the escapes that JSON would put in its words."""
    if depth > _MAX_DEPTH:
        raise InputError(f"the value is nested more than {_MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        for member, each in value.items():
            if not isinstance(member, str):  # JSON would make it one, so `get` would differ
                raise InputError("the keys of the value's dicts must be strings")
            yield from _lines(each, member, depth + 1)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _lines(each, name, depth + 1)
    elif value is not None:
        yield f"{name}: {value}"


def _fields(stored: Stored) -> dict[str, Any]:
    times = {"created_at": stored.written_at, "updated_at": stored.written_at}
    return {"namespace": stored.namespace, "key": stored.key, "value": stored.value} | times
