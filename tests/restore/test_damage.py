"""Every kind of damage is found and named, and then mended or declared beyond repair."""

import pytest

from moorlog.auth import api_keys
from moorlog.errors import MoorlogError
from moorlog.memory.writing import remember
from moorlog.restore.bit_flips import SEARCH_LIMIT
from tests.support.logs import (
    anchor,
    chain_tip,
    export,
    flip_bit,
    new_owner,
    query,
    tamper,
    vault_of,
    write,
)
from tests.support.recovery import (
    archive,
    assert_all_verify,
    audit,
    flip_file,
    ids,
    lose_database,
    mend,
    named,
    objects,
    of,
    restore,
)

ROW = "leaf_index = 2"


def flip(table, column, where="true"):
    return lambda stack, owner: flip_bit(stack, table, column, of(owner, where))


def change(statement, where="true"):
    return lambda stack, owner: tamper(stack, f"{statement} WHERE {of(owner, where)}")


def swap(stack, owner):
    change("UPDATE memories SET leaf_index = leaf_index + 100", "leaf_index IN (2, 3)")(
        stack, owner
    )
    change("UPDATE memories SET leaf_index = 105 - leaf_index", "leaf_index > 100")(stack, owner)


def change_user(assignment):
    statement = f"UPDATE users SET {assignment} WHERE owner_pubkey = :owner"
    return lambda stack, owner: tamper(stack, statement, owner=str(owner))


# What is done to a log of 20, and the kind and index of the first finding without the key.
ONE_BIT = [
    *[(flip("memories", name, ROW), "altered", 2) for name in ("leaf_hash", "iv", "ciphertext")],
    (flip("memories", "request_key", "leaf_index = 19"), "altered", 19),
    (change("UPDATE memories SET checksum = checksum # 4096", ROW), "altered", 2),
    (change("UPDATE memories SET checksum = checksum # 1", ROW), "swapped", 2),
    (flip("memories", "wrapped_key", ROW), "memory_key", 2),
    (flip("data_keys", "wrapped"), "data_key", None),
    (flip("data_keys", "master_key_id"), "data_key", None),
    (swap, "swapped", 2),
]
ONCE_ARCHIVED = [
    (change("DELETE FROM memories", ROW), "missing", 2),
    (change("DELETE FROM memories", "leaf_index > 17"), "missing", 18),
    (change("UPDATE memories SET ciphertext = 'gone', leaf_hash = sha256('')", ROW), "altered", 2),
    (flip("tiles", "hashes"), "node", 0),
    (change("DELETE FROM tiles"), "node", 0),
    (change("UPDATE tiles SET hashes = substring(hashes FROM 2)"), "node", 0),
    (flip("logs", "frontier"), "node", 0),
    (flip("logs", "merkle_root"), "node", 0),
    (flip("batches", "merkle_root"), "batch", 0),
    (change("DELETE FROM batches"), "log", None),
    (change("DELETE FROM logs"), "log", None),
    (change("DELETE FROM data_keys"), "data_key", 0),
    (change_user("leaf_count = leaf_count + 2^40"), "missing", 20),
    (change_user("owner_pubkey = reverse(owner_pubkey)"), "log", None),
]
SEEN_WITH_THE_KEY = [
    (change("""UPDATE memories SET metadata = '{"n": 3}'""", ROW), "metadata", 2),
    (change("UPDATE memories SET created_at = now()", ROW), "unarchived", 2),
    (change("UPDATE batches SET tx_signature = reverse(tx_signature)"), "batch", 0),
]


def logs_for(stack, cases):
    """One log for each case, so that one audit judges them all."""
    owners = [new_owner() for _ in cases]
    for owner in owners:
        write(stack, owner, 19)
        remember(vault_of(stack), owner, "the last", idempotency_key="a request")
    return owners


def inflict(stack, owners, cases):
    for owner, (damage, _, _) in zip(owners, cases, strict=True):
        damage(stack, owner)
    return {(kind, str(o), index) for o, (_, kind, index) in zip(owners, cases, strict=True)}


