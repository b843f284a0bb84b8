"""Tenants, their keys and their users' names, through loss, damage and a rotation."""

import pytest
from msgspec.structs import replace

from moorlog.auth import api_keys, tenants
from moorlog.auth.credentials import Authenticator, Presented
from moorlog.errors import DamageError, InputError
from moorlog.settings import ApiSettings
from moorlog.store import suspensions
from moorlog.store.tenants import set_caps, summarize
from tests.support.erasure import roll_out_a_new_master_key, rotate
from tests.support.logs import flip_bit, query, tamper, vault_of, write
from tests.support.recovery import archive, audit, back_up, flip_file, lose_database, mend, objects


def add_users(stack, label, *names):
    vault = vault_of(stack)
    for owner in tenants.register(vault, tenants.open_namespace(vault, label), names).values():
        write(stack, owner)


def state(stack):
    """Each tenant's summary, namespace and users. A restore measures bytes a little anew."""
    vault = vault_of(stack)
    with vault.connect() as db:
        found = [replace(it, stored_bytes=round(it.stored_bytes, -2)) for it in summarize(db)]
    return [
        (it, tenants.open_namespace(vault, it.id).key, tenants.list_users(vault, it.id, "", 100))
        for it in found
    ]


def test_all_comes_back_after_a_rotation_with_the_new_key_alone(stack):
    vault = vault_of(stack)
    first = tenants.create(vault, "acme", max_bytes=10**6)
    add_users(stack, "acme", "ada", "用户")
    archive(stack)
    second = tenants.add_key(vault, "acme")
    api_keys.revoke(vault, first.key_id, None)
    tenants.create(vault, "banned")
    with stack.engine.begin() as db:
        set_caps(db, tenants.find(db, "acme").id, 7, 10**5)
        suspensions.suspend(db, tenants.find(db, "banned").id)
    archive(stack)
    before = state(stack)

    roll_out_a_new_master_key(stack)
    assert rotate(stack).key_files == 1
    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]
    assert audit(stack).ok
    lose_database(stack)
    mend(stack)

    assert state(stack) == before
    ((stored,),) = query(stack, "SELECT sum(stored_bytes) FROM users")
    counted = query(stack, "SELECT user_count, counted_bytes FROM tenants ORDER BY label")
    assert counted == [(2, stored), (0, 0)]
    checker = Authenticator(vault_of(stack), ApiSettings.of(stack.env))
    verdicts = checker.check_all([Presented(each.key, ["ada"]) for each in (first, second)])
    assert [bool(each.refusal) for each in verdicts] == [True, False]


def test_a_stale_backup_loses_neither_side_of_what_happened_since(stack):
    for label in "raised", "lowered":
        tenants.create(vault_of(stack), label, max_users=10)
    archive(stack)
    backup = back_up(stack)

    def go_on(capped, cap, user):
        tenants.create(vault_of(stack), "twice")
        add_users(stack, "raised", user, "both")
        with stack.engine.begin() as db:
            set_caps(db, tenants.find(db, capped).id, cap, None)

    go_on("raised", 20, "before")
    archive(stack)
    lose_database(stack, backup)
    go_on("lowered", 5, "after")
    assert "tenant" in audit(stack).finding_counts
    for _ in range(2):
        mend(stack)
        found = [(it.tenant, it.max_users, it.users) for it, _, _ in state(stack)]
        assert found[:2] == [("raised", 20, 3), ("lowered", 5, 0)] and len(found) == 4
        with pytest.raises(InputError, match=r"give tenant:\w+ or tenant:"):
            tenants.open_namespace(vault_of(stack), "twice")
        lose_database(stack)


def test_damage_on_either_side_is_found_and_mended_from_the_other(stack):
    for label in "a", "b":
        tenants.create(vault_of(stack), label)
        add_users(stack, label, "ada", "bob")
    archive(stack)
    before = state(stack)

    tamper(stack, "UPDATE tenants SET label = translate(label, 'ab', 'ba'), max_users = 10^9")
    with pytest.raises(DamageError):
        tenants.open_namespace(vault_of(stack), "a")
    flip_bit(stack, "names", "encrypted", "tenant_id = :id", id=before[0][0].id)
    tamper(stack, "DELETE FROM names WHERE tenant_id = :id", id=before[1][0].id)
    assert audit(stack).finding_counts == {"tenant": 4}
    mend(stack)
    assert state(stack) == before

    for path in objects(stack) + objects(stack, "keys"):
        flip_file(path)
    mend(stack)
    archive(stack)  # a restore leaves memories that are not anchored to the next sweep
    lose_database(stack)
    mend(stack)
    assert state(stack) == before


def test_a_name_that_was_damaged_before_it_was_archived_is_stored_again(stack):
    tenants.create(vault_of(stack), "acme")
    add_users(stack, "acme", "ada")
    flip_bit(stack, "names", "encrypted")
    archive(stack)
    assert "names does not decrypt" in str(audit(stack).findings)
    mend(stack)
    add_users(stack, "acme", "ada")
    ((summary, _, page),) = state(stack)
    assert (summary.users, [(it.name, it.memory_count) for it in page.users]) == (1, [("ada", 2)])
