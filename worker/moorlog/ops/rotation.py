"""Replacing the master key, or the authority, while the service runs.

Each step only changes what is not done yet, so an interrupted rotation is resumed by running it.
"""

import time
from collections.abc import Callable
from uuid import UUID

import msgspec
from solders.keypair import Keypair
from solders.pubkey import Pubkey
from sqlalchemy import Engine

from moorlog.archive import reading, segment
from moorlog.archive import secret as archived_secret
from moorlog.archive.bucket import Bucket
from moorlog.chain.admin import execute
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.chain.reading import read_registry
from moorlog.crypto.keys import (
    MasterKeys,
    RootSecret,
    WrappedKey,
    WrappedSecret,
    WrongMasterKeyError,
)
from moorlog.errors import DamageError, InputError, MoorlogError
from moorlog.store import keys

_PAGE_SIZE = 2_000
_WAIT_FOR_SWEEP = 0.2


class Rewrapped(msgspec.Struct, rename="camel"):
    data_keys: int = 0
    key_files: int = 0
    # What could not be rewrapped. While there is any, the previous key must be kept.
    problems: list[str] = []


def rotate_master_key(
    engine: Engine,
    bucket: Bucket,
    master_keys: MasterKeys,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Rewrapped:
    """Rewrap everything under the current master key. No memory or segment has to change.

    The order leaves no key behind. Writers wrap new keys as the root secret is wrapped, so that
    goes first. Workers copy keys from Postgres to the archive, so the archive goes last.
    """
    report = Rewrapped()
    secret = _rewrap_secret(engine, bucket, master_keys)
    _rewrap_data_keys(engine, master_keys, report, on_progress)
    opened = secret.unwrap(master_keys)
    for name in reading.names(bucket, segment.KEYS):
        try:
            report.key_files += _rewrap_key_file(bucket, name, secret, opened, master_keys)
        except segment.ForeignError:
            continue
        except (DamageError, WrongMasterKeyError) as error:
            report.problems.append(f"{name}: {error}")
    return report


def _rewrap_secret(engine: Engine, bucket: Bucket, master_keys: MasterKeys) -> WrappedSecret:
    with engine.begin() as db:
        public_key = archived_secret.public_key(db, bucket)
        old = keys.read_secret(db)
        assert old is not None
        plain = master_keys.unwrap(old.master_key_id, old.wrapped, public_key)
        wrapped = master_keys.wrap(master_keys.current_id, plain, public_key)
        new = WrappedSecret(master_keys.current_id, wrapped, public_key)
        keys.replace_secret(db, new)
    archived_secret.write(bucket, new, replace=True)
    return new


def _rewrap_data_keys(
    engine: Engine,
    master_keys: MasterKeys,
    report: Rewrapped,
    on_progress: Callable[[int, int], None],
) -> None:
    beyond_help: set[UUID] = set()
    while True:
        with engine.connect() as db:
            left = keys.count_old(db, master_keys.current_id, beyond_help)
        if not left:
            return
        total, after = report.data_keys + left, UUID(int=0)
        while True:
            with engine.begin() as db:
                page = keys.claim_old(db, master_keys.current_id, beyond_help, after, _PAGE_SIZE)
                rewrapped = []
                for key in page:
                    try:
                        rewrapped.append(_rewrap(key, master_keys))
                    except (DamageError, WrongMasterKeyError) as error:
                        beyond_help.add(key.user_id)
                        report.problems.append(f"a data key of user {key.user_id}: {error}")
                keys.put(db, rewrapped)
            report.data_keys += len(rewrapped)
            on_progress(report.data_keys, total)
            if len(page) < _PAGE_SIZE:
                break
            after = page[-1].user_id
        time.sleep(_WAIT_FOR_SWEEP)  # a worker may hold some, until it has archived them


def _rewrap_key_file(
    bucket: Bucket, name: str, secret: WrappedSecret, opened: RootSecret, master_keys: MasterKeys
) -> bool:
    file = reading.read_key_file(bucket, name, opened)
    if file is None or all(key.master_key_id == master_keys.current_id for key in file.keys):
        return False
    rewrapped = segment.KeyFile([_rewrap(key, master_keys) for key in file.keys], file.names)
    bucket.put(name, segment.pack(rewrapped, secret.archive_public_key), replace=True)
    return True


def _rewrap(key: WrappedKey, master_keys: MasterKeys) -> WrappedKey:
    if not key.is_intact():  # a fresh checksum would hide that
        raise DamageError("a wrapped key is damaged: run `moorlog restore`")
    plain = key.unwrap(master_keys)
    return WrappedKey.wrap(key.user_id, key.id, plain, master_keys, master_keys.current_id)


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
