"""Opening what a command needs from its settings."""

from sqlalchemy import Engine

from moorlog.memory.vault import Vault
from moorlog.settings import DatabaseSettings, VaultSettings
from moorlog.store.database import connect
from moorlog.store.migrations import require_current


def open_database(settings: DatabaseSettings) -> Engine:
    engine = connect(settings.database_url)
    require_current(engine)
    return engine


def open_vault(settings: VaultSettings) -> Vault:
    return Vault.open(open_database(settings), settings)
