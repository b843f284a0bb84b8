import pytest

from tests.support.hosted import Hosted


@pytest.fixture(scope="session")
def hosted(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("hosted")) as hosted:
        yield hosted
