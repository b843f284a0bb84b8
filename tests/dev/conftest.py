import pytest

from tests.support.local_chain import still_chain


@pytest.fixture(scope="session")
def chain(tmp_path_factory):
    with still_chain(tmp_path_factory.mktemp("chain")) as chain:
        yield chain


@pytest.fixture
def payer(chain):
    return chain.funded()
