import pytest

from tests.program.harness import Chain


@pytest.fixture
def chain():
    return Chain()
