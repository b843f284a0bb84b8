"""Moving a deployment to another registry, and all that must work afterwards."""

import json
from contextlib import suppress
from itertools import count

import pytest
from click.testing import CliRunner
from sqlalchemy import Engine, event

from moorlog.anchoring import submit
from moorlog.anchoring.settle import settle
from moorlog.anchoring.sweep import sweep
from moorlog.archive import bucket
from moorlog.chain.admin import execute
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Commit
from moorlog.cli import main
from moorlog.cli.reanchor import ReanchorSettings
from moorlog.client.verifier import Verifier
from moorlog.dev.folder import Folder, free_port
from moorlog.dev.keys import Keys
from moorlog.dev.services import Chain
from moorlog.errors import ArchiveError
from moorlog.ops import reanchoring
from moorlog.proof.bundle import Bundle
from moorlog.proof.tree import hash_node
from moorlog.store import sealing
from moorlog.store.reanchoring import start_over
from tests.support.deployment import FAST_CHAIN, LAMPORTS
from tests.support.erasure import erase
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
    verify,
    write,
)
from tests.support.recovery import (
    archive,
    assert_all_verify,
    audit,
    back_up,
    ids,
    lose_database,
    mend,
    objects,
    of,
    restore,
    site_of,
    stalls,
)
from tests.support.waiting import wait_for

KINDS = ["accounts", "shared"]
BATCHES = "user_id, from_count, to_count, merkle_root, tx_signature, slot"


