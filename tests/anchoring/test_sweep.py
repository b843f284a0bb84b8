import json
from dataclasses import replace

import pytest
from solders.keypair import Keypair
from sqlalchemy import event

from moorlog.anchoring import archive as archive_step
from moorlog.anchoring.seal import seal
from moorlog.anchoring.sweep import sweep
from moorlog.crypto.hashes import user_id_of
from moorlog.daemon.app import SWEEP, create_app
from moorlog.errors import MoorlogError
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.proof.leaf import draft
from moorlog.proof.tree import root_of
from tests.support.archives import segments_of
from tests.support.deployment import FAST_CHAIN
from tests.support.logs import (
    anchor,
    chain_tip,
    context_of,
    export,
    flip_bit,
    new_owner,
    query,
    tamper,
    vault_of,
    write,
)
from tests.support.waiting import wait_for


def write_to_each(stack, owners, count, label=""):
    records = [Record(owner, draft(f"{label}{n}")) for owner in owners for n in range(count)]
    import_records(vault_of(stack), records)


def assert_anchored(stack, owners):
    for owner in owners:
        leaves = [bytes.fromhex(view.id) for view in export(stack, owner)]
        assert chain_tip(stack, owner) == (len(leaves), root_of(leaves))


def landed(stack):
    config = {"encoding": "json", "maxSupportedTransactionVersion": 1}
    signatures = query(stack, "SELECT signature FROM attempts WHERE state = 'finalized'")
    return [stack.rpc("getTransaction", signature, config) for (signature,) in signatures]


@pytest.mark.accounts
def test_many_commits_share_each_v1_transaction_and_none_of_their_events_is_cut_off(stack):
    owners = [new_owner() for _ in range(60)]
    for step in (5, 2):
        write_to_each(stack, owners, step, f"step {step}: ")
        anchor(stack)
    assert_anchored(stack, owners)
    transactions = landed(stack)
    assert len(transactions) <= 120 / 11
    assert {each["version"] for each in transactions} == {1}
    logs = [line for each in transactions for line in each["meta"]["logMessages"]]
    assert sum(line.startswith("Program data:") for line in logs) == 120


def test_the_compute_limit_is_close_to_what_is_used(stack):
    owners = [new_owner() for _ in range(8)]
    stack.rpc.fund([stack.program.address(owners[0])], 1_000_000)  # opening this one costs more
    for step in (37, 100):
        write_to_each(stack, owners, step, f"step {step}: ")
        anchor(stack, min_priority_fee=10**6, max_priority_fee=10**6)
    assert query(stack, "SELECT DISTINCT state FROM attempts") == [("finalized",)]
    for each in landed(stack):
        limit = each["meta"]["fee"] - 5_000  # at one lamport a unit
        assert 0.6 * limit < each["meta"]["computeUnitsConsumed"] <= limit


def test_the_priority_fee_keeps_to_its_cap(stack):
    write(stack, new_owner())
    anchor(stack, min_priority_fee=10**9, max_priority_fee=0)
    assert [each["meta"]["fee"] for each in landed(stack)] == [5_000]


@pytest.mark.parametrize(
    "chain_options", [replace(FAST_CHAIN, v1=each) for each in ("inactive", "unknown")]
)
def test_a_cluster_without_v1_gets_v0(own_stack):
    owners = [new_owner() for _ in range(12)]
    for step in (3, 2):
        write_to_each(own_stack, owners, step, f"step {step}: ")
        anchor(own_stack)
    assert_anchored(own_stack, owners)
    assert {each["version"] for each in landed(own_stack)} == {0}
    assert query(own_stack, "SELECT count(*) FROM attempts WHERE state = 'refused'") == [(1,)]


@pytest.mark.accounts
def test_payers_take_turns_and_the_authority_pays_nothing(stack):
    payers = {stack.folder / f"payer{n}.json": Keypair() for n in range(2)}
    for path, payer in payers.items():
        path.write_text(json.dumps(list(bytes(payer))))
    stack.rpc.fund([payer.pubkey() for payer in payers.values()], 10**9)
    write_to_each(stack, owners := [new_owner() for _ in range(20)], 1)
    anchor(stack, payer_keypairs=",".join(map(str, payers)))
    assert_anchored(stack, owners)
    paid = {each["transaction"]["message"]["accountKeys"][0] for each in landed(stack)}
    assert paid == {str(payer.pubkey()) for payer in payers.values()}


@pytest.mark.both_kinds
def test_a_huge_backlog_does_not_hold_up_a_small_log(stack, monkeypatch):
    monkeypatch.setattr(archive_step, "_SEGMENT_BYTES", 8_000)
    write(stack, huge := new_owner(), 60)
    write(stack, small := new_owner(), 1)
    with context_of(stack) as context:
        assert sweep(context), "there is more to do"
    sealed = dict(query(stack, "SELECT user_id, to_count FROM batches"))
    assert sealed[user_id_of(small)] == 1
    assert sealed[user_id_of(huge)] < 20
    anchor(stack)
    assert_anchored(stack, [huge, small])


@pytest.mark.both_kinds
def test_a_sweep_takes_one_connection_at_a_time_so_no_poolers_size_can_deadlock_it(stack):
    held = []
    with context_of(stack, rpc_rate=1_000) as context:
        pool = context.engine.pool
        event.listen(context.engine, "checkout", lambda *_: held.append(pool.checkedout()))
        for _ in range(2):
            write(stack, new_owner())
            sweep(context)
    assert set(held) == {1}


