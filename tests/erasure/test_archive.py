"""What is left of an erased memory after the next sweep, and who can make the workers erase."""

import io
import json
import random
import signal
from itertools import count

import pytest
from sqlalchemy.exc import IntegrityError

from moorlog.anchoring.sweep import sweep
from moorlog.auth import tenants
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import RootSecret
from moorlog.crypto.orders import Order
from moorlog.errors import MoorlogError
from moorlog.memory.destination import Destination
from moorlog.memory.files import read_records
from moorlog.memory.importing import import_records
from moorlog.ops.metrics import measure
from moorlog.store import orders
from tests.support import forked, warm
from tests.support.erasure import confide, erase, erase_all, erased_ids
from tests.support.examiner import examine
from tests.support.logs import (
    anchor,
    context_of,
    export,
    new_owner,
    prove,
    query,
    tamper,
    vault_of,
    verify,
)
from tests.support.recovery import archive, audit, flip_file, mend, objects, of


def sweep_once(stack, **settings):
    with context_of(stack, **settings) as context:
        sweep(context)


def pending(stack):
    with stack.engine.connect() as db:
        return next(m for m in measure(db) if m.name == "moorlog_pending_erasures").samples[0].value


@pytest.mark.both_kinds
def test_one_sweep_leaves_nothing_to_an_examiner_and_every_other_proof_holds(stack):
    stack.env["MOORLOG_PLAIN_METADATA"] = "note"
    owner = new_owner()
    kept, anchored = confide(stack, owner), confide(stack, owner, space="health")
    anchor(stack)
    saved, never_archived = prove(stack, owner, 0), confide(stack, owner)
    assert examine(stack).finds(owner, anchored) == {"its key", "its words", "its place"}

    record = erase(stack, owner, anchored, never_archived)
    assert pending(stack) == 1 and audit(stack).ok
    assert examine(stack).finds(owner, anchored) == {"its key"}
    sweep_once(stack, rpc_url="http://127.0.0.1:1")  # the chain is down
    examiner = examine(stack)
    assert not examiner.finds(owner, anchored) and not examiner.finds(owner, never_archived)
    assert "its key" in examiner.finds(owner, kept) and pending(stack) == 0

    query(stack, "DELETE FROM alarms")
    later = confide(stack, owner)
    anchor(stack)
    assert verify(stack, saved).memory_id == kept.id
    assert verify(stack, prove(stack, owner, later.leaf_index))
    receipt = prove(stack, owner, record.leaf_index)
    assert verify(stack, receipt).memory_id == record.id
    assert set(receipt.memory.metadata["moorlog"]["erases"]) == erased_ids(stack, owner)
    assert audit(stack).ok and audit(stack, key=False).ok


def test_an_imported_memory_has_a_salt_that_no_key_derives(stack):
    def import_a_guess(owner):
        file = io.BytesIO(json.dumps({"content": "Has diabetes."}).encode())
        return import_records(vault_of(stack), read_records(file, Destination(owner)))

    import_a_guess(owner := new_owner())
    (first,) = export(stack, owner)
    erase(stack, owner, first)
    assert import_a_guess(owner).added == 1
    assert export(stack, owner)[-1].id != first.id


def test_erasing_all_of_a_named_user_takes_their_name_until_they_write_again(stack):
    vault = vault_of(stack)
    tenants.create(vault, "acme")
    namespace = tenants.open_namespace(vault, "acme")
    owner, other = tenants.register(vault, namespace, ["ada", "bob"]).values()
    name = namespace.encrypt_name(vault.secret, "ada").encrypted
    memories = [confide(stack, owner) for _ in range(3)]
    anchor(stack)

    def listed():
        return {it.name for it in tenants.list_users(vault, namespace.tenant_id, "", 10).users}

    record = erase_all(stack, owner)
    assert erase_all(stack, owner) == record and listed() == {"bob"}
    assert examine(stack).holds(name)
    anchor(stack)
    examiner = examine(stack)
    assert not examiner.holds(name) and not any(examiner.finds(owner, it) for it in memories)
    assert query(stack, "SELECT user_count FROM tenants") == [(2,)]  # its account still costs rent

    erase_all(stack, other)
    tenants.register(vault, namespace, ["ada", "bob"])  # bob's order is still waiting
    confide(stack, owner)
    anchor(stack)
    assert listed() == {"ada", "bob"} and examine(stack).holds(name) and audit(stack).ok