@pytest.fixture(autouse=True)
def _without_certificates(monkeypatch, tmp_path):
    """Nothing here uses TLS, and each connection to the chain would load them."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


def run(env, *arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def name_new_registry(stack, kind, keys=None):
    """Create one, and give the stack its settings. Returns the old ones."""
    old = dict(stack.env)
    stack.keys = keys or Keys(stack.folder / f"keys-{new_owner()}")
    stack.program, stack.is_shared = stack.keys.program, kind == "shared"
    stack.rpc.fund([stack.keys.admin.pubkey(), stack.keys.authority.pubkey()], LAMPORTS)
    stack.env |= {name: it for name, it in stack.keys.env.items() if "MASTER" not in name}
    created = run(stack.env, "init", "--registry-only", *["--shared"] * stack.is_shared)
    assert created.stdout == f"MOORLOG_REGISTRY={stack.program.registry}\n"
    return old


def reanchor(stack, *options):
    result = run(stack.env, "reanchor", "--json", *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def switch(stack):
    """All of a move but its commits."""
    with site_of(stack) as site:
        reanchoring.move(site, reanchoring.plan_move(site, ReanchorSettings.of(stack.env)))


def verify_in(env, bundle):
    registry = env["MOORLOG_REGISTRY"]
    return Verifier(env["MOORLOG_RPC_URL"], bundle.owner, registry=registry).verify(bundle)


def prove_in(env, owner, index):
    return Bundle.from_json(run(env, "prove", "--owner", owner, "--index", index).stdout)


def kept(stack):
    return query(stack, f"SELECT {BATCHES} FROM earlier_batches ORDER BY 1, 2, 3")


def balance(stack):
    return stack.rpc("getBalance", stack.keys.authority.pubkey())["value"]


@pytest.mark.parametrize("kind, new_kind", [KINDS, KINDS[::-1]])
def test_a_move_keeps_every_memory_and_every_old_proof(stack, new_kind):
    ann, bob = new_owner(), new_owner()
    anns, bobs = write(stack, ann, 3), write(stack, bob, 2)
    anchor(stack)
    backup = back_up(stack)
    anns += write(stack, ann, 2, "later")
    erase(stack, bob, bobs[0])
    with context_of(stack) as context:  # this leaves the last batches out of the archive
        sweep(context)
        wait_for(lambda: settle(context) or not query(stack, "SELECT FROM appends"))
    saved, logs = prove(stack, ann, 4), [ids(export(stack, each)) for each in (ann, bob)]
    batches = query(stack, f"SELECT {BATCHES} FROM batches ORDER BY 1, 2, 3")

    old = name_new_registry(stack, new_kind)
    quote = reanchor(stack, "--dry-run")
    assert (quote["logs"], quote["kind"], quote["moved"], kept(stack)) == (2, new_kind, False, [])
    funds = balance(stack)
    assert reanchor(stack) == quote | {"moved": True}
    assert funds - balance(stack) == pytest.approx(quote["fees"] + quote["rent"], abs=50)
    assert run(stack.env, "doctor", "ledger", "alarms", "master-key").exit_code == 0

    def assert_moved():
        assert [ids(export(stack, each)) for each in (ann, bob)] == logs
        assert verify(stack, prove(stack, ann, 0)).batch_count == 5
        assert kept(stack) == batches

    assert_moved()
    report = audit(stack)
    assert (report.parity, report.findings) == (True, [])
    assert verify_in(old, saved).leaf_index == 4
    assert prove_in(old, ann, 4) == saved
    assert verify_in(old, prove_in(old, ann, 1)).batch_count == 3

    lose_database(stack, backup)
    assert "run `moorlog restore`" in run(stack.env, "reanchor").output
    with pytest.raises(ArchiveError, match="the archive has moved"):
        restore(stack, registry=old["MOORLOG_REGISTRY"])
    assert mend(stack) == []
    assert_moved()
    lose_database(stack)
    with pytest.raises(ArchiveError, match="the archive has moved"):
        restore(stack, registry=old["MOORLOG_REGISTRY"])
    assert mend(stack) == []
    assert_moved()
    anns += write(stack, ann, 1, "after")
    anchor(stack)
    assert verify(stack, prove(stack, ann, 5)).memory_id == anns[5].id


@pytest.mark.both_kinds
def test_logs_that_a_stolen_key_has_ended_are_anchored_again(stack, kind):
    owner, thief = new_owner(), stack.keys.authority
    receipts = write(stack, owner, 2)
    anchor(stack)
    saved, program = prove(stack, owner, 1), stack.program
    tip = ledger_tip(stack) if stack.is_shared else chain_tip(stack, owner)
    address = program.ledger if stack.is_shared else program.address(owner)
    junk = Commit(2, 3, hash_node(tip.root, bytes(32)), [bytes(32)])
    with Gateway.at(stack.rpc.url) as gateway:
        execute(gateway, [program.commit(thief.pubkey(), address, junk)], [thief])
    receipts += write(stack, owner, 2, "later")
    assert run(stack.env, "sweep", "--inline", "--wait").exit_code == 1

    old = name_new_registry(stack, kind)
    reanchor(stack)
    assert_all_verify(stack, owner, receipts)
    assert (stalls(stack), audit(stack).findings) == ({}, [])
    assert run(stack.env, "status").exit_code == 0
    assert verify_in(old, saved).link == verify_in(old, prove_in(old, owner, 0)).link
    assert "never anchored in" in run(old, "prove", "--owner", owner, "--index", 2).output


class Killed(BaseException):
    pass


@pytest.mark.parametrize("kind, new_kind", [KINDS, KINDS[::-1]])
def test_it_survives_a_kill_at_each_step_while_writes_go_on(stack, new_kind, monkeypatch):
    """Each run gets one step further than the last: a commit that changes a table, or a put."""
    owner, deaths = new_owner(), set()
    receipts = write(stack, owner, 2)
    anchor(stack)
    name_new_registry(stack, new_kind)
    stack.env["MOORLOG_CLAIM_TIMEOUT"] = "0.05"
    steps, put = [], bucket._Folder.put

    def step(kind):
        steps.append(kind)
        if len(steps) == fatal:
            deaths.add((kind, len(kept(stack))))
            raise Killed

    def before_commit(db):
        changed = """
            SELECT true FROM pg_locks JOIN pg_class ON oid = relation
            WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
              AND relname IN ('earlier_batches', 'ledger_queue', 'attempts')
        """
        if db.engine is not stack.engine and db.exec_driver_sql(changed).scalar():
            if not kept(stack):  # so this is the switch, and it holds all its locks
                receipts.extend(write(stack, owner, 1, "during"))
                write(stack, new_owner())
            try:
                step("commit")
            except Killed:
                db.connection.driver_connection.close()
                raise

    monkeypatch.setattr(bucket._Folder, "put", lambda *a, **k: step("put") or put(*a, **k))
    event.listen(Engine, "commit", before_commit)
    try:
        for fatal in count(1):
            steps.clear()
            with suppress(Killed):
                reanchor(stack)
                break
            receipts += write(stack, owner, 1, f"after kill {fatal}") if fatal < 4 else []
    finally:
        event.remove(Engine, "commit", before_commit)
    assert deaths >= {("put", 0), ("commit", 0), ("commit", 1)}
    assert_all_verify(stack, owner, receipts)
    assert (len(kept(stack)), audit(stack).findings) == (1, [])


@pytest.mark.parametrize("new_kind", KINDS)
def test_a_worker_with_the_old_settings_does_no_harm(stack, new_kind, monkeypatch):
    owner, sign = new_owner(), submit.sign
    receipts = write(stack, owner, 2)

    def sign_and_be_overtaken(*arguments):
        """The new registry's first batch of this log is just like the one that was signed."""
        signed = sign(*arguments)
        switch(stack)
        if new_kind == "accounts":
            with stack.engine.begin() as db:
                sealing.seal(db, 1, 0, None)
        return signed

    with context_of(stack) as old_worker:
        old = name_new_registry(stack, new_kind)
        with monkeypatch.context() as patch:
            patch.setattr(submit, "sign", sign_and_be_overtaken)
            sweep(old_worker)
        assert query(stack, "SELECT signature FROM attempts") == []
        receipts += write(stack, owner, 1, "later")

        def both_sweep(context):
            sweep(old_worker)
            settle(old_worker)
            return sweep(context)

        monkeypatch.setattr(reanchoring, "sweep", both_sweep)
        reanchor(stack)
        sweep(old_worker)
    assert query(stack, "SELECT name FROM alarms") == [("wrong_cluster",)]
    assert_all_verify(stack, owner, receipts)
    assert audit(stack).findings == []
    assert "correct MOORLOG_REGISTRY" in run(old, "export", "--owner", owner, "--proofs").output


