"""Erasing memories. It takes effect when Postgres commits; the next sweep does the archive."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from solders.pubkey import Pubkey

from moorlog.archive import erasure_key
from moorlog.archive.bucket import open_bucket
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import ArchiveError, GoneError, InputError, MoorlogError
from moorlog.memory import copies, grants, reading
from moorlog.memory.vault import Vault
from moorlog.memory.writing import with_fresh_key
from moorlog.proof.erasure import MAX_CARRIED, MAX_IDS, Erasure
from moorlog.proof.leaf import MEMORY_ID
from moorlog.proof.strict_json import parse_stored
from moorlog.proof.tree import Span
from moorlog.protocol.views import Fact
from moorlog.store import access, erasing, keys, memories, places, users
from moorlog.store.access import Grant
from moorlog.store.erasing import Eraser
from moorlog.store.planning import prefer_indexes


class NoSuchMemoryError(InputError):
    def __init__(self, which: str = "") -> None:
        super().__init__(f"{which}there is no such memory")


class OldFormError(MoorlogError):
    def __init__(self, reason: str = "release 0.1 stored these memories") -> None:
        super().__init__(f"nothing was erased, since {reason}: first run `moorlog reencrypt`")


@with_fresh_key
def erase(
    vault: Vault,
    owner: Pubkey,
    memory_ids: Collection[str],
    grant: Grant | None = None,
    *,
    claim: str | None = None,
) -> Fact:
    """All of them or none. Returns the record's receipt, which for a repeat is the first one's.

    A memory that was put back goes together with its copies, since they hold the same text.

    With a `claim`, only a call with that same claim is a repeat. If any other has erased one of
    them, this raises `GoneError`.
    """
    _require_right(grant)
    if not 0 < len(memory_ids) <= MAX_IDS:
        raise InputError(f"one erasure takes 1 to {MAX_IDS:,} ids")
    with vault.connect() as db:
        held = erasing.find(db, user_id_of(owner), set(filter(MEMORY_ID.fullmatch, memory_ids)))
    for place, memory_id in enumerate(memory_ids):
        which = f"ids[{place}]: " * (len(memory_ids) > 1)
        if memory_id not in held:
            raise NoSuchMemoryError(which)
        if held[memory_id].is_record:
            raise InputError(f"{which}an erasure record can't be erased")

    asked = "".join(sorted(set(memory_ids))) + ("" if claim is None else f" {claim}")
    mark = vault.secret.digest("erasure", bytes(owner) + asked.encode())
    with _locked(vault, owner, grant) as (log, length):
        db, user_id = log.db, log.user_id
        erasure = Erasure(frozenset(copies.with_copies(db, vault, owner, memory_ids)))
        if len(erasure.ids) > MAX_IDS:
            raise InputError(f"with their copies, these are over {MAX_IDS:,}: erase fewer at once")
        targets = erasing.find(db, user_id, erasure.ids).values()  # again, now that none can move
        indices = sorted(each.leaf_index for each in targets if not each.erased_by)
        if indices and indices[0] < users.old_count(db, user_id):
            raise OldFormError
        records = {each.erased_by.hex() for each in targets if each.erased_by}
        earlier = memories.by_requests(db, user_id, [mark])
        if claim is not None and records and not earlier:
            raise GoneError(min(records))
        if not (earlier or indices) and len(records) == 1:
            earlier = list(memories.by_id(db, user_id, records).values())
        if earlier:
            record = _receipt(vault, owner, log, earlier[0])
        else:
            if not indices:
                grants.require_room(db, grant, memories.ROW_OVERHEAD)  # it destroys nothing new
            if len(old := places.superseded_by_these(db, user_id, indices)) > MAX_CARRIED:
                raise InputError("these memories supersede too many others: erase fewer at once")
            record = log.append_record(length, erasure.as_metadata(old), mark)
        log.blank(bytes.fromhex(record.id), indices)
    return record


@with_fresh_key
def erase_all(
    vault: Vault, owner: Pubkey, idempotency_key: str | None = None, grant: Grant | None = None
) -> Fact:
    """And a named user's name. A repeat of the key spares what was written since the first call."""
    _require_right(grant)
    if reading.count(vault, owner) is None:
        grants.admit(vault.engine, grant)  # the record starts a log, which costs rent like any
    mark = None
    if idempotency_key is not None:
        mark = vault.secret.digest("erasure of all", bytes(owner) + idempotency_key.encode())
    with _locked(vault, owner, grant) as (log, length):
        if mark and (earlier := memories.by_requests(log.db, log.user_id, [mark])):
            return _receipt(vault, owner, log, earlier[0])
        if users.old_count(log.db, log.user_id):
            raise OldFormError
        record = _last_if_it_erased_all(vault, owner, log, length) or log.append_record(
            length, Erasure(before=length).as_metadata(), mark
        )
        log.blank_all_before(bytes.fromhex(record.id), record.leaf_index)
        log.erase_name(bytes.fromhex(record.id))
    return record


def _require_right(grant: Grant | None) -> None:
    if grant and not grant.can_erase:
        raise grants.CannotEraseError


@contextmanager
def _locked(vault: Vault, owner: Pubkey, grant: Grant | None) -> Iterator[tuple[Eraser, int]]:
    """The log and its length, in a transaction. No quota or cap stands in an erasure's way."""
    _publish_erasure_key(vault)
    user_id, key = user_id_of(owner), vault.unwrap(owner, vault.writing_keys([owner])[owner])
    with vault.engine.begin() as db:
        prefer_indexes(db)
        length = users.lock(db, [user_id])[user_id]
        grants.hold(db, grant)
        access.waive_cap(db)
        yield Eraser(db, user_id, key, vault.secret, vault.labeller), length


def _publish_erasure_key(vault: Vault) -> None:
    """The workers can obey no order without it. `init` stores it, but in release 0.1 did not."""
    try:
        with vault.engine.begin() as db:
            if not keys.has_archived_erasure_key(db):
                erasure_key.publish(db, open_bucket(vault.archive_url), vault.secret)
    except ArchiveError:
        raise OldFormError(f"{erasure_key.NAME} could not be put in the archive") from None


def _last_if_it_erased_all(vault: Vault, owner: Pubkey, log: Eraser, length: int) -> Fact | None:
    if length and memories.read_end(log.db, log.user_id, 0).last_record == length - 1:
        record = _receipt(vault, owner, log, length - 1)
        return record if Erasure.of(record.metadata) == Erasure(before=length - 1) else None
    return None


def _receipt(vault: Vault, owner: Pubkey, log: Eraser, index: int) -> Fact:
    (row,) = memories.read(log.db, {log.user_id: Span(index, index + 1)})[log.user_id]
    (content, metadata), salt = row.memory.open(vault.keyring(log.db, owner))
    leaf = row.memory.leaf_hash.hex()
    return Fact(leaf, leaf, index, salt.hex(), parse_stored(metadata.decode()), content)
