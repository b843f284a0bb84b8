"""What someone can do who writes to the bucket, or to Postgres, but has no key."""

import json
import os
import shutil
from datetime import UTC, datetime
from itertools import count
from uuid import uuid4

import msgspec
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from moorlog.anchoring.sweep import sweep
from moorlog.archive import formats, ledger, objects
from moorlog.archive.objects import Archive
from moorlog.auth import api_keys
from moorlog.cli import main
from moorlog.cli.init import initialise
from moorlog.errors import ArchiveError
from moorlog.store import deployment
from tests.support.archives import (
    failing_write,
    names,
    passed_over,
    plant,
    sealed_by_anyone,
    segments_of,
    unsigned,
    written_by_0_1,
)
from tests.support.erasure import confide, confide_as_0_1, roll_out_a_new_master_key, rotate
from tests.support.logs import anchor, context_of, new_owner, query, vault_of, write
from tests.support.recovery import (
    assert_all_verify,
    audit,
    back_up,
    flip_file,
    lose_database,
    mend,
    named,
    restore,
)

LONG_AGO = "segments/2020/01/01/000000.00000"
NOW = datetime.now(UTC)


def forged_segment(stack, live_key, owner):
    """It makes a stranger known, disables a live key, and suspends its owner."""
    keys = [
        formats.ApiKey("stranger", str(new_owner()), bytes(32), NOW, None),
        formats.ApiKey(live_key.id, str(owner), bytes(32), NOW, NOW),
    ]
    suspension = formats.Suspension(uuid4(), str(owner), NOW, None)
    return sealed_by_anyone(stack, formats.Segment(api_keys=keys, suspensions=[suspension]))


def assert_not_believed(stack, live_key, owner):
    assert api_keys.owner_of(vault_of(stack), live_key.key) == owner
    assert query(stack, "SELECT id FROM api_keys") == [(live_key.id,)]
    assert query(stack, "SELECT FROM suspensions") == []


def a_log_of_0_1(stack):
    with written_by_0_1(stack):
        key = api_keys.create(vault_of(stack), owner := new_owner())
        memories = [confide_as_0_1(stack, owner), confide_as_0_1(stack, owner)]
        anchor(stack)
    return owner, key, memories


@pytest.mark.shared
def test_forgeries_are_named_left_out_and_stop_nothing(stack):
    key = api_keys.create(vault_of(stack), owner := new_owner())
    receipts = write(stack, owner, 2)
    anchor(stack)
    sealed = forged_segment(stack, key, owner)
    contents, forger = formats.Contents([formats.Part(sealed)]), Archive(None, b"", os.urandom(32))
    forgeries = [
        lambda stem: unsigned(sealed),
        lambda stem: forger.frame(stem, contents),
        lambda stem: unsigned(sealed_by_anyone(stack, {"runs": 7})),
        lambda stem: b"moorlog\x09 and nothing else",
        lambda stem: b"",
        lambda stem: (
            stack.archive / names(stack, "segments")[-1]
        ).read_bytes(),  # under a new name
    ]
    planted = {
        plant(stack, f"{LONG_AGO}{n}", make(f"{LONG_AGO}{n}")) for n, make in enumerate(forgeries)
    }
    key_list = unsigned(sealed_by_anyone(stack, formats.KeyList([])))
    planted.add(key_file := plant(stack, "keys/2020/01/01/000000.000000", key_list))
    if stack.is_shared:
        with stack.engine.connect() as db:
            stem = f"{ledger.folder_of(deployment.read(db))}/000000/000000000000"
        planted.add(plant(stack, stem, forger.frame(stem, contents)))

    for has_key in (True, False):
        report = audit(stack, has_key)
        assert report.ok and passed_over(report) == planted
    for name, field in [
        (formats.CLAIM_NAME, "deployment"),
        (formats.ERASURE_KEY_NAME, "public_key"),
    ]:
        found = json.loads((stack.archive / name).read_bytes())
        is_claim = field == "deployment"
        found[field] = found[field] | {"registry": str(new_owner())} if is_claim else "AAAA"
        (stack.archive / name).write_text(json.dumps(found))
    receipts += write(stack, owner, 1, "later")
    anchor(stack)
    assert [each.object for each in audit(stack, key=False).findings] == [formats.ERASURE_KEY_NAME]

    lose_database(stack)
    restored, _ = restore(stack)
    assert restored.audit.ok and passed_over(restored.audit) == planted and not restored.vouched
    assert_not_believed(stack, key, owner)
    assert_all_verify(stack, owner, receipts)
    roll_out_a_new_master_key(stack)
    assert rotate(stack).problems == []
    assert (stack.archive / key_file).read_bytes() == key_list


