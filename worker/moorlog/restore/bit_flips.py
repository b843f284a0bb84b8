"""Undoing one flipped bit in something that has no second copy, by trying every bit."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import chain
from uuid import UUID

from msgspec.structs import replace

from moorlog.audit.guesses import flips
from moorlog.audit.rows import try_open
from moorlog.crypto.envelope import VERSION, Envelope, Keyring, is_sound
from moorlog.crypto.keys import MasterKeys, WrappedKey, WrongMasterKeyError
from moorlog.errors import DamageError
from moorlog.store.memories import Row

# Of ciphertext and metadata together. The search takes time in the square of this.
SEARCH_LIMIT = 32 * 1024

_CHECKSUMMED = ("leaf_hash", "iv", "ciphertext", "metadata", "request_key")


def mend_data_key(key: WrappedKey, master_keys: MasterKeys) -> WrappedKey | None:
    """Unwrapping is its own proof, so the checksum is ignored: it may be what was hit."""
    other_ids = (replace(key, master_key_id=each) for each in flips(key.master_key_id))
    other_keys = (replace(key, wrapped=each) for each in flips(key.wrapped))
    for each in chain([key], other_ids, other_keys):
        with suppress(DamageError, WrongMasterKeyError):
            plain = each.unwrap(master_keys)
            return WrappedKey.wrap(key.user_id, key.id, plain, master_keys, each.master_key_id)
    return None


def mend_memory(user_id: UUID, row: Row, keyring: Keyring) -> Envelope | None:
    """The checksum finds the bit. Only a memory that then decrypts and rehashes is returned.

    One that is erased can't be decrypted, so there the checksum has to do.
    """
    for memory in [row.memory] if row.is_erased else _with_each_key(row.memory, keyring):
        opens = bool(try_open(memory, keyring)[0])
        fields = (
            _CHECKSUMMED if row.is_erased else _CHECKSUMMED[-1:] if opens else _CHECKSUMMED[:-1]
        )
        if len(memory.ciphertext) + len(memory.metadata) <= SEARCH_LIMIT:
            total = row.checksum ^ memory.checksum_mask ^ row.leaf_index
            for found in _search(user_id, memory, total, fields):
                if row.is_erased or try_open(found, keyring)[0]:
                    return found
        if opens:
            return memory
    return None


def _with_each_key(memory: Envelope, keyring: Keyring) -> Iterator[Envelope]:
    """Guesses at the fields that are not bytes, and at the wrapped key."""
    for key_id in keyring:
        if (wrapped := memory.wrapped_key) is None:
            yield replace(memory, data_key_id=key_id, version=1, is_record=False)
            continue
        for each in filter(partial(is_sound, key_id), chain([wrapped], flips(wrapped))):
            guess = replace(
                memory, data_key_id=key_id, wrapped_key=each, version=VERSION, metadata=b""
            )
            yield from (guess, replace(guess, is_record=not guess.is_record))


def _search(
    user_id: UUID, memory: Envelope, total: int, fields: tuple[str, ...]
) -> Iterator[Envelope]:
    """This is `Envelope.checksum`, arranged to hash what comes before each bit only once."""
    wanted = total.to_bytes(8, signed=True)
    values = [getattr(memory, name) or b"" for name in _CHECKSUMMED]
    whole, before, at = memoryview(b"".join(values)), sha256(user_id.bytes), 0
    for name, value in zip(_CHECKSUMMED, values, strict=True):
        for offset, byte in enumerate(value):
            at += 1
            for bit in range(8 if name in fields else 0):
                flipped, trial = bytes([byte ^ 1 << bit]), before.copy()
                trial.update(flipped)
                trial.update(whole[at:])
                if trial.digest().startswith(wanted):
                    yield replace(memory, **{name: value[:offset] + flipped + value[offset + 1 :]})
            before.update(bytes([byte]))
