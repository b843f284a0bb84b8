"""Databases that were lost, or came back stale."""

import json
import random
from functools import partial

import pytest

from moorlog.anchoring import accounts, submit
from moorlog.anchoring.settle import settle
from moorlog.anchoring.sweep import sweep
from moorlog.auth import api_keys
from moorlog.chain.errors import WrongClusterError
from moorlog.crypto.keys import WrongMasterKeyError
from moorlog.errors import ArchiveError, MoorlogError
from moorlog.memory.files import Exported, Record
from moorlog.memory.importing import import_records
from moorlog.memory.writing import remember
from moorlog.proof.leaf import SALT_SIZE, draft
from moorlog.restore import restore as restoring
from tests.support.erasure import rotate
from tests.support.logs import (
    anchor,
    chain_tip,
    context_of,
    export,
    new_owner,
    prove,
    query,
    vault_of,
    write,
)
from tests.support.proxy import Proxy, error
from tests.support.recovery import (
    archive,
    assert_all_verify,
    audit,
    back_up,
    ids,
    lose_database,
    mend,
    objects,
    restore,
    site_of,
    stalls,
)
from tests.support.waiting import wait_for

BATCHES = "SELECT id, merkle_root, state, tx_signature, slot FROM batches ORDER BY id"


@pytest.mark.both_kinds
def test_a_stale_backup_diverges_and_all_eight_verify_after_restore(stack):
    owner, bystander = new_owner(), new_owner()
    kept = write(stack, owner, 3)
    anchor(stack)
    backup = back_up(stack)
    kept += write(stack, owner, 2, "lost")
    anchor(stack)
    lose_database(stack, backup)
    others = write(stack, owner, 3, "other")
    write(stack, bystander)

    with pytest.raises(MoorlogError, match="moorlog restore" if stack.is_shared else "diverged"):
        anchor(stack)
    address = stack.program.ledger if stack.is_shared else stack.program.address(owner)
    assert len(stack.rpc("getSignaturesForAddress", address)) == 2 + stack.is_shared  # its creation
    if not stack.is_shared:  # there a stale ledger holds back every log
        assert (chain_tip(stack, owner).size, chain_tip(stack, bystander).size) == (5, 1)
        assert stalls(stack) == {str(owner): "diverged"}

    done = stack.run("restore", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["moved"] == [
        {"owner": str(owner), "id": each.id, "fromIndex": index, "toIndex": index + 2}
        for index, each in enumerate(others, 3)
    ]
    assert stalls(stack) == {}
    anchor(stack)
    assert_all_verify(stack, owner, kept + others)
    assert audit(stack).parity


def test_an_ordinary_role_rebuilds_a_dropped_database(stack):
    owners = [new_owner() for _ in range(3)]
    for counts in [(17, 1, 0), (16, 2, 1)]:
        for owner, count in zip(owners, counts, strict=True):
            write(stack, owner, count)
        remember(vault_of(stack), owners[0], "naïve ☃", {"big": 1e21, "small": 1.5e-9, "é": [None]})
        anchor(stack)
    write(stack, owners[1], 2, "archived, never committed")
    archive(stack)

    def everything():
        logs = [export(stack, owner) for owner in owners]
        tally = query(stack, "SELECT value FROM tallies WHERE name = 'finalized_batches'")
        return logs, query(stack, BATCHES), tally, [prove(stack, owners[0], n) for n in (0, 17, 34)]

    before, role = everything(), f"{stack.database}_owner"
    with stack.postgres.connect() as postgres:
        postgres.execute(f"DROP DATABASE {stack.database} WITH (FORCE)")
        postgres.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'plain'")
        postgres.execute(f"CREATE DATABASE {stack.database} OWNER {role}")
    url = f"postgresql://{role}:plain@127.0.0.1:{stack.postgres.port}/{stack.database}"
    assert stack.run("migrate", env={"MOORLOG_DATABASE_URL": url}).returncode == 0
    assert mend(stack, database_url=url) == []
    assert everything() == before

    again, _ = restore(stack)
    assert (again.found, again.logs) == ({}, 0)
    anchor(stack)
    assert audit(stack).parity


def test_an_owner_created_before_and_after_the_loss_keeps_everything_once(stack):
    owner = new_owner()
    records = [Record(owner, draft(f"imported {n}"), Exported(bytes(SALT_SIZE))) for n in range(2)]

    def write_the_same():
        import_records(vault_of(stack), records)
        return remember(vault_of(stack), owner, "asked twice", idempotency_key="once")

    first = write_the_same()
    anchor(stack)
    uncommitted = write(stack, owner, 2, "uncommitted")
    archive(stack)
    before = export(stack, owner)
    lose_database(stack)
    (new,) = write(stack, owner, 1, "after")
    second = write_the_same()

    moves = mend(stack)
    assert export(stack, owner)[:5] == before
    assert ids(export(stack, owner)[2:]) == ids([first, *uncommitted, new, second])
    assert moves == [(before[0].id, 1, 0), (before[1].id, 2, 1), (new.id, 0, 5), (second.id, 3, 6)]
    assert write_the_same() == first
    assert query(stack, "SELECT count(*) FROM data_keys") == [(2,)]
    anchor(stack)
    assert audit(stack).parity


def test_a_fork_that_won_the_chain_keeps_its_indices(stack):
    owner = new_owner()
    trunk = write(stack, owner, 1)
    anchor(stack)
    backup = back_up(stack)
    overtaken = write(stack, owner, 2, "archived only")
    archive(stack)
    lose_database(stack, backup)
    winners = write(stack, owner, 2, "committed")
    anchor(stack)
    winners += write(stack, owner, 2, "not yet")

    assert mend(stack) == [(overtaken[0].id, 1, 5), (overtaken[1].id, 2, 6)]
    assert ids(export(stack, owner)) == ids(trunk + winners + overtaken)


@pytest.mark.parametrize("seed", [1])
def test_any_history_of_losses_ends_with_every_archived_memory_once(stack, seed):
    dice, owners = random.Random(seed), [new_owner() for _ in range(12)]
    backups, safe = ["migrated"], {owner: set() for owner in owners}
    for turn in range(5):
        for _ in range(2):
            for owner in dice.sample(owners, 6):
                safe[owner] |= set(ids(write(stack, owner, dice.randint(1, 3))))
            archive(stack)
            if dice.random() < 0.6:
                try:
                    anchor(stack)
                except MoorlogError as error:
                    assert ("moorlog restore" if stack.is_shared else "diverged") in str(error)
        backups.append(back_up(stack, turn))
        lose_database(stack, dice.choice(backups[:-1]))
        if turn in (1, 4):
            mend(stack)
    anchor(stack)
    for owner in owners:
        assert sorted(ids(export(stack, owner))) == sorted(safe[owner])
    report = audit(stack)
    assert report.ok and report.parity


def test_batches_that_the_archive_lacks_come_from_the_chain(stack):
    owner = new_owner()
    for _ in range(3):
        write(stack, owner, 2)
        anchor(stack)
    before = export(stack, owner), query(stack, BATCHES)
    for (name,) in query(stack, "SELECT name FROM segments WHERE user_ids = '{}'")[1:]:
        (stack.archive / name).unlink()
    lose_database(stack)
    mend(stack)
    assert (export(stack, owner), query(stack, BATCHES)) == before


def test_a_history_that_cannot_be_read_holds_up_no_restore(stack):
    owner = new_owner()
    receipts = write(stack, owner, 2)
    anchor(stack)
    objects(stack)[-1].unlink()  # it holds the batch
    lose_database(stack)
    with Proxy(stack.rpc.url) as node:
        node.inject(error(-32019, "Failed to query long-term storage"), "getSignaturesForAddress")
        mend(stack, rpc_url=node.url)
    assert query(stack, "SELECT state, tx_signature FROM batches") == [("finalized", None)]
    assert_all_verify(stack, owner, receipts)


@pytest.mark.accounts
def test_commits_in_flight_keep_their_leaves(own_stack):
    stack, confirmed, forked = own_stack, new_owner(), new_owner()
    with context_of(stack) as context:
        stack.rpc("local_holdFinality")
        overtaken = write(stack, forked, 1, "archived only")
        archive(stack)
        lose_database(stack)
        in_flight = write(stack, forked, 2)
        sweep(context)
        wait_for(lambda: chain_tip(stack, forked, "confirmed").size)
        stack.rpc("local_fork")  # now only Postgres knows of a commit that can still land
        assert mend(stack) == [(overtaken[0].id, 0, 2)]
        assert query(stack, "SELECT to_count, state FROM batches") == [(2, "submitted")]

        unfinalized = write(stack, confirmed, 2)
        sweep(context)
        wait_for(lambda: settle(context) or chain_tip(stack, forked, "confirmed").size)
        wait_for(lambda: chain_tip(stack, confirmed, "confirmed").size)
    lose_database(stack)  # and now only the chain does
    later = write(stack, confirmed)
    assert mend(stack) == [(later[0].id, 0, 2)]
    assert not any(each.anchored for each in export(stack, confirmed))
    stack.rpc("local_releaseFinality")
    anchor(stack)
    assert_all_verify(stack, confirmed, unfinalized + later)
    assert_all_verify(stack, forked, in_flight + overtaken)


@pytest.mark.parametrize(("module", "step"), [(accounts, "prepare"), (submit, "sign")])
@pytest.mark.accounts
def test_a_batch_that_a_worker_holds_across_a_restore_is_not_sent(stack, monkeypatch, module, step):
    overtaken = write(stack, owner := new_owner(), 1, "archived only")
    archive(stack)
    lose_database(stack)
    held, take_step = write(stack, owner), getattr(module, step)

    def restore_first(*arguments):
        assert mend(stack) == [(held[0].id, 0, 1)]
        return take_step(*arguments)

    with context_of(stack) as context, monkeypatch.context() as patched:
        patched.setattr(module, step, restore_first)
        sweep(context)
    assert query(stack, "SELECT FROM attempts UNION SELECT FROM logs WHERE stall IS NOT NULL") == []
    anchor(stack)
    assert_all_verify(stack, owner, overtaken + held)


def test_an_interrupted_restore_is_finished_by_the_next_and_no_move_goes_untold(stack, monkeypatch):
    owners = [new_owner() for _ in range(3)]
    before = [write(stack, owner, 2) for owner in owners]
    anchor(stack)
    lose_database(stack)
    after = [write(stack, owner) for owner in owners]
    monkeypatch.setattr(restoring, "_MEMORIES_PER_PAGE", 1)

    def interrupt(stage, done, _total):
        if stage == "Rebuilding logs" and done == 2:
            with pytest.raises(MoorlogError, match="another restore"):
                restore(stack)
            raise KeyboardInterrupt

    with site_of(stack) as site, pytest.raises(KeyboardInterrupt):
        restoring.restore(site, pytest.fail, interrupt)
    wait_for(lambda: not query(stack, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
    assert sorted(mend(stack)) == sorted((new.id, 0, 2) for (new,) in after)
    for owner, old, new in zip(owners, before, after, strict=True):
        assert ids(export(stack, owner)) == ids(old + new)


def test_no_revoked_api_key_comes_back(stack):
    owner, vault = new_owner(), vault_of(stack)
    revoked_before, revoked_after = (api_keys.create(vault, owner) for _ in range(2))
    backup = back_up(stack)
    api_keys.revoke(vault, revoked_before.id, None)
    newer = api_keys.create(vault, owner)
    archive(stack)
    lose_database(stack, backup)
    archive(stack)  # the stale database archives the revoked key again, as a live one
    api_keys.revoke(vault, revoked_after.id, None)

    for _ in range(2):
        mend(stack)
        opened = [api_keys.owner_of(vault, k.key) for k in (revoked_before, revoked_after, newer)]
        assert opened == [None, None, owner]
        lose_database(stack)


@pytest.mark.both_kinds
def test_a_backup_from_before_a_rotation_opens_with_the_new_key_alone(stack):
    owner, old_key = new_owner(), stack.env["MOORLOG_MASTER_KEY"]
    write(stack, owner, 2)
    anchor(stack)
    backup, before = back_up(stack), export(stack, owner)
    stack.env |= {"MOORLOG_MASTER_KEY": "cd" * 32, "MOORLOG_PREVIOUS_MASTER_KEY": old_key}
    rotate(stack)
    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]

    for database in (backup, "migrated"):
        lose_database(stack, database)
        with pytest.raises(WrongMasterKeyError):
            restore(stack, master_key=old_key)
        mend(stack)
        assert export(stack, owner) == before


def test_a_wrong_key_registry_or_archive_is_refused_before_any_write(stack, tmp_path):
    from moorlog.cli.init import initialise
    from moorlog.dev.keys import Keys
    from moorlog.settings import Settings

    write(stack, new_owner())
    anchor(stack)
    other = Keys(tmp_path / "keys")
    stack.rpc.fund([other.admin.pubkey()], 10**9)
    lose_database(stack)
    elsewhere = {"MOORLOG_ARCHIVE_URL": (tmp_path / "archive").as_uri()}
    same_key = {"MOORLOG_MASTER_KEY": stack.env["MOORLOG_MASTER_KEY"]}
    initialise(Settings.of(stack.env | other.env | elsewhere | same_key))
    with pytest.raises(ArchiveError, match="different deployments"):
        restore(stack)

    lose_database(stack)
    contents = partial(objects, stack, "")
    before = [path.read_bytes() for path in contents()]
    with pytest.raises(WrongMasterKeyError):
        restore(stack, master_key="ab" * 32)
    with pytest.raises(WrongClusterError, match="this archive is anchored to"):
        restore(stack, registry=str(other.program.registry))
    with pytest.raises(ArchiveError, match="is this the right one"):
        restore(stack, archive_url=(tmp_path / "empty").as_uri())
    for table in ("root_secret", "deployment", "users", "segments", "tallies"):
        assert query(stack, f"SELECT * FROM {table}") == []
    assert [path.read_bytes() for path in contents()] == before