def test_one_key_file_in_the_place_of_another_is_damage(stack):
    memories = []
    for _ in range(2):
        memories.append(confide(stack, owner := new_owner()))
        anchor(stack)
    first, second = names(stack, "keys")
    shutil.copy(stack.archive / first, stack.archive / second)
    (finding, *_) = audit(stack, key=False).findings
    assert (finding.kind, finding.object) == ("key_file", second) and "signed" in finding.detail
    mend(stack)
    lose_database(stack)
    mend(stack)
    assert_all_verify(stack, owner, memories[1:])


@pytest.mark.parametrize("key", ["sha256(signing_key)", "NULL"])
def test_postgres_alone_cannot_have_the_workers_sign_what_a_restore_would_refuse(stack, key):
    receipts = write(stack, owner := new_owner())
    query(stack, f"UPDATE root_secret SET signing_key = {key}")
    with context_of(stack) as context:
        sweep(context)
    assert query(stack, "SELECT name FROM alarms") == [("archive_unavailable",)]
    assert names(stack) == [] and query(stack, "SELECT FROM batches") == []
    for has_key in (True, False):
        assert named(audit(stack, has_key)) == {("root_secret", None, None)}
    mend(stack)
    anchor(stack)
    assert_all_verify(stack, owner, receipts)


def test_an_archive_that_never_met_the_upgrade_restores_and_malformed_objects_are_named(stack):
    owner, key, memories = a_log_of_0_1(stack)
    real = len(names(stack))
    memory = formats.Memory(bytes(32), 1, bytes(12), b"", b"{}")
    api_key = formats.ApiKey("id", str(owner), b"", NOW, None)
    malformed = [
        {"runs": 7},
        formats.Segment(api_keys=[replace(api_key, id="\0")]),
        formats.Segment(api_keys=[replace(api_key, created_at=datetime(2020, 1, 1))]),
        formats.Segment(batches=[formats.Batch(uuid4(), 0, 2**63, b"", None, None)]),
        *(
            formats.Segment(
                runs=[formats.Run(str(owner), None, None, [formats.Row(2, 0, NOW, it)])]
            )
            for it in (replace(memory, iv=b""), replace(memory, metadata=b'{"a":"\\u0000"}'))
        ),
    ]
    planted = {
        plant(stack, f"{LONG_AGO}0", unsigned(sealed_by_anyone(stack, it))) for it in malformed
    }
    report = audit(stack)
    assert report.ok and passed_over(report) == planted
    for each in (report, audit(stack, key=False)):
        assert "unsigned_archive" in [warning.kind for warning in each.warnings]

    lose_database(stack)
    restored, _ = restore(stack)
    assert restored.audit.ok and restored.vouched == real + len(planted)
    assert {each.kind for each in restored.audit.warnings} == {"foreign_object"}
    assert_all_verify(stack, owner, memories)
    plant(stack, f"{LONG_AGO}1", unsigned(forged_segment(stack, key, owner)))
    lose_database(stack)
    mend(stack)
    assert_not_believed(stack, key, owner)


