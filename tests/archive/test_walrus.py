"""The replica, against a stand-in that has Walrus's traps. Nothing here reaches the network."""

import json
import os
import shutil
from unittest.mock import patch

import httpx2
import pytest
from click.testing import CliRunner

from moorlog.archive.walrus import blobs, client
from moorlog.auth import api_keys, tenants
from moorlog.cli import main
from moorlog.cli.init import initialise
from moorlog.crypto.keys import MasterKeys
from moorlog.daemon import audits
from moorlog.daemon.upkeep import keep_up_if_due
from moorlog.errors import InputError
from moorlog.ops.doctor import check_up
from moorlog.ops.metrics import measure
from moorlog.settings import WalrusSettings
from tests.support.archives import names, plant, sealed_by_anyone, unsigned, written_by_0_1
from tests.support.erasure import (
    confide,
    confide_as_0_1,
    erase,
    erase_all,
    erased_ids,
    renew,
    roll_out_a_new_master_key,
    rotate,
)
from tests.support.examiner import Examiner, examine
from tests.support.logs import anchor, export, new_owner, prove, query, vault_of, verify, write
from tests.support.recovery import archive, assert_all_verify, ids, lose_database, mend
from tests.support.waiting import wait_for
from tests.support.walrus import MOST_BYTES, OWNER, StandIn


@pytest.fixture
def walrus(stack, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0)
    with StandIn() as walrus:
        stack.env |= walrus.env
        yield walrus


def run(stack, *arguments, **env):
    return CliRunner().invoke(main, arguments, env=stack.env | env, catch_exceptions=False)


def compact(stack):
    done = run(stack, "compact", "--json", MOORLOG_MASTER_KEY=None)
    return json.loads(done.stdout)


def replica(stack):
    return json.loads(run(stack, "status", "--json").stdout)["walrus"]


def an_hour_passes(stack):
    query(stack, "UPDATE replica_blobs SET published_at = published_at - interval '61 minutes'")


def alarms(stack):
    return [name for (name,) in query(stack, "SELECT name FROM alarms")]


def daily_audit(stack):
    query(stack, "DELETE FROM tallies WHERE name = 'last_audit'")
    return audits.audit_if_due(stack.settings)


def restore_from(stack, blob_id, **env):
    """After the loss of both Postgres and the bucket."""
    lose_database(stack)
    shutil.rmtree(stack.archive, ignore_errors=True)
    only_reads = dict.fromkeys(("MOORLOG_WALRUS_PUBLISHER_URL", "MOORLOG_WALRUS_NODE_URL"))
    return run(stack, "restore", "--from-walrus", blob_id, "--json", **only_reads | env)


def examine_walrus(stack, walrus, master_key):
    """Someone with this master key, and every blob that was ever stored."""
    master_keys, folder = MasterKeys(bytes.fromhex(master_key)), stack.folder / os.urandom(4).hex()
    for blob in walrus.blobs.values():
        if master_keys.current_id in blob.data[:32]:
            opened = blobs.unseal(blob.data, master_keys)
            for name, data in [*opened.files.items(), *((p.name, p.data) for p in opened.pieces)]:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
    return Examiner(stack.engine, folder, master_keys)


