"""Key files: the keys and names that came with one segment, which may have to change or go.

A worker can't open what is sealed, and yet it must destroy single keys. So the sealed part only
lists the memories and the names. Their ciphertexts are beside it, each in a *slot* under a tag.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple
from uuid import UUID

import msgspec
from solders.pubkey import Pubkey

from moorlog.archive import formats, segment
from moorlog.crypto.hashes import key_tag, user_id_of
from moorlog.crypto.keys import RootSecret, WrappedKey
from moorlog.crypto.names import Name
from moorlog.errors import DamageError

_VERSION = 2


class MemoryKey(NamedTuple):
    user_id: UUID
    leaf_hash: bytes
    data_key_id: int
    wrapped: bytes


class KeyFile(msgspec.Struct, frozen=True):
    keys: list[WrappedKey] = []
    names: list[Name] = []
    memory_keys: list[MemoryKey] = []  # without those that were destroyed


def user_of(name: Name | formats.Name) -> UUID:
    return user_id_of(Pubkey.from_string(name.owner))


def pack(file: KeyFile, public_key: bytes) -> bytes:
    listed = formats.KeyList(
        formats.convert(file.keys, list[formats.DataKey]),
        formats.convert(file.names, list[formats.Name]),
        [formats.MemoryKey(*key[:3]) for key in file.memory_keys],
    )
    return _frame(formats.KeyFile(segment.seal(listed, public_key), dict(_slots(file))))


def unpack(data: bytes, secret: RootSecret) -> KeyFile:
    stored = _unframe(data)
    listed, slots = segment.unseal(stored.sealed, formats.KeyList, secret), stored.slots
    return KeyFile(
        formats.convert(listed.keys, list[WrappedKey]),
        [Name(it.owner, it.tenant_id, slots.get(key_tag(user_of(it)))) for it in listed.names],
        [
            MemoryKey(it.user_id, it.leaf_hash, it.data_key_id, wrapped)
            for it in listed.memory_keys
            if (wrapped := slots.get(key_tag(it.user_id, it.leaf_hash)))
        ],
    )


def tags_in(data: bytes) -> Collection[bytes]:
    return _unframe(data).slots.keys()


def without(data: bytes, tags: Collection[bytes]) -> bytes | None:
    """The file without these slots. None if it has none of them."""
    stored = _unframe(data)
    destroyed = [stored.slots.pop(tag) for tag in tags if tag in stored.slots]
    return _frame(stored) if destroyed else None


def _slots(file: KeyFile) -> Iterator[tuple[bytes, bytes]]:
    for key in file.memory_keys:
        yield key_tag(key.user_id, key.leaf_hash), key.wrapped
    for name in file.names:
        if name.encrypted is not None:
            yield key_tag(user_of(name)), name.encrypted


def _frame(stored: formats.KeyFile) -> bytes:
    return segment.frame(_VERSION, msgspec.msgpack.encode(stored))


def _unframe(data: bytes) -> formats.KeyFile:
    if not segment.is_whole(data):
        raise DamageError("it is corrupt: it does not match the hash at its end")
    version, payload = segment.unframe(data, _VERSION)
    if version == 1:
        return formats.KeyFile(payload, {})
    try:
        return msgspec.msgpack.decode(payload, type=formats.KeyFile)
    except msgspec.DecodeError:
        raise DamageError("it is not a key file") from None
