"""A memory's space, key and time, which are kept in Moorlog's own member of its metadata.

The server and the SDK both build that member here, so the SDK knows what a receipt must hold.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from moorlog.errors import InputError
from moorlog.proof.leaf import OWN_MEMBER, Draft, Metadata, draft

MAX_NAME_BYTES = 1024
MAX_BATCH = 1_000

# A `datetime` with a time zone, or one written in RFC 3339.
Time = datetime | str


class NewMemory(NamedTuple):
    """What a writer asks to have stored."""

    content: str
    metadata: Metadata | None = None
    space: str | None = None
    key: str | None = None
    occurred_at: Time | None = None

    def checked(self) -> tuple[Draft, Metadata]:
        """Its draft, and its metadata as that is stored."""
        metadata = with_fields(self.metadata, self.space, self.key, self.occurred_at)
        return draft(self.content, metadata), metadata


class Place(NamedTuple):
    """Where a memory is filed. The empty string stands for the unnamed space, and for no key."""

    space: str = ""
    key: str = ""


def check_batch(memories: Sequence[NewMemory]) -> list[tuple[Draft, Metadata]]:
    if not 0 < len(memories) <= MAX_BATCH:
        raise InputError(f"a batch takes 1 to {MAX_BATCH:,} memories")
    checked = []
    for place, memory in enumerate(memories):
        try:
            checked.append(memory.checked())
        except InputError as error:
            raise InputError(f"memories[{place}]: {error}") from None
    return checked


def with_fields(
    metadata: object, space: object = None, key: object = None, occurred_at: object = None
) -> Metadata:
    """A writer's metadata, with Moorlog's own member if any of the three is given."""
    if metadata is None:
        metadata = {}
    if not isinstance(metadata, dict):
        raise InputError("metadata must be a JSON object")
    if OWN_MEMBER in metadata:
        raise InputError(f"metadata.{OWN_MEMBER} is reserved: give space, key or occurredAt")
    own = {}
    if space is not None:
        own["space"] = check_name("space", space)
    if key is not None:
        own["key"] = check_name("key", key)
    if occurred_at is not None:
        own["at"] = write_time("occurredAt", occurred_at)
    return metadata | {OWN_MEMBER: own} if own else metadata


def check_name(field: str, name: object) -> str:
    with suppress(UnicodeError):
        if isinstance(name, str) and "\0" not in name and 0 < len(name.encode()) <= MAX_NAME_BYTES:
            return name
    raise InputError(f"{field} must be 1 to {MAX_NAME_BYTES:,} bytes of UTF-8, with no NUL")


def parse_time(field: str, given: object) -> datetime:
    """In UTC."""
    return parse_local_time(field, given).astimezone(UTC)


def parse_local_time(field: str, given: object) -> datetime:
    """In the zone that it was given in. One with no zone is refused: any guess could be wrong."""
    with suppress(ValueError, OverflowError, msgspec.ValidationError):
        moment = given if isinstance(given, datetime) else msgspec.convert(given, datetime)
        if moment.utcoffset() is not None:
            moment.astimezone(UTC)  # overflows at either end of the calendar
            return moment
    raise InputError(f"{field} must be a time with its zone, such as 2026-05-17T09:30:00Z")


def write_time(field: str, given: object) -> str:
    return parse_time(field, given).isoformat().replace("+00:00", "Z")


def writers_own(metadata: Metadata) -> Metadata:
    """The members that mean nothing to Moorlog."""
    return {name: it for name, it in metadata.items() if name not in (OWN_MEMBER, "supersedes")}


def place_of(metadata: Metadata) -> Place:
    return Place(_own_text(metadata, "space"), _own_text(metadata, "key"))


def time_of(metadata: Metadata, created_at: datetime) -> datetime:
    """When it happened: the writer's word for that, or else when the memory was stored."""
    if at := _own_text(metadata, "at"):
        with suppress(InputError):
            return parse_time("at", at)
    return created_at


def _own_text(metadata: Metadata, name: str) -> str:
    """Release 0.1 let writers put anything in the member. What is not text counts as absent."""
    own = metadata.get(OWN_MEMBER)
    text = own.get(name) if isinstance(own, dict) else None
    return text if isinstance(text, str) else ""
