"""What a memory may hold, and how it becomes a leaf."""

import math
import re
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec
import rfc8785

from moorlog.errors import InputError
from moorlog.proof.strict_json import MAX_SAFE_INTEGER, parse_stored

SALT_SIZE = 16
MAX_CONTENT_BYTES = 1024 * 1024
MAX_METADATA_BYTES = 64 * 1024
MAX_METADATA_DEPTH = 32
# The member of metadata that Moorlog fills in. No writer sets it directly.
OWN_MEMBER = "moorlog"

Metadata = dict[str, Any]

MEMORY_ID = re.compile(r"[0-9a-f]{64}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_encode_plain = msgspec.json.Encoder(order="sorted").encode


class Draft(NamedTuple):
    """A memory before it is salted. `metadata` is in canonical form (RFC 8785)."""

    content: str
    metadata: bytes

    def leaf(self, salt: bytes) -> bytes:
        # The four keys stand in canonical order, so this is the canonical form of the whole.
        return sha256(
            b'\x00{"content":%b,"metadata":%b,"salt":"%b","v":1}'
            % (_encode_plain(self.content), self.metadata, salt.hex().encode())
        ).digest()


def canonical(metadata: Metadata) -> bytes:
    try:
        return _encode_plain(metadata) if _is_plain(metadata) else rfc8785.dumps(metadata)
    except (rfc8785.CanonicalizationError, UnicodeError, RecursionError):
        raise InputError("metadata has no canonical JSON form") from None


def canonical_of_jsonb(stored: str) -> bytes:
    """The canonical form of metadata as Postgres spells it."""
    try:
        if _is_plain(metadata := msgspec.json.decode(stored)):
            return _encode_plain(metadata)
    except (msgspec.DecodeError, RecursionError):
        pass
    return canonical(parse_stored(stored))


def _is_plain(value: Any) -> bool:
    """Whether sorted JSON is canonical, which msgspec writes ten times as fast as `rfc8785`.

    The two differ only in how they spell doubles, and in how they sort keys that are not ASCII.
    """
    kind = type(value)
    if kind is dict:
        for key, member in value.items():
            if not (type(key) is str and key.isascii() and _is_plain(member)):
                return False
        return True
    if kind is list:
        return all(map(_is_plain, value))
    if kind is int:
        return -MAX_SAFE_INTEGER <= int(value) <= MAX_SAFE_INTEGER
    return kind is str or kind is bool or value is None


def hash_leaf(content: str, metadata: Metadata, salt: bytes) -> bytes:
    _check_text("content", content)
    return Draft(content, canonical(metadata)).leaf(salt)


def draft(content: object, metadata: object = None) -> Draft:
    """Accept a new memory, or refuse one that could not be read back as it was written."""
    if not isinstance(content, str) or not content:
        raise InputError("content must be a non-empty string")
    _check_text("content", content)
    _check_size("content", len(content.encode()), MAX_CONTENT_BYTES)
    if metadata is None:
        return Draft(content, b"{}")
    if not isinstance(metadata, dict):
        raise InputError("metadata must be a JSON object")
    encoded = checked_canonical(metadata)
    if "supersedes" in metadata:
        _check_supersedes(metadata["supersedes"])
    return Draft(content, encoded)


def checked_canonical(metadata: Metadata) -> bytes:
    """The canonical form of an object that is within the limits on metadata."""
    _check_value(metadata, depth=1)
    encoded = canonical(metadata)
    _check_size("metadata", len(encoded), MAX_METADATA_BYTES)
    return encoded


def _check_size(field: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{field} takes {size:,} bytes; the limit is {limit:,}")


def _check_text(field: str, text: str) -> None:
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError(f"{field} holds a lone surrogate, which is not valid Unicode")


def _check_value(value: object, depth: int) -> None:
    match value:
        case str():
            _check_text("metadata", value)
            if "\0" in value:
                raise InputError("metadata holds a NUL character, which Postgres can't store")
        case int():
            if abs(value) > MAX_SAFE_INTEGER:
                raise InputError(
                    "metadata holds an integer beyond ±(2^53 - 1); write it as a string"
                )
        case dict() | list() if depth > MAX_METADATA_DEPTH:
            raise InputError(f"metadata is nested more than {MAX_METADATA_DEPTH} levels deep")
        case dict() | list() if len(value) > MAX_METADATA_BYTES:
            raise InputError(f"metadata is over the limit of {MAX_METADATA_BYTES:,} bytes")
        case dict():
            for key, member in value.items():
                if not isinstance(key, str):
                    raise InputError("metadata keys must be strings")
                _check_value(key, depth)
                _check_value(member, depth + 1)
        case list():
            for member in value:
                _check_value(member, depth + 1)
        case float() if not math.isfinite(value):
            raise InputError("metadata holds NaN or a number too large for a double")
        case None | float():
            pass
        case _:
            raise InputError(f"metadata holds a {type(value).__name__}, which is not JSON")


def _check_supersedes(ids: object) -> None:
    if not isinstance(ids, list) or not all(
        isinstance(each, str) and MEMORY_ID.fullmatch(each) for each in ids
    ):
        raise InputError("metadata.supersedes must be a list of memory ids")
