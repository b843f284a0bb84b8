import json

import pytest
from solders.pubkey import Pubkey

from moorlog.proof.bundle import PendingError
from moorlog.proof.leaf import hash_leaf
from tests.support import rfc9162
from tests.support.logs import anchor, chain_tip, export, new_owner, prove, verify, write
from tests.support.shared import SHARED, needs_shared


def test_a_log_of_one_memory_verifies(stack):
    (receipt,) = write(stack, owner := new_owner())
    anchor(stack)
    bundle = prove(stack, owner, 0)
    assert (bundle.proof.siblings, bundle.batch_root) == ([], receipt.id)
    assert verify(stack, bundle).link == "tip"


@pytest.mark.both_kinds
def test_a_saved_bundle_outlives_the_logs_growth_and_the_operator(stack, tmp_path):
    write(stack, owner := new_owner(), 3)
    anchor(stack)
    write(stack, owner, 2)
    saved = tmp_path / "bundle.json"
    saved.write_text(stack.run("prove", "--owner", owner, "--index", 0).stdout)
    assert verify(stack, prove(stack, owner, 0)).link == "tip"
    pending = prove(stack, owner, 4)
    assert (pending.batch_root, pending.batch_count, pending.tx_signature) == (None, None, None)
    with pytest.raises(PendingError):
        verify(stack, pending)
    states = [(view.anchored, view.batch_id is not None) for view in export(stack, owner)]
    assert states == [(True, True)] * 3 + [(False, False)] * 2

    anchor(stack)
    links = [verify(stack, prove(stack, owner, index)).link for index in range(5)]
    assert links == ["consistency"] * 3 + ["tip"] * 2

    nothing = dict.fromkeys(stack.env)
    chain = ["--rpc", stack.rpc.url, "--program", stack.program.id]
    chain += ["--registry", stack.program.registry]
    answer = stack.run("verify", saved, *chain, "--json", env=nothing)
    assert answer.returncode == 0
    assert (
        json.loads(answer.stdout).items() >= {"verdict": "verified", "link": "transaction"}.items()
    )

    altered = saved.read_text().replace("memory 0", "memory 9")
    for text, verdict in [(altered, "false at step 1"), (pending.to_json(), "pending")]:
        answer = stack.run("verify", "-", *chain, input=text, env=nothing)
        assert (answer.returncode, answer.stdout[: len(verdict)]) == (1, verdict)


@needs_shared
def test_real_conversations_come_back_under_the_roots_on_the_chain(stack):
    path = SHARED / "data" / "conversations.jsonl"
    written = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert json.loads(stack.run("import", path, "--json").stdout)["added"] == len(written) == 2_760
    assert stack.run("sweep", "--inline", "--wait", env={"MOORLOG_REDIS_URL": None}).returncode == 0

    for owner in {each["owner"] for each in written}:
        lines = stack.run("export", "--owner", owner).stdout.split("\n")[:-1]
        views = [json.loads(line) for line in lines]
        assert [(view["content"], view["metadata"], view["anchored"]) for view in views] == [
            (each["content"], each["metadata"], True) for each in written if each["owner"] == owner
        ]
        leaves = [hash_leaf(v["content"], v["metadata"], bytes.fromhex(v["salt"])) for v in views]
        assert chain_tip(stack, Pubkey.from_string(owner)) == (len(leaves), rfc9162.root(leaves))
