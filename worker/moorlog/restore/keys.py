"""Restoring the root secret and the users' data keys. A good copy is taken from either side."""

from collections.abc import Mapping
from uuid import UUID

from solders.pubkey import Pubkey
from sqlalchemy import Connection

from moorlog.archive import erasure_key, secret, vouching
from moorlog.archive.objects import Archive
from moorlog.audit.rows import key_fault
from moorlog.audit.secret import Secrets, opens, recency
from moorlog.crypto.envelope import DataKey
from moorlog.crypto.keys import MasterKeys, WrappedKey, WrappedSecret
from moorlog.restore.bit_flips import mend_data_key
from moorlog.store import keys
from moorlog.store.scratch import access


def mend_root_secret(db: Connection, archive: Archive, master_keys: MasterKeys) -> bool:
    """And vouch for what the audit took on trust. Returns whether this started the archive."""
    secrets = Secrets.read(db, bucket := archive.bucket)
    good = secrets.choose(master_keys).narrowed(master_keys)

    def mended(copy: WrappedSecret | None) -> WrappedSecret:
        is_usable = copy and opens(copy, master_keys)
        if copy and is_usable and recency(copy, master_keys) >= recency(good, master_keys):
            return copy
        return good

    bucket.create()
    vouching.vouch(archive)
    secret.write(bucket, mended(secrets.theirs), master_keys, replace=True)
    secret.store(db, mended(secrets.ours), master_keys)
    erasure_key.write(db, archive, good.unwrap(master_keys))
    return secrets.file is None


def mend_data_keys(db: Connection, page: list[UUID], master_keys: MasterKeys) -> None:
    """An owner who was created both before and after a loss ends up with two keys.

    None is wrapped by another master key than before, or a retired one would be in use again.
    """
    ours = keys.read(db, page)
    sound = {(key.user_id, key.id) for key in ours if key_fault(key, master_keys) is None}
    mended = []
    for key in (*access.archived_data_keys(db, page), *ours):
        if (key.user_id, key.id) not in sound and (good := mend_data_key(key, master_keys)):
            sound.add((key.user_id, key.id))
            mended.append(good)
    keys.put(db, mended, archived=True)


def set_aside_data_keys(db: Connection, page: list[UUID], master_keys: MasterKeys) -> None:
    """Those that do not open, once no memory needs them."""
    for key in keys.read(db, page):
        if key_fault(key, master_keys):
            access.set_aside_if_unused(db, key)


def writing_keys(
    db: Connection, owners: Mapping[UUID, Pubkey], master_keys: MasterKeys
) -> dict[UUID, DataKey]:
    """A key in use for each owner. One who has none that opens gets a new one."""
    master_key_id, held = keys.hold_master_key_id(db), keys.read(db, owners)
    found = {
        key.user_id: key
        for key in held
        if key.master_key_id == master_key_id and not key_fault(key, master_keys)
    }
    new = [WrappedKey.generate(it, master_keys, master_key_id) for it in owners if it not in found]
    keys.put(db, new)
    return {
        key.user_id: DataKey(key.id, owners[key.user_id], key.unwrap(master_keys))
        for key in (*found.values(), *new)
    }
