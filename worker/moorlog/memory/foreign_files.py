"""Turning the files of other memory products into Moorlog's records."""

from collections.abc import Callable, Iterator

from moorlog.errors import InputError
from moorlog.memory.json_files import JsonReader
from moorlog.memory.lines import Fields, Note, folded

# The hosted Mem0 puts these beside a page of results.
_PAGING = ("count", "next", "previous")


def read_mem0(reader: JsonReader, note: Note) -> Iterator[Fields]:
    """Answers of `get_all()`: objects that have `results`, or the bare memories."""
    for _ in reader.records():
        others: Fields = {}
        users: list[object] = []
        is_answer = False
        for name in reader.members():
            if name not in ("results", "relations") or reader.peek() != "[":
                others[name] = reader.value()
                continue
            is_answer = True
            for _ in reader.items():
                if name == "results":
                    yield (fields := _mem0_memory(reader.fields()))
                    if len(users) < 2 and fields["user"] not in users:
                        users.append(fields["user"])
                else:
                    # A graph's relations name no user. They are those of the memories before them.
                    user = users[0] if len(users) == 1 else None
                    yield _mem0_relation(reader.fields()) | {"user": user}
        if not is_answer:
            yield _mem0_memory(others)
            continue
        if others.get("next"):
            note("Mem0 had further pages; see that they are imported too")
        for name, value in others.items():
            if value is not None and name not in _PAGING:
                note(f"{name[:40]!r}, beside the results, is not imported")


def _mem0_memory(given: Fields) -> Fields:
    spelled = {folded(name): name for name in given}
    content, user, created_at, metadata = (
        given.pop(spelled.get(name, name), None)
        for name in ("memory", "userid", "createdat", "metadata")
    )
    if content is None:
        raise InputError("there is no 'memory' field, so this is not from Mem0's get_all()")
    if not isinstance(metadata := metadata or {}, dict):
        raise InputError("metadata must be a JSON object")
    for name, value in given.items():
        if value is not None:
            while name in metadata:
                name = f"mem0_{name}"
            metadata[name] = value
    # Mem0 edits a memory in place. Under its id as the key, a later version supersedes this one.
    key = f"mem0:{given['id']}" if given.get("id") else None
    return {
        "content": content,
        "user": user,
        "created_at": created_at,
        "key": key,
        "metadata": metadata,
    }


def _mem0_relation(given: Fields) -> Fields:
    target = "destination" if "destination" in given else "target"
    return {"content": _sentence(given, "source", "relationship", target), "metadata": given}


def read_mcp(reader: JsonReader, _note: Note) -> Iterator[Fields]:
    """The knowledge graph of MCP's reference memory server: its entities, then their relations."""
    for _ in reader.records():
        match given := reader.fields():
            case {"type": "relation"}:
                yield {"content": _sentence(given, "from", "relationType", "to"), "metadata": given}
            case {"type": "entity", "name": str(name), "observations": list(observations)}:
                del given["observations"]
                for each in observations or [given.get("entityType")]:
                    if not isinstance(each, str):
                        raise InputError("an entity's type and observations must be text")
                    # An observation has no subject, and would mean nothing in a prompt by itself.
                    yield {"content": f"{name}: {each}", "metadata": given}
            case _:
                raise InputError("this is neither an entity nor a relation of MCP's memory server")


def _sentence(relation: Fields, *parts: str) -> str:
    for part in parts:
        if not isinstance(relation.get(part), str):
            raise InputError(f"a relation's {part!r} must be text")
    return " ".join(relation[part] for part in parts)


SOURCES: dict[str, Callable[[JsonReader, Note], Iterator[Fields]]] = {
    "mem0": read_mem0,
    "mcp": read_mcp,
}
