"""Judging one stored memory, or one wrapped key."""

from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from solders.pubkey import Pubkey

from moorlog.crypto.envelope import DataKey, Envelope, Keyring, MetadataChangedError
from moorlog.crypto.keys import MasterKeys, WrappedKey, WrongMasterKeyError
from moorlog.errors import DamageError
from moorlog.store.memories import Row
from moorlog.store.scratch.findings import Kind

Fault = tuple[Kind, str]


def key_fault(key: WrappedKey, master_keys: MasterKeys | None) -> str | None:
    if not key.is_intact():
        return "does not match the checksum that it was written with"
    try:
        if master_keys:
            key.unwrap(master_keys)
    except WrongMasterKeyError:
        return "is wrapped by a master key that was not given"
    except DamageError:
        return "does not unwrap"
    return None


def keyring_of(
    owner: Pubkey | None, wrapped: Iterable[WrappedKey], master_keys: MasterKeys | None
) -> Keyring:
    """Those of an owner's data keys that open."""
    keyring = {}
    if owner and master_keys:
        for key in wrapped:
            with suppress(DamageError, WrongMasterKeyError):
                keyring[key.id] = DataKey(key.id, owner, key.unwrap(master_keys))
    return keyring


def open_fault(memory: Envelope, keyring: Keyring) -> Fault | None:
    try:
        memory.open(keyring)
    except MetadataChangedError:
        return "metadata", "its metadata is not what its leaf covers"
    except DamageError as error:
        return "altered", str(error)
    return None


def written_index(user_id: UUID, row: Row) -> int:
    """The index in a row's checksum. It is noise if anything else in the row has changed."""
    return row.checksum ^ row.memory.checksum(user_id, 0)


def row_fault(user_id: UUID, row: Row, keyring: Keyring, length: int) -> Fault | None:
    """A row whose key is not in the keyring is judged by its checksum alone."""
    if row.memory.data_key_id in keyring and (fault := open_fault(row.memory, keyring)):
        return fault
    if (written := written_index(user_id, row)) == row.leaf_index:
        return None
    if 0 <= written < length:
        return "swapped", f"its checksum says that it was written at index {written}"
    return "altered", "it does not match the checksum that it was written with"
