"""Fixtures on real services: Postgres, Redis and the local chain.

`stack` is cheap, and enough for most tests. Take `own_stack` to stop, pause or fork a service.
Their registry has accounts, unless the test is marked `shared` or `both_kinds`.
Under scripts/test-agave, `stack` is on Agave's validator in place of the local chain.
"""

from contextlib import nullcontext
from functools import partial
from uuid import uuid4

import pytest

from moorlog.dev.services import Services
from tests.support.agave import ON_AGAVE, Agave, AgaveDeployment
from tests.support.deployment import DEFAULT_KIND, FAST_CHAIN, Deployment, migrated_template
from tests.support.s3 import BUCKET, s3_server


@pytest.fixture(scope="session")
def services(tmp_path_factory):
    """One set for each pytest process."""
    with Services(tmp_path_factory.mktemp("services"), FAST_CHAIN) as services:
        yield services


@pytest.fixture(scope="session")
def template(services):
    return migrated_template(services.postgres)


@pytest.fixture(scope="session")
def agave(services, tmp_path_factory):
    """A validator with the program deployed and final, or None outside scripts/test-agave."""
    with Agave(services, tmp_path_factory.mktemp("agave")) if ON_AGAVE else nullcontext() as agave:
        yield agave


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_kinds"):
        metafunc.parametrize("kind", ["accounts", "shared"])


@pytest.fixture
def kind(request):
    """Of the registry. `accounts` marks a test that makes no sense on a shared ledger."""
    marked = (each for each in ("shared", "accounts") if request.node.get_closest_marker(each))
    return next(marked, DEFAULT_KIND)


@pytest.fixture
def stack(services, template, agave, tmp_path_factory, kind):
    parts = services, template, tmp_path_factory.mktemp("stack")
    make = partial(AgaveDeployment, *parts, agave) if agave else partial(Deployment, *parts)
    with make(kind=kind) as stack:
        yield stack


@pytest.fixture
def chain_options():
    """Parametrize or override this to give `own_stack` another chain."""
    return FAST_CHAIN


@pytest.fixture
def own_stack(tmp_path_factory, chain_options, kind):
    folder = tmp_path_factory.mktemp("own-stack")
    with (
        Services(folder / "services", chain_options) as services,
        Deployment(services, migrated_template(services.postgres), folder, kind=kind) as stack,
    ):
        yield stack


@pytest.fixture(scope="session")
def s3_variables(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as variables:
        yield variables


@pytest.fixture
def s3_url(s3_variables, monkeypatch):
    """An empty archive on a real S3 server, which this process and its children can reach."""
    for name, value in s3_variables.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{uuid4()}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show what a failed test's daemons printed."""
    report = yield
    if report.failed:
        for fixture in getattr(item, "funcargs", {}).values():
            if isinstance(fixture, Deployment):
                report.sections += [(str(p.log), p.output()[-8_000:]) for p in fixture.processes]
    return report