@pytest.mark.accounts
def test_batches_that_have_waited_go_before_new_ones_and_none_is_claimed_twice(stack):
    def claimed(context):
        archive_step.archive(context, None)
        return {claim.batch.owner for claim in seal(context, None)}

    with context_of(stack, page_size=3) as context:
        write_to_each(stack, early := [new_owner() for _ in range(5)], 1)
        archive_step.archive(context, None)
        first = claimed(context)
        write_to_each(stack, late := [new_owner() for _ in range(3)], 1)
        second, third, fourth = claimed(context), claimed(context), claimed(context)
    assert [len(page) for page in (first, second, third, fourth)] == [3, 3, 2, 0]
    assert first | second > set(map(str, early))
    assert first | second | third == set(map(str, early + late))


@pytest.mark.accounts
def test_one_wake_up_sends_every_page_and_leaves_settling_to_beat(stack):
    write_to_each(stack, [new_owner() for _ in range(12)], 1)
    with create_app(stack.settings) as app:
        app.send_task(SWEEP)
        worker = stack.spawn("worker", "--concurrency", 1, env={"MOORLOG_PAGE_SIZE": 1})
        wait_for(lambda: worker.output().count('"submitted"') == 12)
    assert query(stack, "SELECT state, count(*) FROM batches GROUP BY 1") == [("submitted", 12)]


def test_the_archive_shows_nothing_without_the_master_key(stack):
    owner, vault = new_owner(), vault_of(stack)
    import_records(vault, [Record(owner, draft("hidden words", {"label": "hidden label"}))])
    anchor(stack)
    files = sorted(path for path in stack.archive.rglob("*") if path.is_file())
    everything = b"".join(path.read_bytes() for path in files)
    assert not any(each in everything for each in (b"hidden", bytes(owner), str(owner).encode()))

    first, second = segments_of(stack)
    (row,) = first.runs[0].rows
    assert row.memory.metadata == b"" and row.memory.leaf_hash.hex() == export(stack, owner)[0].id
    assert [(batch.to_count, batch.tx_signature) for batch in second.batches] == query(
        stack, "SELECT to_count, tx_signature FROM batches"
    )


THE_NEW_ROW = "user_id = :user_id AND leaf_index = 36"
DAMAGE = {
    "leaf hash": ("memories", "leaf_hash", THE_NEW_ROW),
    "ciphertext": ("memories", "ciphertext", THE_NEW_ROW),
    "iv": ("memories", "iv", THE_NEW_ROW),
    "old leaf hash": ("memories", "leaf_hash", "user_id = :user_id AND leaf_index = 34"),
    "tile": ("tiles", "hashes", "user_id = :user_id"),
    "frontier": ("logs", "frontier", "user_id = :user_id"),
    "root": ("logs", "merkle_root", "user_id = :user_id"),
    "key": ("memories", "wrapped_key", THE_NEW_ROW),
    "lost row": f"DELETE FROM memories WHERE {THE_NEW_ROW}",
    "last batch": "DELETE FROM batches WHERE user_id = :user_id",
    "sealed count": "UPDATE logs SET sealed_count = 0 WHERE user_id = :user_id",
}


@pytest.mark.both_kinds
def test_a_log_that_changed_after_its_write_is_never_anchored_and_the_others_go_on(stack):
    owners = {kind: new_owner() for kind in [*DAMAGE, "sound"]}
    write_to_each(stack, owners.values(), 35)
    anchor(stack)
    write_to_each(stack, owners.values(), 3, "new ")
    for kind, damage in DAMAGE.items():
        if isinstance(damage, str):
            tamper(stack, damage, user_id=user_id_of(owners[kind]))
        else:
            flip_bit(stack, *damage, user_id=user_id_of(owners[kind]))

    with pytest.raises(MoorlogError, match="is damaged"):
        anchor(stack)
    counts = {kind: chain_tip(stack, owner).size for kind, owner in owners.items()}
    assert counts == dict.fromkeys(DAMAGE, 35) | {"sound": 38}
    reasons = dict(query(stack, "SELECT user_id, stall_reason FROM logs WHERE stall = 'damaged'"))
    assert len(reasons) == len(DAMAGE)
    assert reasons[user_id_of(owners["ciphertext"])].startswith("memory 36 ")


@pytest.mark.both_kinds
def test_a_first_root_is_checked_although_the_program_would_take_any(stack):
    write(stack, owner := new_owner(), 3)
    with context_of(stack) as context:
        archive_step.archive(context, None)
    flip_bit(stack, "logs", "merkle_root")
    with pytest.raises(MoorlogError, match="is damaged"):
        anchor(stack)
    assert chain_tip(stack, owner).size == 0


def test_memories_whose_key_is_damaged_are_not_anchored(stack):
    write(stack, owner := new_owner())
    flip_bit(stack, "data_keys", "wrapped")
    with pytest.raises(MoorlogError, match="data key"):
        anchor(stack)
    assert chain_tip(stack, owner).size == 0


def test_nothing_is_sealed_to_an_archive_key_that_is_damaged(stack):
    write(stack, new_owner())
    flip_bit(stack, "root_secret", "archive_public_key")
    with context_of(stack) as context:
        sweep(context)
    assert query(stack, "SELECT name FROM alarms") == [("archive_unavailable",)]
    assert not (stack.archive / "segments").exists()
    assert query(stack, "SELECT count(*) FROM batches") == [(0,)]
