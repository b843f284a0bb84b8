"""Most tests share one API process, and keep apart by each having an owner of its own."""

import pytest

from tests.support.api import Api, shared_stack
from tests.support.issuer import AUDIENCE, running_issuer


@pytest.fixture(scope="session")
def issuer():
    with running_issuer() as issuer:
        yield issuer


@pytest.fixture(scope="session")
def api(services, template, tmp_path_factory, issuer):
    with shared_stack(services, template, tmp_path_factory) as stack:
        yield Api(
            stack,
            max_sign_ups=1_000,
            sign_in_rate_limit=100_000,
            oidc_issuer=issuer.url,
            oidc_audience=AUDIENCE,
        ).ready()


@pytest.fixture
def me(api):
    return api.caller()
