"""A changed `users.owner_pubkey`, and what release 0.1 archived and committed under one."""

import pytest
from msgspec.structs import replace

from moorlog.archive import segment
from moorlog.archive.objects import stem_of
from moorlog.auth import api_keys
from moorlog.chain.program import Commit
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import MoorlogError
from moorlog.proof.tree import root_of
from moorlog.store import batches
from tests.support.archives import archive_of, names
from tests.support.logs import anchor, new_owner, prove, query, tamper, vault_of, verify, write
from tests.support.recovery import (
    archive,
    assert_all_verify,
    audit,
    commit_by_hand,
    lose_database,
    mend,
    named,
    objects,
    restore,
    stalls,
)


def one_bit_off(owner):
    """Not base58, wherever some flipped bit gives a character that it lacks."""
    text = str(owner)
    for at, letter in enumerate(text):
        if not (flipped := chr(ord(letter) ^ 64)).isalnum() and flipped != "\0":
            return text[:at] + flipped + text[at + 1 :]
    raise AssertionError(text)


def rename(stack, owner, stored):
    sql = "UPDATE users SET owner_pubkey = :stored WHERE id = :id"
    tamper(stack, sql, stored=str(stored), id=user_id_of(owner))


def misname_in_archive(stack, wrong_names):
    """Rewrite the segments as release 0.1 wrote them for a changed owner."""
    secret, signed = vault_of(stack).secret, archive_of(stack)
    wrong_names = {str(owner): str(wrong) for owner, wrong in wrong_names.items()}
    for old in names(stack, "segments"):
        (held,) = segment.unpack(signed.read(old), secret)
        runs = [replace(run, owner=wrong_names.get(run.owner, run.owner)) for run in held.runs]
        signed.bucket.delete(old)
        new = signed.add(stem_of(old), segment.pack([replace(held, runs=runs)], signed.public_key))
        query(stack, "UPDATE segments SET name = :new WHERE name = :old", new=new, old=old)


def test_a_changed_owner_is_found_and_put_back_from_whatever_names_it(stack):
    anchored, archived, flipped, with_api_key, one, other = owners = [new_owner() for _ in range(6)]
    receipts = {anchored: write(stack, anchored)}
    anchor(stack)
    receipts[archived] = write(stack, archived)
    archive(stack)
    api_keys.create(vault_of(stack), with_api_key)
    for owner in owners:
        receipts[owner] = receipts.get(owner, []) + write(stack, owner, 2, "unarchived")
    for owner, stored in [
        (anchored, "not base58!"),
        (archived, new_owner()),
        (flipped, one_bit_off(flipped)),
        (with_api_key, ""),
        *[(one, "in between"), (other, one), (one, other)],  # these two are swapped
    ]:
        rename(stack, owner, stored)
    archive(stack)
    assert list(stalls(stack).values()) == ["damaged"] * len(owners)

    for key in (False, True):
        found = {each.detail for each in audit(stack, key).findings if each.kind == "log"}
        assert found == {
            f"users.owner_pubkey is not the owner of user {user_id_of(each)}" for each in owners
        }
    assert mend(stack) == [] and stalls(stack) == {}
    anchor(stack)
    for owner in owners:
        assert_all_verify(stack, owner, receipts[owner])
    assert audit(stack).parity


def test_an_owner_that_nothing_names_waits_until_it_is_given(stack):
    receipts = write(stack, owner := new_owner(), 2)
    rename(stack, owner, wrong := new_owner())
    archive(stack)
    restored, _ = restore(stack, set_aside=True)
    assert ("log", str(wrong), None) in named(restored.audit)

    api_keys.create(vault_of(stack), owner)
    mend(stack)
    anchor(stack)
    assert_all_verify(stack, owner, receipts)


@pytest.mark.parametrize("is_database_lost", [False, True])
def test_runs_that_name_a_wrong_owner_come_back_to_the_right_one(stack, is_database_lost):
    anchored, flipped, unnamed, neighbour = owners = [new_owner() for _ in range(4)]
    receipts = {owner: [] for owner in owners} | {anchored: write(stack, anchored)}
    anchor(stack)
    for owner in owners:
        receipts[owner] += write(stack, owner, 2, "misnamed")
    archive(stack)
    wrong_names = {anchored: neighbour, flipped: one_bit_off(flipped), unnamed: "not base58!"}
    misname_in_archive(stack, wrong_names)

    if is_database_lost:
        lose_database(stack)
        restored, _ = restore(stack)
        assert {who for _, who, _ in named(restored.audit)} == {f"user {user_id_of(unnamed)}"}
        api_keys.create(vault_of(stack), unnamed)
    else:
        assert audit(stack).ok
    assert mend(stack) == []
    anchor(stack)
    for owner in owners:
        assert_all_verify(stack, owner, receipts[owner])


def test_a_run_that_is_nobodys_is_named_and_its_neighbours_come_back(stack):
    write(stack, owner := new_owner())
    archive(stack)
    objects(stack, "keys")[0].unlink()
    write(stack, owner, 1, "later")
    receipts = write(stack, neighbour := new_owner())
    archive(stack)
    misname_in_archive(stack, {owner: "not base58!"})
    lose_database(stack)
    restored, _ = restore(stack)
    assert restored.audit.finding_counts.keys() == {"segment"}
    anchor(stack)
    assert_all_verify(stack, neighbour, receipts)


@pytest.mark.accounts
def test_a_log_that_was_committed_to_a_strangers_account_is_anchored_in_its_own(stack):
    owner, stranger = new_owner(), new_owner()
    receipts = write(stack, owner, 2)
    archive(stack)
    root = root_of([bytes.fromhex(each.id) for each in receipts])
    signature, slot = commit_by_hand(stack, stranger, Commit(0, 2, root, []))
    with stack.engine.begin() as db:
        batch = user_id_of(owner), 0, 2, root, "finalized", signature, slot, False
        batches.add_known(db, [batch])
    archive(stack)
    misname_in_archive(stack, {owner: stranger})
    rename(stack, owner, stranger)
    api_keys.create(vault_of(stack), owner)

    for _ in range(2):
        restored, moves = restore(stack)
        assert not moves and {who for _, who, _ in named(restored.audit)} == {str(stranger)}
        assert stalls(stack) == {str(stranger): "diverged"}
        with pytest.raises(MoorlogError, match=f"{stranger} is diverged"):
            anchor(stack)
        bundle = prove(stack, owner, 1)
        assert verify(stack, bundle).link == "tip"
        assert bundle.tx_signature not in (None, signature)
        lose_database(stack)
