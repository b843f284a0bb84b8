"""Reading a file of memories, in any of its forms, as checked records."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import IO, NamedTuple

from solders.pubkey import Pubkey

from moorlog.errors import InputError
from moorlog.memory.csv_files import read_rows
from moorlog.memory.destination import Destination
from moorlog.memory.foreign_files import SOURCES
from moorlog.memory.json_files import JsonReader
from moorlog.memory.lines import NOT_UTF_8, Fields, Lines, Note, folded
from moorlog.proof.erasure import MAX_CARRIED, MAX_IDS, RECORD_TEXT, Erasure
from moorlog.proof.leaf import MEMORY_ID, Draft, Metadata, canonical, draft
from moorlog.proof.strict_json import parse_input
from moorlog.protocol.fields import parse_time, with_fields
from moorlog.protocol.log_file import LogHeader

# The fields that mean something to Moorlog, by their folded names. Any other becomes metadata.
_COMMON = {"owner", "user", "content", "metadata", "createdat"}
_PLAIN = _COMMON | {"space", "key", "occurredat"}
_EXPORTED = _COMMON | {"id", "salt", "leafhash", "leafindex", "batchid", "anchored"}
_EXPORTED |= {"supersededby", "erasedby"}
# The first line of `export --proofs`, which holds no memory.
_HEADER = set(LogHeader.__struct_encode_fields__)

_SALT = re.compile("[0-9a-f]{32}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Exported(NamedTuple):
    """What a memory from `export` keeps, beyond its content and metadata."""

    salt: bytes
    created_at: datetime | None = None
    superseded_by: bytes | None = None


class Record(NamedTuple):
    owner: Pubkey
    draft: Draft
    exported: Exported | None = None
    user: str = ""
    line: int = 0


class Erased(NamedTuple):
    """What `export` gives of an erased memory. There is nothing to import."""

    owner: Pubkey
    leaf_hash: bytes
    line: int


def read_records(
    file: IO[bytes],
    destination: Destination | None = None,
    *,
    source: str | None = None,
    zone: tzinfo | None = None,
    note: Note = lambda _: None,
) -> Iterator[Record | Erased]:
    """Yield checked records, or raise `InputError` naming the first bad line and what is wrong.

    `source` names another product that wrote the file. `zone` is for times that have none.
    """
    lines, destination = Lines(file), destination or Destination()
    try:
        for fields in _read_fields(lines, source, note):
            if record := _record(fields, destination, zone, lines.record_start):
                yield record
    except InputError as error:
        raise InputError(f"line {lines.record_start}: {error}") from None


def _read_fields(lines: Lines, source: str | None, note: Note) -> Iterator[Fields]:
    while (first := lines.piece()).isspace():
        pass
    lines.start_record(lines.number)
    if "\0" in first:  # as in UTF-16 that has no byte order mark
        raise InputError(NOT_UTF_8)
    reader = JsonReader(first, lines)
    if source:
        return SOURCES[source](reader, note)
    if first.lstrip("\ufeff").lstrip().startswith(("{", "[")):
        return (reader.fields() for _ in reader.records())
    return read_rows(first, lines, note)


def _record(
    fields: Fields, destination: Destination, zone: tzinfo | None, line: int
) -> Record | Erased | None:
    if fields.get("proofs") == "log" and fields.keys() <= _HEADER:
        return None
    roles, is_exported = _roles(tuple(fields))
    known: Fields = {}
    further: Metadata = {}
    for name, value in fields.items():
        if value is None or value == "":
            continue
        if name in roles:
            known[roles[name]] = value
        else:
            further[name] = value

    owner, user = destination.resolve(known.get("owner"), known.get("user"), is_exported)
    if "user" in known and not user:
        further["user"] = known["user"]
    metadata = _metadata(known.get("metadata"), further)
    at = known.get("occurredat", known.get("createdat"))
    moment = None if at is None else _time(at, zone)
    if not is_exported:
        metadata = with_fields(metadata, known.get("space"), known.get("key"), moment)
        return Record(owner, draft(known.get("content"), metadata), None, user, line)
    if further:
        raise InputError(f"an exported memory's id leaves no room for {min(further)[:40]!r}")
    if "erasedby" in known:
        if "content" in known or not MEMORY_ID.fullmatch(memory_id := str(known.get("id"))):
            raise InputError("an erased memory has an id, and no content")
        return Erased(owner, bytes.fromhex(memory_id), line)
    if not (erasure := known.get("content") == RECORD_TEXT and Erasure.of(metadata)):
        checked = draft(known.get("content"), metadata)
    elif erasure.before is None:
        checked = _draft_record(erasure, metadata)
    else:
        return None  # it goes by index, and in another log that would name other memories
    return Record(owner, checked, _exported(known, checked, moment), user, line)


@lru_cache(maxsize=64)
def _roles(given: tuple[str, ...]) -> tuple[dict[str, str], bool]:
    """The folded name of each field that is not metadata, and whether `export` wrote them."""
    names = list(map(folded, given))
    if "content" not in names:
        source = "mem0" if {"memory", "results"} & {*names} else "mcp" * ("entitytype" in names)
        hint = f"; is this a file for --from {source}?" if source else ""
        raise InputError(f"there is no 'content' field{hint}")
    is_exported = "id" in names and "salt" in names
    known = _EXPORTED if is_exported else _PLAIN
    if "occurredat" in known and "occurredat" in names:
        known = known - {"createdat"}
    for name in known:
        if names.count(name) > 1:
            raise InputError(f"{name!r} is given twice")
    return {it: name for it, name in zip(given, names, strict=True) if name in known}, is_exported


def _metadata(given: object, further: Metadata) -> Metadata:
    if isinstance(given, str):  # as in a table's cell
        try:
            given = parse_input(given)
        except InputError as error:
            raise InputError(f"metadata: {error}") from None
    if given is None:
        return further
    if not isinstance(given, dict):
        raise InputError("metadata must be a JSON object")
    for name, value in further.items():
        if given.setdefault(name, value) != value:
            raise InputError(f"{name[:40]!r} is both a field and a member of metadata")
    return given


def _time(given: object, zone: tzinfo | None) -> datetime:
    moment = None
    if isinstance(given, str) and _DATE.match(given := given.strip()):
        with suppress(ValueError):
            moment = datetime.fromisoformat(given.upper())
    if moment is None:
        raise InputError("write the time as in 2026-05-17T09:30:00Z, or rename its field")
    if moment.tzinfo is None and zone is None:
        raise InputError(f"the time {given} has no zone; name one, as in --time-zone UTC")
    return parse_time("the time", moment.replace(tzinfo=moment.tzinfo or zone))


def _exported(known: Fields, checked: Draft, created_at: datetime | None) -> Exported:
    salt, successor = str(known.get("salt")), known.get("supersededby")
    leaf = checked.leaf(bytes.fromhex(salt)).hex() if _SALT.fullmatch(salt) else None
    if leaf is None or known.get("id") != leaf or known.get("leafhash", leaf) != leaf:
        raise InputError(
            "id is not the hash of content, metadata and salt, as it is in an export; "
            "to import this as a new memory, remove id and salt"
        )
    if successor is not None and not MEMORY_ID.fullmatch(successor := str(successor)):
        raise InputError("supersededBy must be a memory's id")
    return Exported(
        bytes.fromhex(salt), created_at, bytes.fromhex(successor) if successor else None
    )


def _draft_record(erasure: Erasure, metadata: Metadata) -> Draft:
    """It is kept for the ids that it supersedes. Its lists may pass the limit on metadata."""
    carried = metadata.get("supersedes", [])
    ids = [*erasure.ids, *carried] if isinstance(carried, list) else [None]
    are_ids = all(isinstance(each, str) and MEMORY_ID.fullmatch(each) for each in ids)
    if are_ids and len(ids) <= MAX_IDS + MAX_CARRIED and metadata == erasure.as_metadata(carried):
        return Draft(RECORD_TEXT, canonical(metadata))
    return draft(RECORD_TEXT, metadata)