def test_damage_to_anchored_logs_is_named_and_mended(stack):
    keyless = ONE_BIT + ONCE_ARCHIVED
    *owners, untouched = logs_for(stack, [*keyless, *SEEN_WITH_THE_KEY, None])
    anchor(stack)
    before = [export(stack, owner) for owner in owners]
    batches = query(stack, "SELECT id, merkle_root, tx_signature, slot FROM batches ORDER BY id")

    expected = inflict(stack, owners[: len(keyless)], keyless)
    # A swap has two rows, and a leaf count that is too high looks like writes that nobody queued.
    swapped, miscounted = owners[len(ONE_BIT) - 1], owners[len(keyless) - 2]
    expected |= {("swapped", str(swapped), 3), ("log", str(miscounted), None)}
    if stack.is_shared:  # the ledger names no owner, so without the key only the wrong one is known
        renamed = str(owners[len(keyless) - 1])
        expected ^= {("log", renamed, None), ("log", renamed[::-1], None)}
    assert named(audit(stack, key=False)) == expected
    expected = inflict(stack, owners[len(keyless) :], SEEN_WITH_THE_KEY)
    found = named(audit(stack))
    assert expected <= found
    assert {owner for _, owner, _ in found} == set(map(str, owners))

    restored, moves = restore(stack)
    assert (restored.audit.findings, moves, restored.logs) == ([], [], len(owners))
    assert restored.audit.parity and export(stack, untouched)
    assert [export(stack, owner) for owner in owners] == before
    assert batches == query(
        stack, "SELECT id, merkle_root, tx_signature, slot FROM batches ORDER BY id"
    )


def test_a_bit_flipped_before_the_sweep_is_never_anchored_and_is_found_by_search(stack):
    owners = logs_for(stack, ONE_BIT)
    before = [ids(export(stack, owner)) for owner in owners]
    expected = inflict(stack, owners, ONE_BIT)
    with pytest.raises(MoorlogError, match="damaged"):
        anchor(stack)
    assert {chain_tip(stack, owner).size for owner in owners} == {0}
    assert expected <= named(audit(stack, key=False))

    assert mend(stack) == []
    anchor(stack)
    assert [ids(export(stack, owner)) for owner in owners] == before
    last = remember(vault_of(stack), owners[3], "the last", idempotency_key="a request")
    assert last.leaf_index == 19
    lose_database(stack)
    mend(stack)
    assert [ids(export(stack, owner)) for owner in owners] == before


def test_a_stall_ends_when_its_row_is_right_again(stack):
    owner = new_owner()
    receipts = write(stack, owner, 3)
    flip_bit(stack, "memories", "iv", ROW)
    archive(stack)
    flip_bit(stack, "memories", "iv", ROW)
    assert named(audit(stack)) == {("stalled", str(owner), None)}
    mend(stack)
    anchor(stack)
    assert_all_verify(stack, owner, receipts)


def test_what_is_beyond_repair_is_named_and_only_set_aside_on_request(stack):
    garbled, deleted, large, keyless = owners = [new_owner() for _ in range(4)]
    receipts = {owner: write(stack, owner, 1) for owner in owners[:3]}
    anchor(stack)
    lost = {owner: write(stack, owner)[0] for owner in (garbled, deleted, keyless)}
    lost[large] = remember(vault_of(stack), large, "x" * SEARCH_LIMIT)
    for owner in owners[:3]:
        receipts[owner] += write(stack, owner, 1, "later")
    change("UPDATE memories SET ciphertext = 'gone'", "leaf_index = 1")(stack, garbled)
    change("DELETE FROM memories", "leaf_index = 1")(stack, deleted)
    flip("memories", "ciphertext", "leaf_index = 1")(stack, large)
    change("UPDATE data_keys SET wrapped = sha512(wrapped)")(stack, keyless)
    flip("memories", "iv", "leaf_index = 0")(stack, garbled)  # this one has a copy
    archive(stack)

    refused = stack.run("restore")
    assert refused.returncode == 1
    for owner, words in zip(
        owners,
        ["1 is damaged", "1 is in neither", "1 is damaged", "0 has no key"],
        strict=True,
    ):
        assert f"{owner}: it is damaged: memory {words}" in refused.stdout
    assert f"altered: {garbled}, index 0" not in refused.stdout
    assert query(stack, "SELECT count(*) FROM memories") == [(9,)]

    moves = mend(stack, set_aside=True)
    assert set(moves) == {
        (None, 1, None),
        *((lost[owner].id, lost[owner].leaf_index, None) for owner in (garbled, large, keyless)),
        *((later.id, 2, 1) for _, later in receipts.values()),
    }
    kept = query(stack, "SELECT contents FROM set_aside")
    assert len(kept) == 4 and r"\x676f6e65" in [each.get("ciphertext") for (each,) in kept]
    receipts[keyless] = write(stack, keyless)
    anchor(stack)
    for owner in owners:
        assert_all_verify(stack, owner, receipts[owner])


