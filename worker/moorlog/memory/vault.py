"""The database together with the keys that open it."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, Engine

from moorlog.archive import secret
from moorlog.archive.bucket import open_bucket
from moorlog.crypto.keys import MasterKeys, RootSecret
from moorlog.settings import VaultSettings
from moorlog.store import keys


@dataclass(frozen=True)
class Vault:
    engine: Engine
    master_keys: MasterKeys
    secret: RootSecret

    @classmethod
    def open(cls, engine: Engine, settings: VaultSettings) -> Self:
        """Refuses a wrong master key, before anything is written under it."""
        master_keys = MasterKeys(settings.master_key, settings.previous_master_key)
        with engine.begin() as db:
            wrapped = keys.read_secret(db) or secret.adopt(
                db, open_bucket(settings.archive_url), master_keys
            )
        return cls(engine, master_keys, wrapped.unwrap(master_keys))

    def connect(self) -> Connection:
        """Each statement is its own transaction, so no rollback drops the prepared ones."""
        return self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