@pytest.mark.both_kinds
def test_the_logs_outlive_the_database_and_the_bucket(stack, walrus, monkeypatch):
    monkeypatch.setattr(blobs, "BLOB_BYTES", 1_500)  # so objects are cut, and shipments are many
    monkeypatch.setattr(blobs, "NAMED_BLOBS", 2)
    assert replica(stack) is None
    owners, key = [new_owner(), new_owner()], api_keys.create(vault_of(stack), new_owner())
    receipts = {owner: [] for owner in owners}
    for _ in range(2):
        for owner in owners:
            receipts[owner] += write(stack, owner, 4, str(len(receipts[owner])))
            anchor(stack)
        plant(stack, "segments/2020/01/01/0", unsigned(sealed_by_anyone(stack, {})))
        assert compact(stack)["blobs"] > 1
    newest, before = replica(stack)["blobId"], [export(stack, owner) for owner in owners]
    assert newest == walrus.bills[-1][0] and newest in run(stack, "status").stdout
    assert {(it.is_deletable, it.end_epoch, it.owner) for it in walrus.blobs.values()} == {
        (False, walrus.epoch + 26, OWNER)
    }
    public = b"".join(blob.data for blob in walrus.blobs.values())
    assert b"segments/" not in public and b"wrapped" not in public

    done = restore_from(stack, newest)
    assert done.exit_code == 0, done.output
    assert json.loads(done.stdout)["walrus"]["blobs"] == len(walrus.blobs)
    assert [export(stack, owner) for owner in owners] == before
    assert not any("2020" in name for name in names(stack))
    assert api_keys.owner_of(vault_of(stack), key.key)

    # What the chain has, and Walrus does not, is named.
    write(stack, owners[0], 3, "newer")
    write(stack, stranger := new_owner())
    anchor(stack)
    done = restore_from(stack, newest)
    found = json.loads(done.stdout)["audit"]["findings"]
    named = {(it["kind"], it["owner"], it["leafIndex"], it["count"]) for it in found}
    if stack.is_shared:  # there the chain has only the ledger's length
        assert "of the" in next(it["detail"] for it in found if it["kind"] == "ledger")
    else:
        assert named >= {("diverged", str(owners[0]), 8, 3), ("diverged", str(stranger), 0, 1)}
    assert done.exit_code == 1 and ids(export(stack, owners[0])) == ids(receipts[owners[0]])
    assert all(verify(stack, prove(stack, owner, 7)) for owner in owners)


def test_blobs_go_hourly_or_when_full_and_nothing_goes_twice(stack, walrus, monkeypatch):
    def published_after(sweeps):
        for _ in range(sweeps):
            write(stack, owner, 1, os.urandom(8).hex())
            archive(stack)
        return keep_up_if_due(stack.settings).blobs

    owner = new_owner()
    assert [published_after(2), published_after(1), published_after(1)] == [1, 0, 0]
    an_hour_passes(stack)
    assert [published_after(1), published_after(0)] == [1, 0]
    an_hour_passes(stack)
    assert published_after(0) == 0 and len(names(stack)) == 2  # packs of packs are not new
    assert published_after(1) == 1
    monkeypatch.setattr(blobs, "BLOB_BYTES", 4_000)
    plant(stack, "segments/2020/01/01/0", bytes(5_000))  # junk fills no blob
    assert [published_after(1), published_after(5)] == [0, 2]
    assert len(walrus.bills) == len(walrus.blobs) == 5


def test_beat_has_a_worker_without_the_master_key_pack_and_publish(stack, walrus):
    receipts = write(stack, owner := new_owner())
    anchor(stack)
    env = {"MOORLOG_MASTER_KEY": None, "MOORLOG_AUDIT_INTERVAL": "0.5"}
    daemons = stack.spawn("worker", "--concurrency", 1, env=env), stack.spawn("beat", env=env)
    wait_for(
        lambda: '"walrus_audited"' in (logged := daemons[0].output()) and "replicated" in logged
    )
    (blob_id,) = walrus.blobs
    assert blob_id in daemons[0].output() and len(names(stack, "segments")) == 1
    assert blob_id in httpx2.get(stack.env["MOORLOG_METRICS_URL"]).text
    for each in daemons:
        each.kill()
    assert restore_from(stack, blob_id).exit_code == 0
    assert_all_verify(stack, owner, receipts)


def test_no_blob_is_too_large_for_a_publisher():
    objects = [("a", bytes(13 * 1024 * 1024)), *((f"{n:0100}", b"x") for n in range(80_000))]
    links = [blobs.Link(2**40, "x" * 43, bytes(32))] * blobs.NAMED_BLOBS
    cut = list(blobs.cut(objects))
    for pieces in cut:
        blob = blobs.Blob(2**40, links, {"file": bytes(2_000)}, pieces)
        assert len(blobs.seal(blob, bytes(8), bytes(32))) < MOST_BYTES
    assert sum(len(piece.data) for pieces in cut for piece in pieces) == 13 * 1024 * 1024 + 80_000


