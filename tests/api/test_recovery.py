"""Cached keys, credentials and idempotency keys, through damage, rotation and restore."""

import pytest

from moorlog.auth import api_keys, sessions
from moorlog.auth.oidc import address_of
from moorlog.crypto.keys import WrongMasterKeyError
from moorlog.errors import DamageError
from moorlog.memory.reading import read_log
from moorlog.memory.writing import remember
from tests.support.erasure import roll_out_a_new_master_key, rotate
from tests.support.logs import anchor, export, flip_bit, new_owner, tamper, vault_of
from tests.support.recovery import lose_database, mend


def test_a_database_that_lost_the_owner_gets_a_key_that_it_holds(stack):
    vault, owner = vault_of(stack), new_owner()
    remember(vault, owner, "lost")
    for table in "memories", "appends", "data_keys", "logs", "users":
        tamper(stack, f"DELETE FROM {table}")
    remember(vault, owner, "kept")
    assert [view.content for view in export(stack, owner)] == ["kept"]


def test_nothing_is_written_under_a_key_that_is_damaged(stack):
    vault, owner = vault_of(stack), new_owner()
    remember(vault, owner, "first")
    flip_bit(stack, "data_keys", "wrapped")
    with pytest.raises(DamageError):
        remember(vault, owner, "unreadable")


def test_after_a_rotation_only_the_new_master_key_writes(stack):
    old, owner = vault_of(stack), new_owner()
    roll_out_a_new_master_key(stack)
    both = vault_of(stack)
    first = remember(both, owner, "before", idempotency_key="k")
    remember(old, owner, "before too")
    rotate(stack)
    with pytest.raises(WrongMasterKeyError):
        remember(old, owner, "refused")
    remember(both, owner, "after")
    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]
    assert remember(vault_of(stack), owner, "before", idempotency_key="k") == first
    assert len(list(read_log(vault_of(stack), owner))) == 3


def test_who_is_who_survives_a_rotation_and_then_a_restore(stack):
    vault = vault_of(stack)
    owner = address_of(vault.secret, "https://issuer.test", "42")
    with stack.engine.begin() as db:
        token = sessions.start(db, vault.master_keys, owner, 600).token
    live, revoked = api_keys.create(vault, owner), api_keys.create(vault, owner)
    receipt = remember(vault, owner, "once", idempotency_key="k")
    anchor(stack)
    api_keys.revoke(vault, revoked.id, owner)
    anchor(stack)
    roll_out_a_new_master_key(stack)
    rotate(stack)
    both = vault_of(stack).master_keys
    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]
    lose_database(stack)
    mend(stack)

    vault = vault_of(stack)
    assert address_of(vault.secret, "https://issuer.test", "42") == owner
    assert (sessions.read(both, token)[0], sessions.read(vault.master_keys, token)) == (owner, None)
    assert [api_keys.owner_of(vault, each.key) for each in (live, revoked)] == [owner, None]
    assert remember(vault, owner, "once", idempotency_key="k") == receipt
