"""What one API process holds open, and how a route gets at it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from moorlog.api.grouping import Grouped
from moorlog.api.writer import Writer
from moorlog.auth.credentials import Authenticator, Presented, Verdict
from moorlog.auth.oidc import Issuer
from moorlog.chain.gateway import Gateway
from moorlog.memory.vault import Vault
from moorlog.recall.search import Search
from moorlog.settings import ApiSettings
from moorlog.store.database import connect
from moorlog.store.migrations import require_current
from moorlog.store.planning import tune_for_requests

_CONNECTIONS = 10
_CONNECTION_WAIT = 10
# A proof is worth serving without the live tip, so the chain gets little time and one try.
_RPC_TIMEOUT = 2.0


@dataclass(frozen=True)
class State:
    settings: ApiSettings
    vault: Vault
    search: Search
    gateway: Gateway
    issuer: Issuer | None
    authenticator: Grouped[Presented, Verdict]
    writer: Writer


@contextmanager
def open_state(settings: ApiSettings) -> Iterator[State]:
    """Refuses an old schema or a wrong master key. It needs neither the chain nor the broker."""
    issuer = Issuer.of(settings)
    with ExitStack() as cleanup:
        engine = connect(
            settings.database_url,
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_timeout=_CONNECTION_WAIT,
        )
        tune_for_requests(engine)
        cleanup.callback(engine.dispose)
        require_current(engine)
        vault = Vault.open(engine, settings)
        search = cleanup.enter_context(closing(Search(vault, settings)))
        gateway = cleanup.enter_context(Gateway.of(settings, _RPC_TIMEOUT, tries=1))
        authenticator = Grouped(Authenticator(vault, settings).check_all)
        yield State(settings, vault, search, gateway, issuer, authenticator, Writer(vault))


async def _state_of(request: Request) -> State:
    state: State = request.app.state.moorlog
    return state


StateDep = Annotated[State, Depends(_state_of)]
