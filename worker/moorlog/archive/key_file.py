"""Key files: the keys and names that came with a segment, which may have to change or go.

A worker can't open what is sealed, and yet it must destroy single keys. So the sealed part only
lists the memories and the names. Their ciphertexts are beside it, each in a *slot* under a tag.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple
from uuid import UUID

import msgspec
from msgspec.structs import replace
from solders.pubkey import Pubkey

from moorlog.archive import formats, segment
from moorlog.archive.formats import Contents, Part
from moorlog.archive.objects import ForeignError
from moorlog.crypto.hashes import key_tag, user_id_of
from moorlog.crypto.keys import RootSecret, WrappedKey
from moorlog.crypto.names import Name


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
    try:
        return user_id_of(Pubkey.from_string(name.owner))
    except ValueError:
        raise ForeignError(segment.MALFORMED) from None


def seal(file: KeyFile, public_key: bytes) -> list[Part]:
    """A pack may hold a memory's key under two data keys, but a part has one slot for a tag."""
    layers, seen = [KeyFile(file.keys, file.names, [])], Counter[tuple[UUID, bytes]]()
    for key in dict.fromkeys(file.memory_keys):
        if (depth := seen[key[:2]]) == len(layers):
            layers.append(KeyFile())
        layers[depth].memory_keys.append(key)
        seen[key[:2]] += 1
    return [Part(segment.seal(_listed(each), public_key), dict(_slots(each))) for each in layers]


def unseal(contents: Contents, secret: RootSecret) -> KeyFile:
    file, lists = KeyFile(), segment.unseal_parts(contents, formats.KeyList, secret)
    for part, listed in zip(contents.parts, lists, strict=True):
        file.keys.extend(formats.convert(listed.keys, list[WrappedKey]))
        for name in listed.names:
            file.names.append(
                Name(name.owner, name.tenant_id, part.slots.get(key_tag(user_of(name))))
            )
        for it in listed.memory_keys:
            if wrapped := part.slots.get(key_tag(it.user_id, it.leaf_hash)):
                file.memory_keys.append(
                    MemoryKey(it.user_id, it.leaf_hash, it.data_key_id, wrapped)
                )
    return file


def tags_in(contents: Contents) -> set[bytes]:
    return {tag for part in contents.parts for tag in part.slots}


def without(contents: Contents, tags: Collection[bytes]) -> Contents | None:
    """The file without these slots. None if it has none of them."""
    if tags_in(contents).isdisjoint(tags):
        return None
    parts = [
        Part(part.body, {tag: held for tag, held in part.slots.items() if tag not in tags})
        for part in contents.parts
    ]
    return replace(contents, parts=parts)


def _listed(file: KeyFile) -> formats.KeyList:
    return formats.KeyList(
        formats.convert(file.keys, list[formats.DataKey]),
        formats.convert(file.names, list[formats.Name]),
        [formats.MemoryKey(*key[:3]) for key in file.memory_keys],
    )


def _slots(file: KeyFile) -> Iterator[tuple[bytes, bytes]]:
    for key in file.memory_keys:
        yield key_tag(key.user_id, key.leaf_hash), key.wrapped
    for name in file.names:
        if name.encrypted is not None:
            yield key_tag(user_of(name)), name.encrypted