def stored_but_lost_on_the_way_back(truth):
    truth()
    return 504, b""


def stored_as(change):
    def answer(truth):
        return 200, json.loads(change(json.dumps(truth()[1])))

    return answer


def test_a_publishers_faults_are_tried_again_or_raise_an_alarm_and_nothing_is_paid_twice(
    stack, walrus
):
    receipts = write(stack, owner := new_owner())
    anchor(stack)
    for faults in (
        [451],
        [413],
        [500] * client._TRIES,
        [lambda truth: (200, {"markedInvalid": {"blobId": "x" * 43}})],
        [lambda truth: (200, b"<html>")],
        [stored_as(lambda text: text.replace('"deletable": false', '"deletable": true'))],
        [stored_as(lambda text: text.replace("endEpoch", "end_epoch"))],
    ):
        walrus.faults["publisher"].extend(faults)
        done = keep_up_if_due(stack.settings)
        assert done.problems and "127.0.0.1" not in done.problems[0]
        assert alarms(stack) == ["walrus_unavailable"] and replica(stack) is None
    walrus.faults["publisher"].extend([429, stored_but_lost_on_the_way_back, 504])
    walrus.faults["aggregator"].append(503)
    assert keep_up_if_due(stack.settings).problems == [] == alarms(stack)
    assert len(walrus.bills) == 1
    assert restore_from(stack, replica(stack)["blobId"]).exit_code == 0
    assert_all_verify(stack, owner, receipts)


def test_a_blob_counts_only_once_it_is_read_back_and_an_outage_holds_up_nothing(stack, walrus):
    receipts = write(stack, owner := new_owner())
    anchor(stack)
    walrus.faults["aggregator"].append(lambda truth: (200, b"other bytes"))
    assert compact(stack)["problems"] and replica(stack) is None
    for service in ("aggregator", "node", "publisher"):
        walrus.down.add(service)
        receipts += write(stack, owner, 1, service)
        assert run(stack, "sweep", "--inline", "--wait").exit_code == 0
        done = compact(stack)
        assert done["packs"] and done["problems"] and alarms(stack) == ["walrus_unavailable"]
    report = daily_audit(stack)
    assert report.ok and [each.kind for each in report.warnings] == ["walrus_unchecked"]
    assert [it.verdict for it in check_up(stack.env, ["walrus"])] == ["failed"]
    assert len(walrus.bills) == 1

    # That blob is lost before it was ever read, so after an hour what it held is sent again.
    walrus.down.clear()
    walrus.blobs.clear()
    assert compact(stack)["problems"] and len(walrus.bills) == 1
    an_hour_passes(stack)
    compact(stack)
    assert compact(stack)["problems"] == [] == alarms(stack)
    assert [it.verdict for it in check_up(stack.env, ["walrus"])] == ["ok"]
    assert restore_from(stack, replica(stack)["blobId"]).exit_code == 0
    assert_all_verify(stack, owner, receipts)


