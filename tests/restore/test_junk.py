"""A commit that was made with the authority's key, and extends a log by leaves that nobody has."""

import os

import pytest

from moorlog.anchoring.sweep import sweep
from moorlog.chain.program import Commit
from moorlog.errors import MoorlogError
from moorlog.proof.bundle import PendingError, UnknownError
from moorlog.proof.tree import consistency_spans, root_of
from tests.support.logs import (
    anchor,
    context_of,
    export,
    new_owner,
    prove,
    query,
    tamper,
    verify,
    write,
)
from tests.support.proxy import Proxy
from tests.support.recovery import (
    archive,
    commit_by_hand,
    ids,
    lose_database,
    mend,
    named,
    objects,
    of,
    restore,
    stalls,
)

pytestmark = pytest.mark.accounts


def commit_junk(stack, owner, receipts, count):
    leaves = [bytes.fromhex(each.id) for each in receipts] + [os.urandom(32) for _ in range(count)]
    spans = consistency_spans(len(receipts), len(leaves)) if receipts else []
    proof = [root_of(leaves[start:end]) for start, end in spans]
    commit_by_hand(stack, owner, Commit(len(receipts), len(leaves), root_of(leaves), proof))


def anchored_log(stack):
    owner, receipts = new_owner(), []
    for label, count in [("first", 17), ("second", 2)]:
        receipts += write(stack, owner, count, label)
        anchor(stack)
    return owner, receipts


@pytest.mark.parametrize("junk", [1, 5])  # the chain's log is then shorter than ours, or longer
def test_the_log_stays_diverged_and_what_was_anchored_keeps_its_proofs(stack, junk):
    owner, before = anchored_log(stack)
    commit_junk(stack, owner, before, junk)
    after = write(stack, owner, 3, "after")
    with pytest.raises(MoorlogError, match="diverged"):
        anchor(stack)
    bundles = [prove(stack, owner, index) for index in (0, 18)]

    for is_database_lost in (False, True):
        if is_database_lost:
            lose_database(stack)
        restored, moves = restore(stack, set_aside=True)
        assert not moves and ("diverged", str(owner), 19) in named(restored.audit)
        assert restored.audit.finding_counts.keys() == {"diverged", "stalled"}
        after += write(stack, owner, 1, f"later {is_database_lost}")
        with context_of(stack) as context:
            sweep(context)
        assert stalls(stack) == {str(owner): "diverged"}
        assert [(each.id, each.anchored) for each in export(stack, owner)] == [
            (each.id, each in before) for each in before + after
        ]
        assert [prove(stack, owner, index) for index in (0, 18)] == bundles
        assert {verify(stack, each).link for each in bundles} == {"transaction"}
        assert [each.consistency for each in bundles] == [[], []]
        with pytest.raises(PendingError):
            verify(stack, prove(stack, owner, 19))


def test_a_batch_that_only_the_chains_history_knows_comes_back_too(stack):
    owner, before = anchored_log(stack)
    commit_junk(stack, owner, before, 2)
    bundle = prove(stack, owner, 18)
    objects(stack)[-1].unlink()  # it holds the last batch, and no memory
    lose_database(stack)
    restore(stack)
    assert stalls(stack) == {str(owner): "diverged"}
    assert prove(stack, owner, 18) == bundle


def test_without_history_the_memory_is_anchored_but_a_reader_cannot_tell(stack, monkeypatch):
    owner, before = anchored_log(stack)
    commit_junk(stack, owner, before, 2)
    lose_database(stack)
    with Proxy(stack.rpc.url) as node:
        node.inject(lambda call: call.reply(result=[]), "getSignaturesForAddress")
        node.inject(lambda call: call.reply(result=None), "getTransaction")
        restore(stack, rpc_url=node.url)
        bundle = prove(stack, owner, 18)
        assert verify(stack, bundle).link == "transaction"
        with monkeypatch.context() as patched, pytest.raises(UnknownError, match="history"):
            patched.setattr(stack.rpc, "url", node.url)
            verify(stack, bundle)


def test_junk_in_a_log_that_was_never_anchored_loses_nothing(stack):
    commit_junk(stack, owner := new_owner(), [], 4)
    receipts = write(stack, owner, 2)
    archive(stack)
    lose_database(stack)
    restore(stack)
    assert stalls(stack) == {str(owner): "diverged"}
    assert ids(export(stack, owner)) == ids(receipts)


@pytest.mark.parametrize("junk", [0, 2])
def test_a_later_loss_takes_no_proof_from_what_was_anchored(stack, junk):
    owner, before = anchored_log(stack)
    if junk:
        commit_junk(stack, owner, before, junk)
    write(stack, owner, 2, "after")
    tamper(stack, f"DELETE FROM memories WHERE {of(owner, 'leaf_index = 19')}")
    archive(stack)
    lose_database(stack)
    restore(stack)
    assert stalls(stack) == {str(owner): "damaged"}
    assert verify(stack, prove(stack, owner, 18))


def test_newest_segments_that_come_back_end_the_stall(stack):
    owner, before = anchored_log(stack)
    gone = {path: path.read_bytes() for path in objects(stack)[-2:]}
    for path in gone:
        path.unlink()
    lose_database(stack)
    restore(stack)
    assert stalls(stack) == {str(owner): "diverged"}
    (later,) = write(stack, owner, 1, "later")

    for path, data in gone.items():
        path.write_bytes(data)
    assert mend(stack) == [(later.id, 17, 19)]
    anchor(stack)
    assert ids(export(stack, owner)) == ids([*before, later])
    assert query(stack, "SELECT count(*) FROM batches WHERE state = 'finalized'") == [(3,)]
