"""Starting an archive for `moorlog init`, or finding that it is this deployment's already.

Only `init` and `restore` start one. To anything else, an empty archive is one that went missing.
"""

from contextlib import suppress

from sqlalchemy import Connection

from moorlog.archive import erasure_key, objects, ownership, secret, segment, vouching
from moorlog.archive.bucket import Bucket
from moorlog.archive.objects import SEGMENTS, Archive
from moorlog.crypto.keys import MasterKeys, RootSecret
from moorlog.errors import ArchiveError, DamageError
from moorlog.store import deployment, earlier, keys, segments
from moorlog.store.deployment import Deployment


def check(db: Connection, bucket: Bucket, master_keys: MasterKeys, here: Deployment) -> None:
    """Refuse an archive that this deployment may not start or use. Writes nothing."""
    ours, theirs = keys.read_secret(db), secret.read(bucket)
    if ours:
        ours.unwrap(master_keys)
    if theirs is None:
        if segments.has_any(db):
            raise secret.MissingError
        if any(objects.names(bucket, SEGMENTS)):
            raise ArchiveError(
                f"the archive holds segments, but not the {secret.NAME} that opens them: "
                "bring that back, or name an empty archive"
            )
        return
    if ours:
        secret.check_same(ours, theirs)
    good = ours or theirs
    opened = good.unwrap(master_keys)
    archive = Archive(bucket, good.archive_public_key, opened.signing_key)
    ownership.check(archive, here)
    if not (good.is_narrowed or theirs.is_narrowed):
        archive = Archive(bucket, archive.public_key, None)  # nothing is vouched for yet
    owner = ownership.read(archive) or _first_writer(archive, opened) or deployment.read(db)
    if owner is None:
        raise ArchiveError(
            "the archive was started for another database: name an empty one, "
            "or run `moorlog restore` if this database replaces that one"
        )
    if owner != here:
        raise ownership.TakenError(owner)


def start(db: Connection, bucket: Bucket, master_keys: MasterKeys, here: Deployment) -> None:
    """The caller has tied the database to `here`, so an interrupted `init` can be run again."""
    bucket.create()
    if secret.read(bucket) is None:
        secret.write(bucket, keys.read_secret(db) or secret.generate(master_keys), master_keys)
    ours = keys.read_secret(db) or secret.adopt(db, bucket, master_keys)
    # This raises if another `init` wrote a different secret meanwhile.
    archive = vouching.upgrade(db, bucket, master_keys)
    ownership.claim(archive, here, earlier.deployments(db))
    erasure_key.write(db, archive, ours.unwrap(master_keys))


def _first_writer(archive: Archive, opened: RootSecret) -> Deployment | None:
    """An archive without a claim belongs to the deployment that its oldest segment names."""
    for name in sorted(objects.names(archive.bucket, SEGMENTS)):
        with suppress(DamageError):
            for each in segment.unpack(archive.read(name), opened):
                if each.deployment:
                    return each.deployment
    return None