def test_blobs_are_renewed_in_time_and_the_audit_fails_if_they_are_not(stack, walrus):
    owner, first_end = new_owner(), walrus.epoch + 26
    for _ in range(2):
        write(stack, owner, 1, str(walrus.epoch))
        anchor(stack)
        compact(stack)
        walrus.epoch += 10
    first, second = walrus.blobs
    report = daily_audit(stack)
    assert report.ok and report.walrus.blobs_by_end == {first_end: 1, first_end + 10: 1}
    assert keep_up_if_due(stack.settings).renewed == 0

    walrus.epoch = first_end - 4  # the workers have been away
    assert daily_audit(stack).ok
    walrus.epoch += 1
    assert [(it.kind, it.object) for it in daily_audit(stack).findings] == [
        ("walrus", f"blob {first}")
    ]
    with stack.engine.connect() as db:
        found = next(each for each in measure(db) if each.name == "moorlog_audit_findings")
    assert {it.labels["kind"]: it.value for it in found.samples}["walrus"] == 1
    failed = run(stack, "audit")
    assert failed.exit_code == 1 and first in failed.stdout and "restore" not in failed.stdout

    walrus.faults["publisher"].append(451)
    assert first in keep_up_if_due(stack.settings).problems[0]
    assert keep_up_if_due(stack.settings).renewed == 1 and daily_audit(stack).ok
    assert walrus.blobs[first].end_epoch == walrus.epoch + 26 and len(walrus.blobs) == 2
    walrus.blobs[second].end_epoch += 20  # its owner extends it
    walrus.epoch += 10
    assert keep_up_if_due(stack.settings).renewed == 0 and len(walrus.bills) == 3


def test_a_lost_blob_is_named_and_a_new_replica_takes_over(stack, walrus):
    owners = [new_owner() for _ in range(3)]
    for owner in owners:
        write(stack, owner)
        anchor(stack)
        compact(stack)
    _, lost, old_head = walrus.blobs
    walrus.blobs[lost].end_epoch = walrus.epoch
    (finding,) = daily_audit(stack).findings  # although the CDN still serves it
    assert finding.object == f"blob {lost}" and "lapsed" in finding.detail
    walrus.flush_cdn()
    assert keep_up_if_due(stack.settings).blobs == 1 and daily_audit(stack).ok
    new_head = replica(stack)["blobId"]

    done = restore_from(stack, old_head)
    assert done.exit_code == 1 and json.loads(done.stdout)["walrus"]["lostBlobs"] == [lost]
    assert query(stack, "SELECT count(*) FROM memories") == [(2,)]
    assert restore_from(stack, new_head).exit_code == 0
    assert all(len(export(stack, owner)) == 1 for owner in owners)


def test_an_erasure_reaches_walrus_at_the_next_rotation(stack, walrus):
    vault, old_key = vault_of(stack), stack.env["MOORLOG_MASTER_KEY"]
    tenants.create(vault, "acme")
    namespace = tenants.open_namespace(vault, "acme")
    owner, ada = new_owner(), tenants.register(vault, namespace, ["ada"])["ada"]
    name = namespace.encrypt_name(vault.secret, "ada").encrypted
    kept, doomed, late = (confide(stack, owner) for _ in range(3))
    confide(stack, ada)
    anchor(stack)
    compact(stack)
    erase(stack, owner, doomed)
    erase_all(stack, ada)
    anchor(stack)
    compact(stack)
    thief, old_head = examine_walrus(stack, walrus, old_key), replica(stack)["blobId"]
    assert thief.finds(owner, doomed) == {"its key"} and thief.holds(name)
    assert restore_from(stack, old_head).exit_code == 0  # and yet a restore erases it again
    assert erased_ids(stack, owner) == {doomed.id} and not examine(stack).finds(owner, doomed)
    compact(stack)

    erase(stack, owner, late)  # and no worker runs until the rotation has ended
    roll_out_a_new_master_key(stack)
    with pytest.raises(KeyboardInterrupt):
        rotate(stack, interrupt_at("Rewrapping the archive"))
    assert "rotate master-key" in compact(stack)["paused"]
    assert "Walrus" in run(stack, "rotate", "master-key").stdout
    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]
    assert "erasures" in compact(stack)["paused"] and not replica(stack)["isUnderCurrentKey"]
    anchor(stack)
    assert compact(stack)["blobs"] == 1 and replica(stack)["isUnderCurrentKey"]

    thief = examine_walrus(stack, walrus, stack.env["MOORLOG_MASTER_KEY"])
    assert thief.finds(owner, kept) and not thief.holds(name)
    assert not thief.finds(owner, doomed) and not thief.finds(owner, late)
    assert query(stack, "SELECT count(*) FROM replica_blobs") == [(1,)]  # the old ones may lapse
    new_head = replica(stack)["blobId"]
    refused = restore_from(stack, old_head)
    assert refused.exit_code == 1 and "MOORLOG_MASTER_KEY" in refused.output
    assert not stack.archive.exists()
    assert restore_from(stack, new_head).exit_code == 0
    assert erased_ids(stack, owner) == {doomed.id, late.id}
    assert export(stack, owner)[0].content == kept.content


