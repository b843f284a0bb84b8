import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from moorlog.audit import accounts
from moorlog.chain.errors import WrongClusterError
from moorlog.crypto.keys import WrongMasterKeyError
from moorlog.daemon import audits
from moorlog.ops.metrics import measure
from moorlog.store.scratch import tables
from moorlog.store.scratch.tables import own_session, try_lock
from tests.support.logs import anchor, flip_bit, new_owner, query, tamper, write
from tests.support.recovery import audit, named, of
from tests.support.waiting import wait_for


def metrics(stack):
    with stack.engine.connect() as db:
        samples = [sample for metric in measure(db) for sample in metric.samples]
    return {(each.name, *each.labels.values()): each.value for each in samples}


def test_parity_needs_counts_and_roots(stack):
    owner = new_owner()
    write(stack, owner, 3)
    anchor(stack)
    report = audit(stack)
    assert report.ok and report.parity and report.decrypted

    write(stack, owner, 2)
    report = audit(stack, key=False)
    assert report.ok and not report.parity and not report.decrypted
    assert (report.postgres.memories, report.chain.memories) == (5, 3)
    assert [each.state for each in report.logs] == ["pending"]

    # Swapped with their checksums put right: counts, stored roots and every row look well.
    anchor(stack)
    for move in ("leaf_index + 10", "CASE leaf_index WHEN 13 THEN 4 ELSE 3 END"):
        changes = f"leaf_index = {move}, checksum = checksum # leaf_index # ({move})"
        tamper(stack, f"UPDATE memories SET {changes} WHERE leaf_index >= 3")
    report = audit(stack, key=False)
    assert (report.postgres.memories, report.chain.memories) == (5, 5)
    assert not report.parity and not report.logs[0].roots_agree
    assert named(report) == {("diverged", str(owner), 3)}


def test_the_command_reports_and_sets_the_metrics(stack):
    owner = new_owner()
    write(stack, owner, 3)
    anchor(stack)
    clean = stack.run("audit")
    assert clean.returncode == 0, clean.stderr
    assert "Parity" in clean.stdout and str(owner) in clean.stdout
    assert metrics(stack)["moorlog_last_audit_timestamp_seconds",] > 0

    flip_bit(stack, "memories", "ciphertext", "leaf_index = 1")
    damaged = stack.run("audit", "--json", env={"MOORLOG_MASTER_KEY": None})
    assert damaged.returncode == 1
    (finding,) = json.loads(damaged.stdout)["findings"]
    assert (finding["kind"], finding["owner"], finding["leafIndex"]) == ("altered", str(owner), 1)
    assert metrics(stack)["moorlog_audit_findings", "altered"] == 1
    assert metrics(stack)["moorlog_audit_damaged",] == 1


def test_a_large_registry_is_listed_in_pages(stack, monkeypatch):
    owners = [new_owner() for _ in range(7)]
    for owner in owners:
        write(stack, owner)
    anchor(stack)
    for table in ("memories", "batches", "logs", "data_keys"):
        tamper(stack, f"DELETE FROM {table} WHERE {of(owners[0])}")
    tamper(stack, "DELETE FROM users WHERE owner_pubkey = :owner", owner=str(owners[0]))
    monkeypatch.setattr(accounts, "_ACCOUNTS_PER_ANSWER", 2)
    monkeypatch.setattr(tables, "_PAGE_SIZE", 4)
    report = audit(stack)
    assert (report.postgres.users, report.chain.users) == (6, 7)
    assert named(report) == {("chain_only", str(owners[0]), 0)}


@pytest.mark.both_kinds
def test_live_writes_and_sweeps_raise_no_alarm(stack, monkeypatch):
    monkeypatch.setattr(tables, "_PAGE_SIZE", 3)
    owners, enough = [new_owner()], Event()

    def keep_writing():
        while not enough.wait(0.02):
            write(stack, owners[0], 2)
            owners.append(new_owner() if len(owners) < 6 else owners.pop(0))
            write(stack, owners[-1])

    def keep_anchoring():
        while not enough.is_set():
            anchor(stack)

    with ThreadPoolExecutor() as pool:
        busy = [pool.submit(keep_writing), pool.submit(keep_anchoring)]
        try:
            seen = set()
            while len(seen) < 4:
                report = audit(stack)
                assert report.findings == []
                seen.add(report.chain.memories)
                assert not any(each.done() for each in busy)
        finally:
            enough.set()


def test_a_wrong_key_or_registry_is_refused(stack):
    with pytest.raises(WrongMasterKeyError):
        audit(stack, master_key="ab" * 32)
    with pytest.raises(WrongClusterError, match="anchored to"):
        audit(stack, registry=str(new_owner()))


@pytest.mark.accounts
def test_warnings(own_stack):
    stack = own_stack
    write(stack, new_owner())
    anchor(stack)
    stack.rpc("local_setUpgradeAuthority", None)
    assert audit(stack).warnings == []

    # What was spent in this first hour, kept up for three days, is 72 times as much.
    ((spent,),) = query(stack, "SELECT CAST(sum(fee + rent) AS bigint) FROM attempts")
    payer, upgrader = stack.keys.authority.pubkey(), new_owner()
    stack.rpc("local_setLamports", payer, 80 * spent)
    assert audit(stack).warnings == []
    stack.rpc("local_setLamports", payer, 60 * spent)
    stack.rpc("local_setUpgradeAuthority", upgrader)
    report = audit(stack)
    low, upgradeable = report.warnings
    assert report.ok
    assert low.kind == "payer_low" and str(payer) in low.detail
    assert upgradeable.kind == "program_upgradeable" and str(upgrader) in upgradeable.detail


def test_the_daily_audit_runs_when_due_and_alone(stack):
    with own_session(stack.engine) as db:
        assert try_lock(db, "moorlog audit")
        assert audits.audit_if_due(stack.settings) is None
    report = wait_for(lambda: audits.audit_if_due(stack.settings))
    assert report.ok and not report.decrypted
    assert audits.audit_if_due(stack.settings) is None
    query(stack, "UPDATE tallies SET value = value - 86400 WHERE name = 'last_audit'")
    assert wait_for(lambda: audits.audit_if_due(stack.settings))


def test_beat_starts_an_audit_that_holds_up_no_sweep(stack):
    owner = new_owner()
    env = {"MOORLOG_MASTER_KEY": None, "MOORLOG_AUDIT_INTERVAL": "0.5"}
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'written_off'::regclass"
    with stack.engine.begin() as db:
        db.exec_driver_sql("LOCK written_off")  # only an audit reads it
        stack.spawn("worker", "--concurrency", 1, env=env)
        stack.spawn("beat", env=env)
        wait_for(lambda: query(stack, waiting))
        write(stack, owner)
        wait_for(lambda: query(stack, "SELECT 1 FROM batches WHERE state = 'finalized'"))
        assert len(query(stack, waiting)) == 1
    wait_for(lambda: metrics(stack)["moorlog_last_audit_timestamp_seconds",])
    assert metrics(stack)["moorlog_audit_damaged",] == 0
