"""The database together with the keys that open it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from solders.pubkey import Pubkey
from sqlalchemy import Connection, Engine

from moorlog.archive import secret
from moorlog.archive.bucket import open_bucket
from moorlog.crypto.envelope import DataKey, Keyring
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import MasterKeys, RootSecret, WrappedKey
from moorlog.crypto.labels import Labeller
from moorlog.settings import VaultSettings
from moorlog.store import keys, users
from moorlog.store.planning import prefer_indexes


@dataclass(frozen=True)
class Vault:
    engine: Engine
    master_keys: MasterKeys
    secret: RootSecret
    labeller: Labeller
    archive_url: str

    @classmethod
    def open(cls, engine: Engine, settings: VaultSettings) -> Self:
        """Refuses a wrong master key, before anything is written under it."""
        master_keys = settings.open_master_keys()
        with engine.begin() as db:
            wrapped = keys.read_secret(db) or secret.adopt(
                db, open_bucket(settings.archive_url), master_keys
            )
        root = wrapped.unwrap(master_keys)
        labeller = Labeller(root, settings.plain_metadata)
        return cls(engine, master_keys, root, labeller, settings.archive_url)

    def connect(self) -> Connection:
        """In autocommit, since psycopg forgets its prepared statements at every rollback."""
        return self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def keyring(self, db: Connection, owner: Pubkey) -> Keyring:
        return {key.id: self.unwrap(owner, key) for key in keys.read(db, [user_id_of(owner)])}

    def writing_keys(self, owners: Collection[Pubkey]) -> dict[Pubkey, WrappedKey]:
        """A data key for each owner. One is made at a first write, and at a rotation."""
        owner_of = {user_id_of(owner): owner for owner in owners}
        with self.engine.begin() as db:
            prefer_indexes(db)
            held = keys.read_current(db, owner_of)
            if missing := owner_of.keys() - held.keys():
                users.add(db, [owner_of[user_id] for user_id in missing])
                held |= keys.provide(db, missing, self.master_keys)
        return {owner: held[user_id] for user_id, owner in owner_of.items()}

    def unwrap(self, owner: Pubkey, key: WrappedKey) -> DataKey:
        return DataKey(key.id, owner, key.unwrap(self.master_keys))
