"""Vouching, once, for the objects that release 0.1 left unsigned.

A signed list of their fingerprints goes into the archive. Only then is the root secret stored in
its narrowed form, and only with that do the workers get the key that they need to write at all. So
any narrowed copy of the secret, and any signature, shows that the time for vouching is over.
"""

from dataclasses import replace

import structlog
from sqlalchemy import Connection

from moorlog.archive import erasure_key, objects, ownership, secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.formats import VOUCHED_NAME, Contents, Part
from moorlog.archive.objects import FOLDERS, Archive, ForeignError
from moorlog.archive.reading import in_parallel
from moorlog.crypto.keys import MasterKeys, WrappedSecret

log = structlog.get_logger()


def open_with_master_key(
    bucket: Bucket,
    master_keys: MasterKeys,
    good: WrappedSecret,
    *other_copies: WrappedSecret,
    trust_unsigned: bool = False,
) -> Archive:
    """Writes nothing. If the archive never met the upgrade, all that it holds is taken on trust."""
    archive = Archive(bucket, good.archive_public_key, good.unwrap(master_keys).signing_key)
    if not trust_unsigned and (
        any(copy.is_narrowed for copy in (good, *other_copies)) or _has_signed_files(archive)
    ):
        return archive
    unsigned = set()
    for each, reading in in_parallel(bucket.get, objects.listing(bucket, *FOLDERS)):
        if isinstance(reading.exception(), ForeignError) or (data := reading.result()) is None:
            continue
        if objects.is_unsigned(data):
            unsigned.add(objects.fingerprint(each.name, data))
        elif archive.has_signed_object(each.name, data) and not trust_unsigned:
            return archive
    return replace(archive, taken_on_trust=unsigned)


def vouch(archive: Archive) -> int:
    """Put what was taken on trust on the list. Returns how many objects that is."""
    if trusted := archive.taken_on_trust:
        listed = trusted | replace(archive, taken_on_trust=None).vouched
        archive.put(VOUCHED_NAME, Contents([Part(b"".join(sorted(listed)))]), replace=True)
        log.warning("vouched", objects=len(trusted))
    return len(trusted or ())


def upgrade(db: Connection, bucket: Bucket, master_keys: MasterKeys) -> Archive:
    """Do whatever is not done yet. Each copy of the secret keeps the master key that it has."""
    ours, theirs = secret.both_copies(db, bucket)
    vouch(archive := open_with_master_key(bucket, master_keys, ours, theirs))
    secret.write(bucket, theirs.narrowed(master_keys), master_keys, replace=True)
    secret.store(db, ours.narrowed(master_keys), master_keys)
    return replace(archive, taken_on_trust=None)


def _has_signed_files(archive: Archive) -> bool:
    listed = archive.bucket.get(VOUCHED_NAME) or b""
    return bool(
        archive.has_signed_object(VOUCHED_NAME, listed)
        or ownership.read(archive)
        or erasure_key.read(archive)
    )