def test_damage_to_the_archive_is_named_and_mended_from_postgres(stack):
    owner, other = new_owner(), new_owner()
    api_key = api_keys.create(vault_of(stack), owner)
    for writer in (owner, owner, other):
        write(stack, writer, 2)
        anchor(stack)
    before = export(stack, owner), export(stack, other)
    first, _, second, *_, last = objects(stack)
    flip_file(first)
    second.unlink()
    last.unlink()  # it holds a finalized batch, and no memory
    flip_file(objects(stack, "keys")[0])
    objects(stack, "keys")[1].unlink()
    flip_file(stack.archive / "root-secret.json")
    flip_bit(stack, "memories", "iv", of(other, "leaf_index = 0"))

    report = audit(stack, key=False)
    assert named(report) == {
        *(("segment", str(owner), 0), ("segment", str(owner), 2), ("segment", None, None)),
        *(("key_file", None, None), ("root_secret", None, None), ("altered", str(other), 0)),
        ("unarchived", str(owner), 0),  # its memories' keys were in those two files
    }
    assert str(first.relative_to(stack.archive)) in [each.object for each in report.findings]
    assert report.finding_counts["key_file"] == 2

    mend(stack)
    assert audit(stack, key=False).ok
    lose_database(stack)
    mend(stack)
    assert (export(stack, owner), export(stack, other)) == before
    assert api_keys.owner_of(vault_of(stack), api_key.key) == owner


def test_a_log_is_pieced_together_from_both_sides(stack):
    owner = new_owner()
    for _ in range(3):
        write(stack, owner, 2)
        anchor(stack)
    before = export(stack, owner)
    objects(stack)[2].unlink()  # memories 2 and 3
    tamper(stack, "DELETE FROM memories WHERE leaf_index IN (0, 5)")
    mend(stack)
    assert export(stack, owner) == before


def test_a_segment_lost_along_with_the_database_is_never_passed_over(stack):
    owner, other = new_owner(), new_owner()
    for writer in (owner, owner, owner, other):
        write(stack, writer, 2)
        anchor(stack)
    before = export(stack, owner), export(stack, other)
    flip_file(segment := objects(stack)[2])
    lose_database(stack)

    restored, _ = restore(stack)
    assert named(restored.audit) >= {("segment", None, None), ("missing", str(owner), 2)}
    assert export(stack, other) == before[1]
    (later,) = write(stack, owner)
    assert later.leaf_index == 6
    restored, moves = restore(stack, set_aside=True)  # it is no way round what was anchored
    assert not moves and ("stalled", str(owner), None) in named(restored.audit)

    flip_file(segment)
    assert mend(stack) == []
    assert export(stack, owner)[:6] == before[0]


def test_flipped_secrets_and_digests_are_taken_from_the_other_side(stack):
    owner = new_owner()
    api_key = api_keys.create(vault_of(stack), owner)
    archive(stack)
    for column in ("master_key_id", "wrapped", "archive_public_key"):
        flip_bit(stack, "root_secret", column)
        assert named(audit(stack, key=False)) == {("root_secret", None, None)}
        mend(stack)
    flip_bit(stack, "api_keys", "digest")
    (finding,) = audit(stack).findings
    assert str(finding).startswith(f"api_key: API key {api_key.id} of {owner}")
    mend(stack)
    assert api_keys.owner_of(vault_of(stack), api_key.key) == owner

    lose_database(stack)
    flip_file(stack.archive / "root-secret.json")  # the only copy
    mend(stack)
    assert api_keys.owner_of(vault_of(stack), api_key.key) == owner
