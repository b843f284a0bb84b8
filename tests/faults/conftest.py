"""These tests pause, fork and restart their services, so they have a set of their own."""

import pytest

from moorlog.dev.services import Services
from tests.support.deployment import FAST_CHAIN, Deployment, migrated_template
from tests.support.proxy import Proxy
from tests.support.rig import Rig


@pytest.fixture(scope="session")
def breakable(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("breakable"), FAST_CHAIN) as services:
        yield services, migrated_template(services.postgres)


@pytest.fixture
def stack(breakable, tmp_path_factory, kind):
    services, template = breakable
    for service in services:
        service.start()  # a test that failed may have left it stopped
    services.chain.rpc("local_resumeSlots")
    services.chain.rpc("local_releaseFinality")
    with Deployment(services, template, tmp_path_factory.mktemp("stack"), kind=kind) as stack:
        yield stack


@pytest.fixture
def proxy(stack):
    """It stands between the chain and every worker or command of the stack."""
    with Proxy(stack.rpc.url) as proxy:
        stack.env["MOORLOG_RPC_URL"] = proxy.url
        yield proxy


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between the tries of a request, which are noted here and not taken."""
    noted = []

    async def note(seconds):
        noted.append(seconds)

    monkeypatch.setattr("moorlog.chain.transport.back_off", note)
    return noted


@pytest.fixture
def rig(stack, proxy, pauses):
    with Rig(stack, proxy) as rig:
        yield rig