@pytest.mark.accounts
def test_a_move_to_another_cluster_needs_nothing_of_the_old_one(stack, request, tmp_path):
    """The same keys give the same addresses there. A second move then leaves that one too."""
    owner = new_owner()
    receipts = write(stack, owner, 2)
    anchor(stack)
    backup = back_up(stack)
    request.addfinalizer((folder := Folder(tmp_path / "mainnet")).close)
    chain = Chain(folder, free_port(), FAST_CHAIN)
    request.addfinalizer(lambda: (chain.stop(), chain.rpc.close()))
    chain.start()
    devnet, old = stack.rpc, dict(stack.env)
    stack.rpc, stack.env["MOORLOG_RPC_URL"] = chain.rpc, chain.url
    name_new_registry(stack, "accounts", stack.keys)
    reanchor(stack)
    assert_all_verify(stack, owner, receipts)
    assert verify_in(old, prove_in(old, owner, 0)).link == "tip"

    stack.rpc = devnet  # as in an API that has yet to be restarted
    assert prove(stack, owner, 0).onchain_root is None
    stack.rpc = chain.rpc
    second = name_new_registry(stack, "shared")
    reanchor(stack)
    assert "can't go back" in run(second, "reanchor").output
    batches = kept(stack)
    lose_database(stack, backup)
    assert (mend(stack), sorted(kept(stack)), len(batches)) == ([], sorted(batches), 2)
    assert_all_verify(stack, owner, receipts)


