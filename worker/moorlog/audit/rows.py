"""Judging one stored memory, or one wrapped key."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from uuid import UUID

from solders.pubkey import Pubkey

from moorlog.audit.findings import Kind
from moorlog.crypto.envelope import DataKey, Envelope
from moorlog.crypto.keys import MasterKeys, WrappedKey, WrongMasterKeyError
from moorlog.errors import DamageError
from moorlog.proof.leaf import Draft
from moorlog.store.memories import Row

# One owner's data keys that open, by id.
Keyring = Mapping[int, DataKey]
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


def keyrings(
    wrapped: Iterable[WrappedKey], owners: Mapping[UUID, Pubkey], master_keys: MasterKeys | None
) -> dict[UUID, dict[int, DataKey]]:
    rings: dict[UUID, dict[int, DataKey]] = defaultdict(dict)
    for key in wrapped:
        if master_keys and key.user_id in owners:
            with suppress(DamageError, WrongMasterKeyError):
                plain = key.unwrap(master_keys)
                rings[key.user_id][key.id] = DataKey(key.id, owners[key.user_id], plain)
    return rings


def open_fault(memory: Envelope, key: DataKey) -> Fault | None:
    """Decrypt and rehash. Decrypting vouches for all but the metadata."""
    try:
        salt, content = key.decrypt(memory.leaf_hash, memory.iv, memory.ciphertext)
    except DamageError:
        return "altered", "it does not decrypt"
    if Draft(content, memory.metadata).leaf(salt) != memory.leaf_hash:
        return "metadata", "its metadata is not what its leaf covers"
    return None


def written_index(user_id: UUID, row: Row) -> int:
    """The index in a row's checksum. It is noise if anything else in the row has changed."""
    return row.checksum ^ row.memory.checksum(user_id, 0)


def row_fault(user_id: UUID, row: Row, keyring: Keyring, length: int) -> Fault | None:
    """A row whose key is not in the keyring is judged by its checksum alone."""
    key = keyring.get(row.memory.data_key_id)
    if key and (fault := open_fault(row.memory, key)):
        return fault
    if (written := written_index(user_id, row)) == row.leaf_index:
        return None
    if 0 <= written < length:
        return "swapped", f"its checksum says that it was written at index {written}"
    return "altered", "it does not match the checksum that it was written with"
