"""What the deployment page leaves on Agave. The `agave` fixture has followed it."""

import re
from base64 import b64decode

import pytest
from solders.pubkey import Pubkey

from tests.support.agave import ON_AGAVE
from tests.support.program import SIMD_0500

pytestmark = pytest.mark.skipif(not ON_AGAVE, reason="needs Agave: scripts/test-agave runs it")


def data_of(agave, address):
    config = {"encoding": "base64", "commitment": "confirmed"}
    return b64decode(agave.rpc("getAccountInfo", address, config)["value"]["data"][0])


def test_the_page_deploys_the_program_where_old_versions_are_banned(agave):
    assert data_of(agave, SIMD_0500)[0] == 1, "the feature is not active"
    code = data_of(agave, Pubkey(data_of(agave, agave.program_id)[4:]))
    assert code.endswith((agave.folder / "commitment.so").read_bytes())


def test_the_page_anchors_a_memory_and_makes_the_program_final(agave, stack):
    assert re.search(r"^verified", agave.transcript, re.MULTILINE)
    assert re.search(r"^warning +program", agave.transcript, re.MULTILINE)  # before the last step
    assert f"{agave.program_id}, which nobody can upgrade" in stack.run("doctor", "program").stdout
