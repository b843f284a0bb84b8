"""Which deployment an archive belongs to.

The root secret can't say: a second deployment with the same master key can open it too.
"""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from moorlog.archive import formats
from moorlog.archive.objects import Archive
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


def read(archive: Archive) -> Deployment | None:
    """None if the claim is damaged, forged or missing. Release 0.1 wrote none."""
    return claimed[-1] if (claimed := read_all(archive)) else None


def read_all(archive: Archive) -> list[Deployment]:
    """The registries that the archive has left, the oldest first, and then its present one."""
    with suppress(msgspec.DecodeError, UnicodeError):
        found = msgspec.json.decode(archive.bucket.get(NAME) or b"", type=formats.Claim)
        claimed = [*found.earlier, found.deployment]
        if archive.has_signed(NAME, msgspec.json.encode(claimed), found.signature):
            return formats.convert(claimed, list[Deployment])
    return []


def check(archive: Archive, here: Deployment) -> None:
    if (claimed := read_all(archive)) and claimed[-1] != here:
        raise LeftError(here, claimed[-1]) if here in claimed else TakenError(claimed[-1])


def claim(archive: Archive, here: Deployment, earlier: Sequence[Deployment]) -> None:
    """Of two deployments that claim an archive at once, one is refused.

    A claim by one of the `earlier` registries is replaced, and so is one that forgets any of them.
    """
    archive.bucket.put(NAME, data := encode(archive, [*earlier, here]))
    claimed = read_all(archive)
    if not claimed or (claimed[-1] in (*earlier, here) and len(claimed) <= len(earlier)):
        archive.bucket.put(NAME, data, replace=True)
    check(archive, here)


def encode(archive: Archive, claimed: Sequence[Deployment]) -> bytes:
    *earlier, present = stored = formats.convert(claimed, list[formats.Deployment])
    signature = archive.sign(NAME, msgspec.json.encode(stored))
    return msgspec.json.encode(formats.Claim(present, earlier, signature))
