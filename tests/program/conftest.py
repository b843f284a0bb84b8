import pytest

from tests.support.program import Chain


@pytest.fixture
def chain():
    return Chain()
