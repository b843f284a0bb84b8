"""Which deployment an archive belongs to.

The root secret can't say: a second deployment with the same master key can open it too.
"""

from collections.abc import Sequence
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


class LeftError(ArchiveError):
    def __init__(self, old: Deployment, owner: Deployment) -> None:
        super().__init__(
            f"the archive has moved from {old} to {owner}. With that registry's settings, run "
            "`moorlog restore` if this database is a backup, or else `moorlog reanchor` again"
        )


def read(bucket: Bucket) -> Deployment | None:
    """None if the claim is damaged or missing. Release 0.1 wrote none."""
    return claimed[-1] if (claimed := read_all(bucket)) else None


def read_all(bucket: Bucket) -> list[Deployment]:
    """The registries that the archive has left, the oldest first, and then its present one."""
    with suppress(msgspec.DecodeError, UnicodeError):
        found = msgspec.json.decode(bucket.get(NAME) or b"", type=formats.Claim)
        claimed = formats.convert([*found.earlier, found.deployment], list[Deployment])
        if found == _claim_of(claimed):
            return claimed
    return []


def check(bucket: Bucket, here: Deployment) -> None:
    if (claimed := read_all(bucket)) and claimed[-1] != here:
        raise LeftError(here, claimed[-1]) if here in claimed else TakenError(claimed[-1])


def claim(bucket: Bucket, here: Deployment, earlier: Sequence[Deployment]) -> None:
    """Of two deployments that claim an archive at once, one is refused.

    A claim by one of the `earlier` registries is replaced, and so is one that forgets any of them.
    """
    data = msgspec.json.encode(_claim_of([*earlier, here]))
    bucket.put(NAME, data)
    claimed = read_all(bucket)
    if not claimed or (claimed[-1] in (*earlier, here) and len(claimed) <= len(earlier)):
        bucket.put(NAME, data, replace=True)
    check(bucket, here)


def _claim_of(claimed: Sequence[Deployment]) -> formats.Claim:
    *earlier, present = stored = formats.convert(claimed, list[formats.Deployment])
    return formats.Claim(present, checksum(*map(msgspec.json.encode, stored)), earlier)
