"""The two copies of the root secret: whether each is right, and which to believe."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from moorlog.archive import secret as archived
from moorlog.archive.bucket import Bucket
from moorlog.audit.guesses import flips
from moorlog.crypto.keys import MasterKeys, WrappedSecret, WrongMasterKeyError
from moorlog.errors import ArchiveError, DamageError
from moorlog.store import keys

# Half of a wrapped secret's bytes. Damage leaves one half alone, and wrapping it anew changes both.
_HALF = 30
_LONGEST_FILE = 1024
_IF_MISSING = archived.MissingError.REMEDY


@dataclass(frozen=True)
class Secrets:
    ours: WrappedSecret | None
    theirs: WrappedSecret | None
    file: bytes | None

    @classmethod
    def read(cls, db: Connection, bucket: Bucket) -> Self:
        file = bucket.get(archived.NAME)
        return cls(keys.read_secret(db), archived.decode(file or b""), file)

    def faults(self, master_keys: MasterKeys | None) -> Iterator[tuple[str, str]]:
        """Where, and what. A rotation leaves the two wrapped differently for a moment."""
        for place, copy in (("root_secret", self.ours), (archived.NAME, self.theirs)):
            if place == archived.NAME and self.file is None:
                yield place, f"it is missing, as the whole archive may be. {_IF_MISSING}"
            elif copy is None:
                yield place, "it is missing or unreadable"
            elif master_keys and not opens(copy, master_keys):
                yield place, "it is damaged, or wrapped by a master key that was not given"
        if self.ours and self.theirs and self.ours != self.theirs and not master_keys:
            same_key = self.ours.archive_public_key == self.theirs.archive_public_key
            if not same_key or _is_one_wrapping(self.ours, self.theirs):
                yield "root_secret", f"it differs from the archive's {archived.NAME}"

    def choose(self, master_keys: MasterKeys) -> WrappedSecret:
        """A copy that opens. Refuses a wrong master key, and another deployment's archive."""
        ours, theirs = self.ours, self.theirs
        if ours and theirs and not _is_one_wrapping(ours, theirs):
            if ours.archive_public_key != theirs.archive_public_key:
                raise ArchiveError("this archive and this database belong to different deployments")
            if theirs.master_key_id not in master_keys:
                raise WrongMasterKeyError  # a stale backup's key, which opens no key file
        if ours is None and self.file is None:
            raise ArchiveError(f"the archive has no {archived.NAME}: is this the right one?")
        for copy in self._candidates():
            if copy and opens(copy, master_keys):
                return copy
        if any(copy and copy.master_key_id in master_keys for copy in (ours, theirs)):
            raise DamageError("every copy of the root secret is damaged")
        raise WrongMasterKeyError

    def _candidates(self) -> Iterator[WrappedSecret | None]:
        yield self.ours
        yield self.theirs
        yield from map(archived.decode, flips((self.file or b"")[:_LONGEST_FILE]))


def opens(copy: WrappedSecret | None, master_keys: MasterKeys) -> bool:
    with suppress(DamageError, WrongMasterKeyError):
        return bool(copy and copy.unwrap(master_keys))
    return False


def _is_one_wrapping(one: WrappedSecret, other: WrappedSecret) -> bool:
    a, b = one.wrapped, other.wrapped
    return a[:_HALF] == b[:_HALF] or a[_HALF:] == b[_HALF:]
