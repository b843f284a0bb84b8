"""Starting an archive for `moorlog init`, or finding that it is this deployment's already.

Only `init` and `restore` start one. To anything else, an empty archive is one that went missing.
"""

from contextlib import suppress

from sqlalchemy import Connection

from moorlog.archive import erasure_key, ownership, reading, secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.segment import SEGMENTS
from moorlog.crypto.keys import MasterKeys, RootSecret
from moorlog.errors import ArchiveError, DamageError
from moorlog.store import deployment, earlier, keys, segments
from moorlog.store.deployment import Deployment


def check(db: Connection, bucket: Bucket, master_keys: MasterKeys, here: Deployment) -> None:
    """Refuse an archive that this deployment may not start or use. Writes nothing."""
    ownership.check(bucket, here)
    ours, theirs = keys.read_secret(db), secret.read(bucket)
    if ours:
        ours.unwrap(master_keys)
    if theirs is None:
        if segments.has_any(db):
            raise secret.MissingError
        if any(reading.names(bucket, SEGMENTS)):
            raise ArchiveError(
                f"the archive holds segments, but not the {secret.NAME} that opens them: "
                "bring that back, or name an empty archive"
            )
        return
    if ours:
        secret.check_same(ours, theirs)
    opened = (ours or theirs).unwrap(master_keys)
    owner = ownership.read(bucket) or _first_writer(bucket, opened) or deployment.read(db)
    if owner is None:
        raise ArchiveError(
            "the archive was started for another database: name an empty one, "
            "or run `moorlog restore` if this database replaces that one"
        )
    if owner != here:
        raise ownership.TakenError(owner)


def start(db: Connection, bucket: Bucket, master_keys: MasterKeys, here: Deployment) -> None:
    """The claim goes first, so that an interrupted `init` knows the archive for its own."""
    bucket.create()
    ownership.claim(bucket, here, earlier.deployments(db))
    if secret.read(bucket) is None:
        secret.write(bucket, keys.read_secret(db) or secret.generate(master_keys))
    ours = keys.read_secret(db) or secret.adopt(db, bucket, master_keys)
    # This raises if another `init` wrote a different secret meanwhile.
    erasure_key.publish(db, bucket, ours.unwrap(master_keys))


def _first_writer(bucket: Bucket, opened: RootSecret) -> Deployment | None:
    """An archive without a claim belongs to the deployment that its oldest segment names."""
    for name in sorted(reading.names(bucket, SEGMENTS)):
        with suppress(DamageError):
            if (segment := reading.read_segment(bucket, name, opened)) and segment.deployment:
                return segment.deployment
    return None