@pytest.mark.accounts
def test_a_stale_or_damaged_log_is_not_committed_until_it_is_restored(stack):
    stale, damaged, sound = (new_owner() for _ in range(3))
    logs = {owner: write(stack, owner, 2) for owner in (stale, damaged, sound)}
    anchor(stack)
    backup, first = back_up(stack), back_up(stack, "first")
    (never_anchored,) = write(stack, stale, 1, "never anchored")
    archive(stack)
    lose_database(stack, backup)
    logs[stale] += write(stack, stale, 2, "anchored")
    anchor(stack)
    lose_database(stack, first)
    flip_bit(stack, "memories", "ciphertext", of(damaged, "leaf_index = 1"))

    name_new_registry(stack, "accounts")
    result = run(stack.env, "reanchor")
    assert (result.exit_code, stalls(stack).keys()) == (1, {str(stale), str(damaged)})
    assert "run `moorlog restore`" in result.stderr
    assert [chain_tip(stack, each).size for each in logs] == [0, 0, 2]
    assert mend(stack) == [(never_anchored.id, 2, 4)]
    anchor(stack)
    logs[stale].append(never_anchored)
    for owner, receipts in logs.items():
        assert_all_verify(stack, owner, receipts)


@pytest.mark.accounts
def test_either_copy_of_the_old_batches_mends_the_other(stack):
    write(stack, new_owner())
    anchor(stack)
    name_new_registry(stack, "shared")
    old_segments = objects(stack)
    reanchor(stack)
    batches = kept(stack)
    flip_bit(stack, "earlier_batches", "merkle_root")
    (stack.archive / "deployment.json").write_text("{}")
    assert restore(stack)[0].found == {"batch": 1, "unarchived": 1}
    for path in old_segments:
        path.unlink()
    assert mend(stack) == []
    lose_database(stack)
    assert (mend(stack), kept(stack)) == ([], batches)


@pytest.mark.accounts
def test_a_move_that_can_not_succeed_changes_nothing(stack):
    def refusal(**settings):
        result = run(stack.env | {f"MOORLOG_{k}": str(v) for k, v in settings.items()}, "reanchor")
        assert result.exit_code
        return result.stderr

    backup, claim = back_up(stack), (stack.archive / "deployment.json").read_bytes()
    write(stack, new_owner())
    anchor(stack)
    assert "already: name a new registry" in refusal()
    assert "--registry-only" in refusal(REGISTRY=new_owner())
    old = name_new_registry(stack, "accounts")
    assert "moorlog reanchor" in run(stack.env, "init").stderr
    assert "authority is" in refusal(AUTHORITY_KEYPAIR=old["MOORLOG_AUTHORITY_KEYPAIR"])
    assert "is not the key" in refusal(MASTER_KEY="ab" * 32)
    stack.rpc("local_setLamports", stack.keys.authority.pubkey(), 1_000_000)
    assert "the payers lack" in refusal()
    lose_database(stack, backup)
    assert "Postgres lacks 1 of the logs" in refusal()
    assert (stack.archive / "deployment.json").read_bytes() == claim


@pytest.mark.accounts
def test_dropping_a_logs_batches_reads_each_only_a_few_times(stack):
    write(stack, new_owner())
    fill = """INSERT INTO batches (user_id, from_count, to_count, merkle_root, state)
              SELECT id, n, n + 1, '', 'finalized' FROM users, generate_series(0, 999) n"""
    read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
              WHERE relname LIKE 'batches%%'"""
    query(stack, fill)
    with stack.engine.begin() as db:
        before = db.exec_driver_sql(read).scalar()
        start_over(db)
        assert 1_000 <= db.exec_driver_sql(read).scalar() - before < 10_000
