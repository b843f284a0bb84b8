"""Keys' makers, suspensions, sign-outs and quotas, through the loss of Postgres."""

import pytest

from moorlog.auth import api_keys, sessions
from moorlog.memory import grants
from moorlog.memory.grants import CredentialError, QuotaError
from moorlog.memory.writing import remember
from moorlog.store import sign_ins, suspensions
from moorlog.store.access import Grant
from tests.support.logs import new_owner, vault_of
from tests.support.recovery import archive, audit, back_up, lose_database, mend, objects


def made_with(vault, owner, maker):
    return api_keys.create(vault, owner, Grant(owner, 1, key_id=maker.id))


def change(stack, action, owner):
    with stack.engine.begin() as db:
        action(db, str(owner))


def suspended(stack):
    with stack.engine.connect() as db:
        return {each.owner for each in suspensions.in_force(db)}


def test_a_restored_key_still_takes_its_descendants_with_it(stack):
    vault, owner = vault_of(stack), new_owner()
    first, unrelated = api_keys.create(vault, owner), api_keys.create(vault, owner)
    third = made_with(vault, owner, second := made_with(vault, owner, first))
    before = api_keys.list_keys(vault, owner)
    archive(stack)
    lose_database(stack)
    mend(stack)
    assert api_keys.list_keys(vault, owner) == before
    assert [key.made_with for key in before] == [None, None, first.id, second.id]
    assert api_keys.revoke(vault, first.id, owner) == sorted([first.id, second.id, third.id])
    assert api_keys.owner_of(vault, unrelated.key) == owner


def test_a_revocation_reaches_the_keys_that_only_the_other_side_knew(stack):
    vault, owner = vault_of(stack), new_owner()
    leaked, revoked_later = api_keys.create(vault, owner), api_keys.create(vault, owner)
    backup = back_up(stack)
    api_keys.revoke(vault, leaked.id, owner)
    only_archived = made_with(vault, owner, revoked_later)
    archive(stack)
    lose_database(stack, backup)
    grandchild = made_with(vault, owner, child := made_with(vault, owner, leaked))
    api_keys.revoke(vault, revoked_later.id, owner)
    for _ in range(2):
        mend(stack)
        listed = {key.id: key for key in api_keys.list_keys(vault, owner)}
        assert all(listed[key.id].revoked_at for key in (child, grandchild, only_archived))
        lose_database(stack)


def test_suspensions_and_liftings_come_back_from_either_side(stack):
    lifted, again, newer, lifted_late, suspended_late = (str(new_owner()) for _ in range(5))
    for owner in lifted, again, lifted_late, suspended_late:
        change(stack, suspensions.suspend, owner)
    archive(stack)
    backup = back_up(stack)
    for owner in lifted, again, suspended_late:
        change(stack, suspensions.lift, owner)
    for owner in again, newer:
        change(stack, suspensions.suspend, owner)
    archive(stack)
    lose_database(stack, backup)
    change(stack, suspensions.lift, lifted_late)
    change(stack, suspensions.suspend, suspended_late)
    assert f"suspension of {newer}" in {each.object for each in audit(stack).findings}
    for _ in range(2):
        mend(stack)
        assert suspended(stack) == {again, newer, suspended_late}
        lose_database(stack)


def test_a_suspension_whose_segment_is_lost_is_archived_again(stack):
    vault_of(stack)
    change(stack, suspensions.suspend, owner := str(new_owner()))
    archive(stack)
    objects(stack)[-1].unlink()
    assert "unarchived" in {each.kind for each in audit(stack).findings}
    mend(stack)
    lose_database(stack)
    mend(stack)
    assert suspended(stack) == {owner}


def test_a_backup_revives_no_token_that_was_signed_out(stack):
    keys, owner = vault_of(stack).master_keys, new_owner()
    with stack.engine.begin() as db:
        sign_in_id = sessions.read(keys, sessions.start(db, keys, owner, 600).token).id
    backup = back_up(stack)
    with stack.engine.begin() as db:
        assert sign_ins.end(db, str(owner), sign_in_id)
    lose_database(stack, backup)
    mend(stack)
    with stack.engine.connect() as db, pytest.raises(CredentialError):
        grants.require(db, Grant(owner, 1, sign_in_id=sign_in_id))


def test_restored_memories_count_against_the_quota(stack):
    vault, owner = vault_of(stack), new_owner()
    grant = Grant(owner, 25_000, key_id=api_keys.create(vault, owner).id)
    remember(vault, owner, "x" * 10_000, grant=grant)
    archive(stack)
    lose_database(stack)
    mend(stack)
    remember(vault, owner, "y" * 10_000, grant=grant)
    with pytest.raises(QuotaError):
        remember(vault, owner, "z" * 10_000, grant=grant)
