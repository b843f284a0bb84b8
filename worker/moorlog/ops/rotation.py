"""Replacing the master key, or the authority, while the service runs.

Each step only changes what is not done yet, so an interrupted rotation is resumed by running it.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar
from uuid import UUID

import msgspec
from msgspec.structs import replace
from solders.keypair import Keypair
from solders.pubkey import Pubkey

from moorlog.archive import objects
from moorlog.archive.key_file import KeyFile, MemoryKey
from moorlog.archive.objects import KEYS, ForeignError
from moorlog.archive.shredding import shred
from moorlog.archive.writing import rewrite_key_file
from moorlog.audit.rows import keyring_of
from moorlog.chain.admin import execute
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.chain.reading import read_registry
from moorlog.crypto.envelope import DataKey, Keyring
from moorlog.crypto.hashes import owner_of
from moorlog.errors import DamageError, InputError, MoorlogError
from moorlog.ops.reencryption import reencrypt
from moorlog.ops.rekeying import Rekeying
from moorlog.store import keys, replicas, rewriting, users

Held = TypeVar("Held", MemoryKey, rewriting.HeldKey)


class Rotated(msgspec.Struct, rename="camel"):
    memories: int = 0  # whose keys were wrapped anew
    data_keys: int = 0  # that were destroyed
    key_files: int = 0
    is_replica_behind: bool = False  # the one on Walrus, which still needs the previous key
    # What could not be done. While there is any, the previous master key must be kept.
    problems: list[str] = []


def rotate_master_key(work: Rekeying) -> Rotated:
    """Give every log a new data key under the current master key, and destroy the old ones.

    The order leaves no moment at which either side holds a memory's key that it can't unwrap.
    Workers copy keys from Postgres to the archive, so each step does Postgres first.
    """
    report = Rotated(problems=work.problems)
    work.rewrap_secret()
    with work.step() as db:
        if keys.has_retired(db):  # a database that knew of none may have begun a replica too early
            replicas.give_up_current(db)
    reencrypt(work, only_old=True)  # there, the data key itself encrypts the memories
    _finish_erasures(work)
    report.memories = _rewrap_rows(work)
    report.key_files = _rewrite_key_files(work, "Rewrapping the archive", _rewrap_slots)
    if work.problems:
        return report
    for page in rewriting.user_pages(work.db):
        with work.step() as db:
            report.data_keys += keys.drop_retired(db, page)
            if keys.retired_ids(db, page):
                work.complain("a memory still depends on a retired data key")
    if not work.problems:
        _rewrite_key_files(work, "Destroying the old keys", _drop_retired_keys)
    with work.step() as db:
        if head := replicas.head(db):
            report.is_replica_behind = not (head.is_under_current_key and head.is_whole)
    return report


def _finish_erasures(work: Rekeying) -> None:
    """Or their keys would be wrapped anew, and then stay in the bucket's old versions."""
    is_more = True
    while is_more:
        with work.step() as db:
            is_more = shred(db, work.bucket, waits=True)


def _rewrap_rows(work: Rekeying) -> int:
    with work.step() as db:
        _, total = users.totals(db)
    seen = rewrapped = 0
    for page in rewriting.user_pages(work.db):
        logs, after = work.keys_of(page), rewriting.START
        while True:
            with work.step() as db:
                users.lock(db, logs)
                if not (rows := rewriting.read_keys(db, logs, after)):
                    break
                changed = []
                for row in rows:
                    keyring, in_use = logs[row.user_id]
                    if row.wrapped and row.data_key_id != in_use.id:
                        try:
                            changed.append(_rewrapped(row, keyring, in_use))
                        except DamageError as error:
                            work.complain(f"memory {row.leaf_index} of user {row.user_id}: {error}")
                rewriting.put_keys(db, changed)
            after, seen, rewrapped = rows[-1][:2], seen + len(rows), rewrapped + len(changed)
            work.on_progress("Rewrapping Postgres", seen, total)
        work.wait_for_sweeps(logs)
    return rewrapped


def _rewrite_key_files(
    work: Rekeying, stage: str, change: Callable[[Rekeying, KeyFile], KeyFile]
) -> int:
    rewritten = 0
    for number, name in enumerate(objects.names(work.bucket, KEYS)):
        try:
            with work.step() as db:
                rewritten += rewrite_key_file(
                    db, work.archive, name, work.secret, partial(change, work)
                )
        except ForeignError:
            continue
        except DamageError as error:
            work.complain(f"{name}: {error}")
        work.on_progress(stage, number, 0)
    return rewritten


def _rewrap_slots(work: Rekeying, file: KeyFile) -> KeyFile:
    user_ids = {key.user_id for key in file.memory_keys}
    owners, held = rewriting.owners_of(work.db, user_ids), keys.by_user(work.db, user_ids)
    in_use, retired = keys.read_current(work.db, user_ids), keys.retired_ids(work.db, user_ids)
    keyrings: dict[UUID, Keyring] = {
        each: keyring_of(owner_of(each, owner), held[each], work.master_keys)
        for each, owner in owners.items()
    }
    # A database from a backup may have archived keys under a data key that is long destroyed.
    dead = [
        key[:2] for key in file.memory_keys if key.data_key_id not in keyrings.get(key.user_id, {})
    ]
    if dead and not rewriting.knows_all(work.db, dead):
        raise DamageError("it holds the keys of memories that Postgres lacks")
    rewrapped = []
    for key in file.memory_keys:
        if key.data_key_id in retired and key.user_id in in_use:
            keyring = keyrings[key.user_id]
            key = _rewrapped(key, keyring, keyring.get(in_use[key.user_id].id))
        rewrapped.append(key)
    return replace(file, memory_keys=rewrapped)


def _drop_retired_keys(work: Rekeying, file: KeyFile) -> KeyFile:
    return replace(
        file, keys=[it for it in file.keys if it.master_key_id == work.master_keys.current_id]
    )


def _rewrapped(key: Held, keyring: Keyring, in_use: DataKey | None) -> Held:
    if in_use is None or key.data_key_id not in keyring:
        raise DamageError("a data key is missing or damaged")
    own_key = keyring[key.data_key_id].unwrap(key.leaf_hash, key.wrapped)
    return key._replace(data_key_id=in_use.id, wrapped=in_use.wrap(key.leaf_hash, own_key))


def rotate_authority(
    gateway: Gateway, program: Program, admin: Keypair, authority: Pubkey
) -> str | None:
    """Returns the transaction's signature, or None if the registry names this authority already."""
    registry = read_registry(gateway, program, "finalized")
    if registry is None:
        raise MoorlogError(f"registry {program.registry} is not on this cluster")
    if registry.authority == authority:
        return None
    if registry.admin != admin.pubkey():
        raise InputError(f"the registry's admin is {registry.admin}, not {admin.pubkey()}")
    return execute(gateway, [program.set_authority(admin.pubkey(), authority)], [admin])
