"""Restoring the root secret and the users' data keys. A good copy is taken from either side."""

from uuid import UUID

from sqlalchemy import Connection

from moorlog.archive import secret
from moorlog.archive.bucket import Bucket
from moorlog.audit.rows import key_fault
from moorlog.audit.secret import Secrets, opens
from moorlog.crypto.keys import MasterKeys, WrappedKey
from moorlog.restore.bit_flips import unwrap_damaged
from moorlog.store import keys
from moorlog.store.scratch import access


def mend_root_secret(db: Connection, bucket: Bucket, master_keys: MasterKeys) -> bool:
    """Returns whether this started the archive."""
    secrets = Secrets.read(db, bucket)
    good = secrets.choose(master_keys)
    if not opens(secrets.theirs, master_keys):
        bucket.create()
        secret.write(bucket, good, replace=True)
    if not opens(secrets.ours, master_keys):
        keys.replace_secret(db, good)
    return secrets.file is None


def mend_data_keys(db: Connection, page: list[UUID], master_keys: MasterKeys) -> None:
    """An owner who was created both before and after a loss ends up with two keys."""
    master_key_id, ours = keys.hold_master_key_id(db), keys.read(db, page)
    sound = {(key.user_id, key.id) for key in ours if key_fault(key, master_keys) is None}
    mended = []
    for key in (*access.archived_data_keys(db, page), *ours):
        if (key.user_id, key.id) not in sound and (plain := unwrap_damaged(key, master_keys)):
            sound.add((key.user_id, key.id))
            mended.append(WrappedKey.wrap(key.user_id, key.id, plain, master_keys, master_key_id))
    keys.put(db, mended, archived=True)


def set_aside_data_keys(db: Connection, page: list[UUID], master_keys: MasterKeys) -> None:
    """Those that do not open, once no memory needs them."""
    for key in keys.read(db, page):
        if key_fault(key, master_keys):
            access.set_aside_if_unused(db, key)


def give_data_keys(db: Connection, page: list[UUID], master_keys: MasterKeys) -> None:
    """A writer makes a key only along with a new user, so no user may be left without one."""
    if keyless := set(page) - {key.user_id for key in keys.read(db, page)}:
        master_key_id = keys.hold_master_key_id(db)
        keys.put(db, [WrappedKey.generate(each, master_keys, master_key_id) for each in keyless])