def test_writing_to_postgres_can_destroy_no_key_in_the_archive(stack):
    victim, thief = new_owner(), new_owner()
    target, own = confide(stack, victim), confide(stack, thief)
    anchor(stack)
    leaf, user_id = bytes.fromhex(target.id), user_id_of(victim)
    # They can have a real order signed for their own log, even with the victim's leaf in it.
    tamper(stack, f"UPDATE memories SET leaf_hash = :leaf WHERE {of(thief)}", leaf=leaf)
    record = bytes.fromhex(erase_all(stack, thief).id)
    copy = """INSERT INTO erasure_orders (user_id, record, leaves, erases_name, signature)
              SELECT :id, record, leaves, erases_name, signature FROM erasure_orders"""
    query(stack, copy, id=user_id)
    with stack.engine.begin() as db:
        orders.add(db, Order.sign(RootSecret(bytes(32)), user_id, record, [leaf]))
    query(stack, "UPDATE erasure_orders SET is_record_archived = true")
    query(
        stack, "INSERT INTO key_places SELECT :id, 0, 1, file FROM key_places", id=user_id_of(thief)
    )
    blank = f"UPDATE memories SET wrapped_key = NULL, erased_by = :record WHERE {of(victim)}"
    with pytest.raises(IntegrityError, match="append-only"):
        query(stack, blank, record=record)
    tamper(stack, blank, record=record)

    sweep_once(stack)
    assert "its key" in examine(stack).finds(victim, target)
    errors = query(stack, "SELECT last_error FROM erasure_orders")
    assert len(errors) == 2 and all("not signed" in error for (error,) in errors)
    assert "erasure_failed" in stack.run("status").stdout
    for key in (True, False):
        assert ("memory_key", str(victim)) in {
            (it.kind, it.owner) for it in audit(stack, key).findings
        }
    mend(stack)
    assert export(stack, victim)[0].content == target.content and pending(stack) == 0
    assert own.id in erased_ids(stack, thief)


def test_a_corrupt_key_file_holds_up_only_its_own_erasures_until_a_restore(stack):
    owners, memories = [new_owner(), new_owner()], []
    for owner in owners:
        memories.append([confide(stack, owner), confide(stack, owner)])
        anchor(stack)
    flip_file(objects(stack, "keys")[0], at=-1)
    for owner, (doomed, _) in zip(owners, memories, strict=True):
        erase(stack, owner, doomed)
    with pytest.raises(MoorlogError, match=r"an erasure failed.*corrupt"):
        anchor(stack)
    assert pending(stack) == 1
    mend(stack)
    examiner = examine(stack)
    for owner, (doomed, kept) in zip(owners, memories, strict=True):
        assert not examiner.finds(owner, doomed) and "its key" in examiner.finds(owner, kept)


def test_a_kill_at_any_step_leaves_no_copy_of_the_key(stack):
    owner, note, doomed = new_owner(), stack.folder / "last-step", []
    stack.env["MOORLOG_RPC_URL"] = "http://127.0.0.1:1"
    for step in count():
        # The first sweep may die with the key stored, and the second with it half destroyed.
        exit_codes = []
        for act in (
            lambda: doomed.append(confide(stack, owner)),
            lambda: erase(stack, owner, doomed[-1]),
        ):
            act()
            query(
                stack,
                "INSERT INTO alarms VALUES ('rpc_unavailable', '', 1, now(), now(), '3000-1-1')"
                " ON CONFLICT DO NOTHING",
            )
            exit_codes.append(warm.finish(warm.start(forked.sweep_and_die, stack.env, step, note)))
        sweep_once(stack)
        assert pending(stack) == 0
        if exit_codes == [0, 0]:
            break
        assert -signal.SIGKILL in exit_codes
    examiner = examine(stack)
    assert step > 5 and query(stack, "SELECT FROM begun_key_files")
    assert not any(examiner.finds(owner, each) for each in doomed)
    stack.env["MOORLOG_RPC_URL"] = stack.rpc.url
    assert audit(stack).findings == []


def test_keys_are_found_wherever_the_sweeps_put_them(stack, monkeypatch):
    monkeypatch.setattr("moorlog.archive.shredding.MOST_LEAVES", 2)
    monkeypatch.setattr("moorlog.store.erasing.MOST_LEAVES", 3)
    monkeypatch.setattr("moorlog.store.key_places.BLOCK", 4)
    choices, owner, memories = random.Random(1), new_owner(), []
    for _ in range(6):
        memories += [confide(stack, owner) for _ in range(choices.randint(1, 6))]
        archive(stack)
    doomed = choices.sample(memories, len(memories) // 2)
    erase(stack, owner, *doomed)
    anchor(stack)
    examiner = examine(stack)
    assert [bool(examiner.finds(owner, it)) for it in memories] == [
        it not in doomed for it in memories
    ]
