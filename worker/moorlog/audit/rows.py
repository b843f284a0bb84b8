"""Judging one stored memory, or one wrapped key."""

from collections.abc import Iterable
from contextlib import suppress
from uuid import UUID

from msgspec.structs import replace
from solders.pubkey import Pubkey

from moorlog.crypto.envelope import DataKey, Envelope, Keyring, MetadataChangedError, Opened
from moorlog.crypto.keys import MasterKeys, WrappedKey, WrongMasterKeyError
from moorlog.crypto.labels import Labeller
from moorlog.errors import DamageError
from moorlog.proof.erasure import Erasure
from moorlog.proof.strict_json import parse_stored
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


def try_open(memory: Envelope, keyring: Keyring) -> tuple[Opened | None, Fault | None]:
    try:
        return memory.open(keyring), None
    except MetadataChangedError:
        return None, ("metadata", "its metadata is not what its leaf covers")
    except DamageError as error:
        return None, ("altered", str(error))


def written_index(user_id: UUID, row: Row) -> int:
    """The index in a row's checksum. It is noise if anything else in the row has changed."""
    return row.checksum ^ row.memory.checksum(user_id, 0)


def judge_row(
    user_id: UUID, row: Row, keyring: Keyring, length: int
) -> tuple[Opened | None, Fault | None]:
    """A row that is erased, or whose data key is not in the keyring, is judged by its checksum."""
    memory, opened = row.memory, None
    if not (memory.has_sound_key or row.is_erased):
        return None, ("memory_key", "its key is gone or damaged, and no record erases it")
    if memory.data_key_id in keyring:
        opened, fault = try_open(memory, keyring)
        if fault:
            return None, fault
    if (written := written_index(user_id, row)) == row.leaf_index:
        return opened, None
    if 0 <= written < length:
        return opened, ("swapped", f"its checksum says that it was written at index {written}")
    return opened, ("altered", "it does not match the checksum that it was written with")


def has_right_labels(user_id: UUID, memory: Envelope, opened: Opened, labeller: Labeller) -> bool:
    """The operator may have changed which members are plain, so only a false one is wrong."""
    stored = memory.labels
    right = labeller.corrected(user_id, opened.draft.metadata, stored)
    if memory.version == 1 and not (stored.space_digest or stored.key_digest):
        return stored.supersedes == right.supersedes  # the migration had no key to make digests
    return right == (replace(stored, plain=right.plain) if stored.plain == b"{}" else stored)


def erasure_in(opened: Opened) -> Erasure:
    return Erasure.of(parse_stored(opened.draft.metadata.decode())) or Erasure()
