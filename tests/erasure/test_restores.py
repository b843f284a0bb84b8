"""An erased memory stays erased through every restore, and a lost one is not taken for it."""

import shutil

import pytest

from moorlog.auth import tenants
from moorlog.memory.selecting import Selection, select
from tests.support.erasure import confide, erase, erase_all, erased_ids
from tests.support.examiner import examine
from tests.support.logs import anchor, export, flip_bit, new_owner, query, tamper, vault_of
from tests.support.recovery import (
    archive,
    audit,
    back_up,
    ids,
    lose_database,
    mend,
    named,
    objects,
    of,
    restore,
)


def assert_gone(stack, owner, memories):
    anchor(stack)
    examiner = examine(stack)
    assert erased_ids(stack, owner) == set(ids(memories))
    assert not any(examiner.finds(owner, each) for each in memories)
    assert audit(stack).findings == []


def live(stack, owner):
    return ids(select(vault_of(stack), owner, Selection(), 100).views)


@pytest.mark.parametrize(
    "is_shredded", [False, True], ids=["keys still archived", "keys destroyed"]
)
def test_through_a_stale_backup_and_through_the_loss_of_postgres(stack, is_shredded):
    vault = vault_of(stack)
    tenants.create(vault, "acme")
    namespace = tenants.open_namespace(vault, "acme")
    owner, ada = new_owner(), tenants.register(vault, namespace, ["ada"])["ada"]
    old, kept = confide(stack, owner, key="city"), confide(stack, owner)
    doomed, hers = [confide(stack, owner, key="city")], [confide(stack, ada), confide(stack, ada)]
    anchor(stack)
    backup = back_up(stack)
    doomed.append(confide(stack, owner))
    erase(stack, owner, *doomed)
    erase_all(stack, ada)
    (anchor if is_shredded else archive)(stack)
    before = [
        [(it.id, it.erased_by, it.superseded_by) for it in export(stack, each)]
        for each in (owner, ada)
    ]

    for start in (backup, "migrated"):
        lose_database(stack, start)
        assert not audit(stack).ok and mend(stack) == []
        examiner = examine(stack)  # the restore itself has finished the erasure
        assert not examiner.finds(owner, doomed[1]) and not examiner.finds(ada, hers[0])
        assert examiner.finds(owner, doomed[0]) == {"its place"}  # which `old` has too
        assert not examiner.holds(namespace.encrypt_name(vault.secret, "ada").encrypted)
        after = [
            [(it.id, it.erased_by, it.superseded_by) for it in export(stack, each)]
            for each in (owner, ada)
        ]
        assert after == before and live(stack, owner) == [kept.id] != [old.id]
        assert query(stack, "SELECT user_count FROM tenants") == [(1,)]

    erase(stack, owner, old, kept)  # the restore has noted where the keys are
    assert_gone(stack, owner, [*doomed, old, kept])


def test_erasing_all_in_a_stale_database_reaches_what_that_had_lost(stack):
    owner = new_owner()
    doomed = [confide(stack, owner)]
    anchor(stack)
    backup = back_up(stack)
    doomed += [confide(stack, owner), confide(stack, owner)]
    anchor(stack)
    lose_database(stack, backup)
    doomed.append(confide(stack, owner))
    erase_all(stack, owner)
    later = confide(stack, owner)

    assert mend(stack)
    assert live(stack, owner) == [later.id]
    assert_gone(stack, owner, doomed)
    log = ids(export(stack, owner))
    lose_database(stack)
    assert mend(stack) == [] and ids(export(stack, owner)) == log
    assert_gone(stack, owner, doomed)


def test_erasing_all_on_a_lost_branch_spares_what_was_written_after_it(stack):
    owner = new_owner()
    doomed = [confide(stack, owner)]
    anchor(stack)
    backup = back_up(stack)
    doomed.append(confide(stack, owner))
    erase_all(stack, owner)
    archive(stack)
    lose_database(stack, backup)
    later = [confide(stack, owner) for _ in range(3)]
    anchor(stack)  # so these keep the indices below the record's `erasesBefore`

    assert mend(stack)
    assert live(stack, owner) == ids(later)[::1]
    assert_gone(stack, owner, doomed)


def test_the_audit_tells_erased_from_lost_and_a_restore_mends_both(stack):
    owners = lost, outlived, brought_back, relabelled = [new_owner() for _ in range(4)]
    memories = {owner: confide(stack, owner) for owner in owners}
    anchor(stack)
    (key_file,) = objects(stack, "keys")
    shutil.copy(key_file, saved := stack.folder / "saved")
    (key,) = query(stack, f"SELECT data_key_id, wrapped_key FROM memories WHERE {of(brought_back)}")
    for owner in (outlived, brought_back):
        erase(stack, owner, memories[owner])
    anchor(stack)

    tamper(stack, f"UPDATE memories SET wrapped_key = NULL WHERE {of(lost)}")
    tamper(stack, f"UPDATE memories SET key_digest = NULL WHERE {of(relabelled)}")
    back = "data_key_id = :id, wrapped_key = :key, erased_by = NULL"
    tamper(
        stack,
        f"UPDATE memories SET {back} WHERE {of(brought_back, 'NOT is_record')}",
        id=key[0],
        key=key[1],
    )
    shutil.copy(saved, key_file)
    keyless = {("memory_key", str(lost), 0), ("unerased", str(outlived), 0)}
    assert named(audit(stack, key=False)) == keyless
    assert named(audit(stack)) == keyless | {
        ("unerased", str(brought_back), 0),
        ("metadata", str(brought_back), 0),  # its labels did not come back with its key
        ("metadata", str(relabelled), 0),
    }

    mend(stack)
    for owner in (lost, relabelled):
        wanted = Selection(key=memories[owner].metadata["moorlog"]["key"])
        assert ids(select(vault_of(stack), owner, wanted, 1).views) == [memories[owner].id]
    for owner in (outlived, brought_back):
        assert_gone(stack, owner, [memories[owner]])


def test_a_key_that_is_lost_on_both_sides_is_damage_and_never_an_erasure(stack):
    confide(stack, owner := new_owner())
    anchor(stack)
    confide(stack, owner)
    anchor(stack)
    objects(stack, "keys")[-1].unlink()
    assert ("unarchived", str(owner), 1) in named(audit(stack, key=False))
    tamper(stack, f"UPDATE memories SET wrapped_key = NULL WHERE {of(owner, 'leaf_index = 1')}")
    restored, _ = restore(stack)
    assert ("memory_key", str(owner), 1) in named(restored.audit)
    assert query(stack, "SELECT FROM memories WHERE erased_by IS NOT NULL") == []


def test_a_flipped_bit_in_a_pending_key_or_a_pending_erased_row_is_mended(stack):
    whole, erased = new_owner(), new_owner()
    memory, doomed = confide(stack, whole), confide(stack, erased)
    erase(stack, erased, doomed)
    flip_bit(stack, "memories", "wrapped_key", of(whole))
    flip_bit(stack, "memories", "ciphertext", of(erased, "NOT is_record"))
    archive(stack)
    assert query(stack, "SELECT stall FROM logs") == [("damaged",)] * 2
    mend(stack)
    assert export(stack, whole)[0].content == memory.content
    assert_gone(stack, erased, [doomed])
