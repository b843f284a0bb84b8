"""Opening what a command needs from its settings."""

from sqlalchemy import Engine

from moorlog.chain.gateway import Gateway
from moorlog.chain.transport import Transport
from moorlog.memory.vault import Vault
from moorlog.settings import DatabaseSettings, RpcSettings, VaultSettings
from moorlog.store.database import connect
from moorlog.store.migrations import require_current


def open_database(settings: DatabaseSettings) -> Engine:
    engine = connect(settings.database_url)
    require_current(engine)
    return engine


def open_vault(settings: VaultSettings) -> Vault:
    return Vault.open(open_database(settings), settings)


def open_gateway(settings: RpcSettings) -> Gateway:
    return Gateway(Transport(settings.rpc_url, timeout=settings.rpc_timeout))
