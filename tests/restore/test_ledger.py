"""A shared ledger that was damaged or lost. Tests that are marked `both_kinds` cover the logs."""

import os

import pytest

from moorlog.anchoring import checkpoints
from moorlog.anchoring.sweep import sweep
from moorlog.chain.admin import execute
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Commit
from moorlog.errors import DamageError, MoorlogError
from moorlog.proof.ledger import hash_entry
from moorlog.proof.tree import consistency_spans, root_of
from tests.support.invariants import Checker
from tests.support.logs import (
    anchor,
    chain_tip,
    context_of,
    export,
    flip_bit,
    ledger_tip,
    new_owner,
    prove,
    query,
    tamper,
    verify,
    write,
)
from tests.support.recovery import (
    archive,
    assert_all_verify,
    audit,
    back_up,
    flip_file,
    ids,
    lose_database,
    mend,
    objects,
    restore,
)
from tests.support.waiting import wait_for

pytestmark = pytest.mark.shared

ENTRIES = "SELECT * FROM ledger_entries ORDER BY position"
COMMITS = "SELECT to_count, merkle_root, state, tx_signature, slot FROM ledger_batches ORDER BY 1"
IN_POSTGRES, IN_ARCHIVE, ON_CHAIN = (
    f"the ledger {place}" for place in ("in Postgres", "in the archive", "on the chain")
)


def places(report):
    return {each.object for each in report.findings if each.kind == "ledger"}


def commit_each(stack, *groups):
    for owners in groups:
        for owner in owners:
            write(stack, owner)
        anchor(stack)


def test_either_copy_of_the_ledger_is_mended_from_the_other(stack, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINTS_AT_ONCE", 5)
    monkeypatch.setattr("moorlog.archive.ledger._MOST_ENTRIES", 10)
    owners = [new_owner() for _ in range(17)]
    commit_each(stack, owners, owners[:2])

    def everything():
        tips = [chain_tip(stack, owner) for owner in owners[:3]]
        return query(stack, ENTRIES), query(stack, COMMITS), tips, prove(stack, owners[0], 0)

    before = everything()
    # The audit names the first fault that it meets, so each of these hides those above it.
    told = set()
    for table, column, where in [
        ("ledger_map", "slots", "name = '' AND since > 0"),
        ("tiles", "hashes", "true"),
        ("ledger_entries", "consistency", "position = 19"),
        ("ledger_batches", "merkle_root", "from_count = 0"),
    ]:
        flip_bit(stack, table, column, where)
        (finding,) = audit(stack, key=False).findings
        assert (finding.kind, finding.object) == ("ledger", IN_POSTGRES)
        told.add(finding.detail)
    assert len(told) == 4
    restored, _ = restore(stack)
    assert (restored.logs, restored.audit.ok, everything()) == (0, True, before)

    first, _, last = objects(stack, "ledger")
    flip_file(first)
    last.unlink()
    assert places(audit(stack, key=False)) == {IN_ARCHIVE, str(first.relative_to(stack.archive))}
    mend(stack)
    lose_database(stack)
    assert mend(stack) == [] and everything() == before

    commit_each(stack, owners[:1])
    assert verify(stack, prove(stack, owners[0], 0)).link == "consistency"
    assert chain_tip(stack, owners[0]).size == 3


def test_a_commit_that_a_fork_may_undo_or_redo_keeps_its_leaves(own_stack):
    stack, owner = own_stack, new_owner()
    empty = back_up(stack)
    overtaken = write(stack, owner, 1, "archived only")
    archive(stack)
    lose_database(stack, empty)
    in_flight = write(stack, owner, 2)
    stack.rpc("local_holdFinality")
    with context_of(stack) as context:
        sweep(context)
    wait_for(lambda: ledger_tip(stack, "confirmed").size)

    lose_database(stack)  # only the chain knows of the commit
    assert mend(stack) == [(overtaken[0].id, 0, 2)]
    assert not any(each.anchored for each in export(stack, owner))
    assert stack.rpc("local_fork")  # and now only Postgres does
    tamper(stack, "DELETE FROM batches")
    assert mend(stack) == []
    assert query(stack, "SELECT to_count, state FROM batches") == [(2, "sealed")]

    stack.rpc("local_releaseFinality")
    anchor(stack)
    assert_all_verify(stack, owner, in_flight + overtaken)
    assert query(stack, "SELECT to_count FROM ledger_entries ORDER BY position") == [
        (2,),
        (None,),
        (3,),
        (None,),
    ]


def test_a_checkpoint_that_was_queued_before_a_restore_is_never_appended(stack):
    empty = back_up(stack)
    overtaken = write(stack, owner := new_owner(), 1, "archived only")
    archive(stack)
    lose_database(stack, empty)
    queued = write(stack, owner)
    archive(stack)
    with context_of(stack) as context:
        checkpoints.queue_page(context, None)
    assert mend(stack) == [(queued[0].id, 0, 1)]
    anchor(stack)
    assert_all_verify(stack, owner, overtaken + queued)
    Checker(stack).check()


def test_entries_that_are_lost_cost_no_memory_and_no_earlier_proof(stack):
    owner = new_owner()
    commit_each(stack, [owner], [owner], [owner])
    before, (_, lost, _) = export(stack, owner), objects(stack, "ledger")
    hidden = lost.rename(stack.folder / "hidden")
    flip_bit(stack, "ledger_entries", "entry", "position = 2")
    with pytest.raises(DamageError, match="from entry 2 on is lost"):
        restore(stack)

    lose_database(stack)
    assert places(restore(stack)[0].audit) == {ON_CHAIN}
    assert ids(export(stack, owner)) == ids(before)
    assert [each.anchored for each in export(stack, owner)] == [True, False, False]
    assert verify(stack, prove(stack, owner, 0)).link == "transaction"

    hidden.rename(lost)
    assert mend(stack) == [] and export(stack, owner) == before


def test_a_commit_that_was_not_ours_stops_the_ledger_and_takes_no_proof(stack):
    commit_each(stack, [owner := new_owner()])
    leaves = [hash_entry(row.entry) for row in query(stack, ENTRIES)] + [os.urandom(32)]
    proof = [root_of(leaves[start:end]) for start, end in consistency_spans(2, 3)]
    authority, program = stack.keys.authority, stack.program
    junk = program.commit(authority.pubkey(), program.ledger, Commit(2, 3, root_of(leaves), proof))
    with Gateway.at(stack.rpc.url) as gateway:
        execute(gateway, [junk], [authority])
    with pytest.raises(MoorlogError, match="run `moorlog restore`"):
        commit_each(stack, [owner])
    bundle, before = prove(stack, owner, 0), ids(export(stack, owner))

    lose_database(stack)
    restored, moves = restore(stack)
    assert (moves, restored.audit.finding_counts) == ([], {"ledger": 1})
    assert places(restored.audit) == {ON_CHAIN}
    assert (prove(stack, owner, 0), ids(export(stack, owner))) == (bundle, before)
    assert verify(stack, bundle).link == "transaction"
