import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from solders.keypair import Keypair

from moorlog.anchoring.sweep import sweep
from moorlog.crypto.keys import MasterKeys, WrongMasterKeyError
from moorlog.errors import MoorlogError
from moorlog.memory.writing import remember
from moorlog.store import rewriting
from moorlog.store.database import connect
from tests.support.erasure import (
    confide,
    confide_as_0_1,
    erase,
    erased_ids,
    roll_out_a_new_master_key,
    rotate,
)
from tests.support.examiner import Examiner, examine
from tests.support.logs import (
    anchor,
    context_of,
    export,
    flip_bit,
    new_owner,
    prove,
    query,
    vault_of,
    verify,
    write,
)
from tests.support.recovery import audit, back_up, lose_database, mend


def test_a_rotation_under_writes_and_sweeps_is_resumed_and_leaves_no_key_behind(stack, monkeypatch):
    monkeypatch.setattr(rewriting, "_USERS_AT_ONCE", 4)
    monkeypatch.setattr(rewriting, "_ROWS_AT_ONCE", 3)
    owners = [new_owner() for _ in range(5)]
    for owner in owners:
        write(stack, owner, 2)
    anchor(stack)
    old_key = stack.env["MOORLOG_MASTER_KEY"]
    roll_out_a_new_master_key(stack)
    (stack.archive / "keys" / ".DS_Store").write_bytes(b"stray")
    vault, turn, done = vault_of(stack), threading.Semaphore(0), threading.Event()

    def keep_serving():
        with context_of(stack) as context:
            while turn.acquire() and not done.is_set():
                remember(vault, owners[0], "more")
                remember(vault, owner := new_owner(), "memory 0")
                owners.append(owner)
                assert all(export(stack, each) for each in owners[:5])
                sweep(context)

    def interrupt_at(fatal_stage):
        def on_progress(stage, *_):
            if next(reports) % 4 == 0:
                turn.release()
            if stage == fatal_stage:
                raise KeyboardInterrupt

        return on_progress

    with ThreadPoolExecutor() as pool:
        serving, reports = pool.submit(keep_serving), count()
        try:
            for stage in (
                "Rewrapping Postgres",
                "Rewrapping the archive",
                "Destroying the old keys",
            ):
                with pytest.raises(KeyboardInterrupt):
                    rotate(stack, interrupt_at(stage))
                assert audit(stack).findings == []
            assert stack.run("rotate", "master-key").returncode == 0
        finally:
            done.set()
            turn.release()
        serving.result()

    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]
    anchor(stack)
    lose_database(stack)
    mend(stack)
    assert {export(stack, owner)[0].content for owner in owners} == {"memory 0"} and len(owners) > 5
    assert verify(stack, prove(stack, owners[0], 0))
    stack.env["MOORLOG_MASTER_KEY"] = old_key
    with pytest.raises(WrongMasterKeyError):
        vault_of(stack)


@pytest.mark.parametrize("keeps_old_key", [False, True], ids=["today's key", "both keys"])
def test_an_old_backup_opens_nothing_newer_or_erased_and_still_restores(stack, keeps_old_key):
    owner = new_owner()
    from_0_1, kept, doomed = (
        confide_as_0_1(stack, owner),
        confide(stack, owner),
        confide(stack, owner),
    )
    anchor(stack)
    backup, old_key = back_up(stack), MasterKeys(stack.settings.master_key)
    old_archive = shutil.copytree(stack.archive, stack.folder / "old-archive")
    old_database = connect(stack.postgres.url(backup))
    erase(stack, owner, doomed)
    anchor(stack)
    assert "its key" in examine(stack, old_database).finds(owner, doomed)

    roll_out_a_new_master_key(stack)
    assert rotate(stack).problems == []
    previous = stack.env.pop("MOORLOG_PREVIOUS_MASTER_KEY")
    newer = confide(stack, owner)
    anchor(stack)
    assert "its key" not in examine(stack, old_database).finds(owner, doomed)
    shutil.copytree(stack.archive, old_archive / "today")
    thief = Examiner(old_database, old_archive, old_key, stack.engine)
    assert "its key" in thief.finds(owner, kept) and "its key" not in thief.finds(owner, newer)
    old_database.dispose()

    lose_database(stack, backup)
    mend(stack, **{"previous_master_key": previous} if keeps_old_key else {})
    write(stack, new_owner())
    anchor(stack)
    current = MasterKeys(stack.settings.master_key).current_id
    in_use = "SELECT master_key_id FROM data_keys UNION SELECT master_key_id FROM root_secret"
    assert query(stack, in_use) == [(current,)] and erased_ids(stack, owner) == {doomed.id}
    texts = [export(stack, owner)[it.leaf_index].content for it in (from_0_1, kept, newer)]
    assert texts == [from_0_1.content, kept.content, newer.content] and audit(stack).ok


def test_a_damaged_key_is_named_and_no_old_key_is_destroyed(stack):
    for _ in range(3):
        write(stack, new_owner())
    flip_bit(stack, "data_keys", "wrapped", "id = (SELECT min(id) FROM data_keys)")
    roll_out_a_new_master_key(stack)
    result = stack.run("rotate", "master-key", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["memories"], report["dataKeys"]) == (1, 2, 0)
    assert len(report["problems"]) == 1 and "keep the previous master key" in result.stderr
    mend(stack)
    assert rotate(stack).data_keys == 3


@pytest.mark.both_kinds
def test_workers_that_hold_both_authorities_never_pause_and_old_proofs_stand(stack):
    write(stack, owner := new_owner(), 2)
    anchor(stack)
    saved, new = prove(stack, owner, 0), Keypair()
    both = {"next_authority_keypair": json.dumps(list(bytes(new)))}
    write(stack, owner)
    anchor(stack, **both)

    outcomes = [stack.run("rotate", "authority", "--to", new.pubkey(), "--json") for _ in range(2)]
    assert [bool(json.loads(each.stdout)["txSignature"]) for each in outcomes] == [True, False]
    write(stack, owner)
    with pytest.raises(MoorlogError, match=f"authority is {new.pubkey()}"):
        anchor(stack)
    anchor(stack, **both)  # the new key has no SOL yet

    assert query(stack, "SELECT name FROM alarms") == []
    assert verify(stack, saved).onchain_count == (6 if stack.is_shared else 4)
    assert verify(stack, prove(stack, owner, 3)).link == "tip"
