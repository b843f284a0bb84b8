"""The two copies of the root secret: whether each is right, and which to believe."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from moorlog.archive import erasure_key, vouching
from moorlog.archive import secret as archived
from moorlog.archive.bucket import Bucket
from moorlog.archive.objects import Archive
from moorlog.audit.guesses import flips
from moorlog.crypto import orders
from moorlog.crypto.keys import (
    MasterKeys,
    RootSecret,
    WorkerKeys,
    WrappedSecret,
    WrongMasterKeyError,
)
from moorlog.errors import ArchiveError, DamageError
from moorlog.store import keys

_LONGEST_FILE = 1024
_IF_MISSING = archived.MissingError.REMEDY


@dataclass(frozen=True)
class Secrets:
    ours: WrappedSecret | None
    theirs: WrappedSecret | None
    file: bytes | None
    held: WorkerKeys | None  # in Postgres

    @classmethod
    def read(cls, db: Connection, bucket: Bucket) -> Self:
        file = bucket.get(archived.NAME)
        return cls(
            keys.read_secret(db), archived.decode(file or b""), file, keys.read_worker_keys(db)
        )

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
                return
        if self.ours and self.theirs:
            yield from self._faults_of_worker_keys(self.ours, self.theirs, master_keys)

    def open_archive(
        self, bucket: Bucket, master_keys: MasterKeys | None, *, trust_unsigned: bool = False
    ) -> Archive:
        """Without the master key, signatures are checked if Postgres has the key that made them."""
        copies = [copy for copy in (self.ours, self.theirs) if copy]
        if master_keys:
            return vouching.open_with_master_key(
                bucket,
                master_keys,
                self.choose(master_keys),
                *copies,
                trust_unsigned=trust_unsigned,
            )
        held = self.held if self.held and archived.checks(self.file, self.held)[0] else None
        return Archive(bucket, b"", held and held.signing)

    def _faults_of_worker_keys(
        self, ours: WrappedSecret, theirs: WrappedSecret, master_keys: MasterKeys | None
    ) -> Iterator[tuple[str, str]]:
        if self.held is None:
            if ours.is_narrowed or theirs.is_narrowed:
                yield "root_secret", "Postgres lacks the key that the workers sign with"
        elif (
            master_keys and opens(ours, master_keys) and ours.worker_keys(master_keys) != self.held
        ):
            yield "root_secret", "the keys that the workers sign and encrypt with are not its own"
        else:
            fits_signing, fits_replica = archived.checks(self.file, self.held)
            if not fits_signing or (
                ours.master_key_id == theirs.master_key_id and not fits_replica
            ):
                yield archived.NAME, "it does not fit the workers' keys in Postgres"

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
        if good := [copy for copy in (ours, theirs) if copy and opens(copy, master_keys)]:
            return max(good, key=lambda copy: recency(copy, master_keys))
        for guess in map(archived.decode, flips((self.file or b"")[:_LONGEST_FILE])):
            if guess and opens(guess, master_keys):
                return guess
        if any(copy and copy.master_key_id in master_keys for copy in (ours, theirs)):
            raise DamageError("every copy of the root secret is damaged")
        raise WrongMasterKeyError


def recency(copy: WrappedSecret, master_keys: MasterKeys) -> tuple[bool, int]:
    """A backup's copy may be from before a rotation, or be the short one of release 0.1."""
    return copy.master_key_id == master_keys.current_id, len(copy.wrapped)


def erasure_key_fault(db: Connection, archive: Archive, secret: RootSecret | None) -> str | None:
    is_expected = keys.has_archived_erasure_key(db) and archive.signing_key
    found = erasure_key.read(archive)
    if found is None:
        return "it is missing, damaged or forged, so no worker can erase" if is_expected else None
    return "it is not this deployment's" if secret and found != orders.public_key(secret) else None


def opens(copy: WrappedSecret | None, master_keys: MasterKeys) -> bool:
    with suppress(DamageError, WrongMasterKeyError):
        return bool(copy and copy.unwrap(master_keys))
    return False


def _is_one_wrapping(one: WrappedSecret, other: WrappedSecret) -> bool:
    """Damage leaves one half of the bytes alone, and wrapping it anew changes both."""
    a, b = one.wrapped, other.wrapped
    half = len(a) // 2
    return a[:half] == b[:half] or a[half:] == b[half:]
