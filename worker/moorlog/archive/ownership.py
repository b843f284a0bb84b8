"""Which deployment an archive belongs to.

The root secret can't say: a second deployment with the same master key can open it too.
"""

from contextlib import suppress

import msgspec

from moorlog.archive import formats
from moorlog.archive.bucket import Bucket
from moorlog.crypto.hashes import checksum
from moorlog.errors import ArchiveError
from moorlog.store.deployment import Deployment

NAME = formats.CLAIM_NAME


class TakenError(ArchiveError):
    def __init__(self, owner: Deployment) -> None:
        super().__init__(
            f"the archive belongs to another deployment, with {owner}: "
            "give this one a MOORLOG_ARCHIVE_URL of its own"
        )


def read(bucket: Bucket) -> Deployment | None:
    """None if the claim is damaged or missing. Release 0.1 wrote none."""
    with suppress(msgspec.DecodeError, UnicodeError):
        found = msgspec.json.decode(bucket.get(NAME) or b"", type=formats.Claim)
        if found == _claim_of(found.deployment):
            return formats.convert(found.deployment, Deployment)
    return None


def check(bucket: Bucket, here: Deployment) -> None:
    if (owner := read(bucket)) and owner != here:
        raise TakenError(owner)


def claim(bucket: Bucket, here: Deployment) -> None:
    """Of two deployments that claim an archive at once, one is refused."""
    data = msgspec.json.encode(_claim_of(here))
    bucket.put(NAME, data)
    if read(bucket) is None:
        bucket.put(NAME, data, replace=True)
    check(bucket, here)


def _claim_of(deployment: Deployment | formats.Deployment) -> formats.Claim:
    stored = formats.convert(deployment, formats.Deployment)
    return formats.Claim(stored, checksum(msgspec.json.encode(stored)))
