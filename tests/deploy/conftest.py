import pytest

from tests.deploy.hosted import Hosted


@pytest.fixture(scope="session")
def hosted(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("hosted")) as hosted:
        yield hosted