def test_a_replica_that_was_begun_in_the_middle_of_a_rotation_is_replaced(stack, walrus):
    receipts = write(stack, owner := new_owner())
    anchor(stack)
    roll_out_a_new_master_key(stack)
    with pytest.raises(KeyboardInterrupt):
        rotate(stack, interrupt_at("Rewrapping Postgres"))
    lose_database(stack)
    vault_of(stack)  # the API starts, and the workers, before anyone has run a restore
    assert compact(stack)["blobs"] == 1
    mend(stack)
    assert rotate(stack).is_replica_behind
    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]
    compact(stack)
    assert restore_from(stack, replica(stack)["blobId"]).exit_code == 0
    assert_all_verify(stack, owner, receipts)


def interrupt_at(fatal_stage):
    def on_progress(stage, *_):
        if stage == fatal_stage:
            raise KeyboardInterrupt

    return on_progress


def test_what_0_1_wrote_goes_there_only_once_it_is_converted(stack, walrus):
    with written_by_0_1(stack):
        old = confide_as_0_1(stack, owner := new_owner())
        anchor(stack)
    initialise(stack.settings)
    unswept, new = confide_as_0_1(stack, owner), confide(stack, other := new_owner())
    anchor(stack)
    confide(stack, other)
    anchor(stack)
    query(stack, "UPDATE segments SET is_old = false")  # the objects themselves say so too
    assert compact(stack)["blobs"] == 1
    query(stack, "UPDATE segments SET is_old = true WHERE name = (SELECT min(name) FROM segments)")

    def on_walrus():
        with patch.object(Examiner, "_read_database"):
            return examine_walrus(stack, walrus, stack.env["MOORLOG_MASTER_KEY"])

    assert not on_walrus().finds(owner, old) and not on_walrus().finds(owner, unswept)
    assert not on_walrus().derives_old_salts()
    assert "moorlog reencrypt" in run(stack, "status").stdout and renew(stack).problems == []
    compact(stack)
    assert on_walrus().finds(owner, old) == {"its key"}
    assert restore_from(stack, replica(stack)["blobId"]).exit_code == 0
    assert_all_verify(stack, owner, [old, unswept])
    assert export(stack, other)[0].content == new.content


def test_a_wrong_key_in_postgres_publishes_nothing_and_wrong_input_is_refused(stack, walrus):
    write(stack, new_owner())
    anchor(stack)
    query(stack, "UPDATE root_secret SET replica_key = sha256(replica_key)")
    assert "moorlog restore" in compact(stack)["problems"][0] and not walrus.bills
    assert run(stack, "restore").exit_code == 0 and compact(stack)["blobs"] == 1

    (blob,) = walrus.blobs.values()
    blob.data = blob.data[:-1] + bytes([blob.data[-1] ^ 1])
    for blob_id, exit_code, words in [
        (replica(stack)["blobId"], 1, "damaged or forged"),
        ("A" * 43, 1, "no blob"),
        ("../health", 2, "blob id"),
    ]:
        refused = run(stack, "restore", "--from-walrus", blob_id)
        assert refused.exit_code == exit_code and words in refused.output
    for name, value in [("NODE_URL", ""), ("EPOCHS", "54"), ("EPOCHS", "5"), ("OWNER", "me")]:
        with pytest.raises(InputError, match=f"MOORLOG_WALRUS_{name}"):
            WalrusSettings.of(stack.env | {f"MOORLOG_WALRUS_{name}": value})
