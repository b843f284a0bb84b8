"""What a rotation and a re-encryption share: the keys, and working beside the live service."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection, Engine

from moorlog.archive import erasure_key, vouching
from moorlog.archive import secret as archived_secret
from moorlog.archive.bucket import Bucket
from moorlog.archive.objects import Archive
from moorlog.archive.segment import Segment
from moorlog.archive.writing import write_segment
from moorlog.audit.rows import keyring_of
from moorlog.audit.session import OnProgress
from moorlog.crypto.envelope import DataKey, Keyring
from moorlog.crypto.hashes import owner_of
from moorlog.crypto.keys import MasterKeys, RootSecret, WrappedSecret
from moorlog.crypto.labels import Labeller
from moorlog.restore.restore import take_sole_charge
from moorlog.store import deployment, keys, logs, packs, users
from moorlog.store.planning import prefer_indexes
from moorlog.store.scratch.tables import own_session

_LISTED_PROBLEMS = 100


class LogKeys(NamedTuple):
    keyring: Keyring
    in_use: DataKey


@dataclass
class Rekeying:
    db: Connection
    archive: Archive
    master_keys: MasterKeys
    secret: RootSecret
    labeller: Labeller
    on_progress: OnProgress
    problems: list[str] = field(default_factory=list)

    @property
    def bucket(self) -> Bucket:
        return self.archive.bucket

    def complain(self, problem: str) -> None:
        if len(self.problems) < _LISTED_PROBLEMS and problem not in self.problems:
            self.problems.append(problem)

    @contextmanager
    def step(self) -> Iterator[Connection]:
        with self.db.begin():
            prefer_indexes(self.db)
            yield self.db

    def rewrap_secret(self) -> None:
        """In Postgres first. That retires the data keys of any other master key at once."""
        master_keys = self.master_keys
        with self.step() as db:
            public_key = archived_secret.open_archive(db, self.bucket).public_key
            new = WrappedSecret.wrap(self.secret, public_key, master_keys, master_keys.current_id)
            archived_secret.store(db, new, master_keys)
        archived_secret.write(self.bucket, new, master_keys, replace=True)

    def keys_of(self, owners: Mapping[UUID, str]) -> dict[UUID, LogKeys]:
        """Each log gets a key in use, and that is in the archive before this returns.

        It also waits for any write that is still being made under a retired key.
        """
        with self.step() as db:
            users.lock(db, owners)
            in_use, held = keys.provide(db, owners, self.master_keys), keys.by_user(db, owners)
        with self.step() as db:
            if new := keys.take_unarchived(db, owners):
                write_segment(db, self.bucket, Segment(deployment.read(db)), new)
        found = {}
        for user_id, stored in owners.items():
            keyring = keyring_of(owner_of(user_id, stored), held[user_id], self.master_keys)
            if len(keyring) == len(held[user_id]):
                found[user_id] = LogKeys(keyring, keyring[in_use[user_id].id])
            else:
                self.complain(f"a data key of user {user_id} does not open")
        return found

    def wait_for_sweeps(self, user_ids: Collection[UUID]) -> None:
        """Any that read these logs before they were changed. Later ones archive the new form."""
        with self.step() as db:
            logs.keep_from_archiving(db, user_ids)


@contextmanager
def rekeying(
    engine: Engine,
    bucket: Bucket,
    master_keys: MasterKeys,
    plain_metadata: Collection[str],
    on_progress: OnProgress | None,
) -> Iterator[Rekeying]:
    with own_session(engine) as db:
        take_sole_charge(db)
        packs.keep_from_packing(db)
        with db.begin():
            archive = vouching.upgrade(db, bucket, master_keys)
            wrapped = keys.read_secret(db)
            assert wrapped is not None
            erasure_key.publish(db, bucket, secret := wrapped.unwrap(master_keys))
        labeller = Labeller(secret, plain_metadata)
        yield Rekeying(db, archive, master_keys, secret, labeller, on_progress or (lambda *_: None))