def test_the_upgrade_can_fail_at_any_write_and_no_worker_writes_before_its_end(stack):
    """A write that did not happen leaves the same as the one before it that did."""
    owner, _, memories = a_log_of_0_1(stack)
    memories.append(confide(stack, owner))
    before, saved = names(stack), shutil.copytree(stack.archive, stack.folder / "saved")
    for step in count():
        with context_of(stack) as context:
            sweep(context)
        assert names(stack) == before
        assert "moorlog init" in query(stack, "SELECT detail FROM alarms")[0].detail
        assert passed_over(audit(stack)) == set()  # so a restore would now lose nothing
        shutil.rmtree(stack.archive)
        shutil.copytree(saved, stack.archive)
        with failing_write(step, happens=True):
            try:
                initialise(stack.settings)
                break
            except ArchiveError:
                continue
    assert step >= 4
    anchor(stack)
    lose_database(stack)
    mend(stack)
    assert_all_verify(stack, owner, memories)


def test_once_it_is_vouched_for_no_forgery_passes_as_0_1s(stack):
    owner, key, memories = a_log_of_0_1(stack)
    backup, old_secret = back_up(stack), (stack.archive / formats.SECRET_NAME).read_bytes()
    initialise(stack.settings)
    confide(stack, new_owner())
    anchor(stack)
    forged = plant(stack, f"{LONG_AGO}0", unsigned(forged_segment(stack, key, owner)))
    initialise(stack.settings)  # it vouches only once
    saved = shutil.copytree(stack.archive, stack.folder / "saved")
    files = [formats.VOUCHED_NAME, formats.CLAIM_NAME, formats.ERASURE_KEY_NAME]
    signed = [it for it in names(stack) if not objects.is_unsigned((saved / it).read_bytes())]

    # The forger removes every sign of the upgrade but one.
    for kept in (formats.SECRET_NAME, signed[0], *files):
        for name in {*files, *signed} - {kept}:
            (stack.archive / name).unlink()
        if kept != formats.SECRET_NAME:
            (stack.archive / formats.SECRET_NAME).write_bytes(old_secret)
        lose_database(stack, backup)
        assert forged in passed_over(audit(stack))
        shutil.copytree(saved, stack.archive, dirs_exist_ok=True)

    (stack.archive / formats.SECRET_NAME).write_bytes(old_secret)
    lose_database(stack)
    assert passed_over(restore(stack)[0].audit) == {forged}
    assert_not_believed(stack, key, owner)
    assert_all_verify(stack, owner, memories)


def test_if_the_list_is_lost_with_postgres_the_operator_can_vouch_again(stack):
    owner, _, memories = a_log_of_0_1(stack)
    initialise(stack.settings)
    flip_file(stack.archive / formats.VOUCHED_NAME)
    lose_database(stack)
    refused = CliRunner().invoke(main, ["restore"], env=stack.env)
    assert refused.exit_code == 1 and "--trust-unsigned" in refused.output
    done = CliRunner().invoke(main, ["restore", "--trust-unsigned"], env=stack.env)
    assert done.exit_code == 0 and "on trust" in done.output
    assert_all_verify(stack, owner, memories)
    assert sum(len(run.rows) for each in segments_of(stack) for run in each.runs) == 2


def test_no_changed_bit_passes_and_none_raises_anything_but_damage():
    archive, name = Archive(None, b"", bytes(32)), "keys/a-" + "0" * 64
    contents = formats.Contents([formats.Part(b"sealed", {b"tag": b"key"})], ["keys/b"], True)
    data = archive.frame(name, contents)
    assert archive.unframe(name, data) == contents
    for at in range(len(data) - 32):
        body = data[:at] + bytes([data[at] ^ 4]) + data[at + 1 : -32]
        with pytest.raises(objects.ForeignError):  # the forger mends the hash
            archive.unframe(name, body + objects.sha256(body).digest())
    assert msgspec.msgpack.decode(data[8:-64])["replaces"] == ["keys/b"]
