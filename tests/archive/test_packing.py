"""Packing loses nothing, and keeps nothing that was erased, whatever happens beside it."""

import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event
from unittest.mock import patch
from uuid import uuid4

import pytest
from click.testing import CliRunner
from sqlalchemy import event
from sqlalchemy.exc import DBAPIError

from moorlog.anchoring.sweep import sweep
from moorlog.archive import key_file, packing, segment
from moorlog.archive.bucket import Listed, _Folder, open_bucket
from moorlog.archive.formats import Contents, Part
from moorlog.archive.key_file import KeyFile, MemoryKey
from moorlog.archive.objects import is_pack
from moorlog.audit.session import open_session
from moorlog.cli import main
from moorlog.cli.init import initialise
from moorlog.crypto.keys import RootSecret
from moorlog.daemon import audits
from moorlog.daemon.upkeep import keep_up_if_due
from moorlog.errors import ArchiveError
from moorlog.ops.upkeep import keep_up
from tests.support.archives import (
    compact,
    failing_write,
    names,
    passed_over,
    plant,
    sealed_by_anyone,
    unsigned,
    written_by_0_1,
)
from tests.support.erasure import (
    confide,
    confide_as_0_1,
    erase,
    erased_ids,
    renew,
    roll_out_a_new_master_key,
    rotate,
)
from tests.support.examiner import examine
from tests.support.logs import anchor, context_of, export, new_owner, query
from tests.support.recovery import (
    archive,
    assert_all_verify,
    audit,
    back_up,
    flip_file,
    ids,
    lose_database,
    mend,
    site_of,
)


def in_as_many_sweeps(stack, owner, number):
    memories = []
    for _ in range(number):
        memories.append(confide(stack, owner))
        archive(stack)
    return memories


def erase_in_the_archive(stack, owner, memory):
    erase(stack, owner, memory)
    with context_of(stack) as context:
        sweep(context)
    assert query(stack, "SELECT FROM erasure_orders") == []


def assert_only_these_are_gone(stack, owner, memories, gone):
    examiner = examine(stack)
    assert [it.id for it in memories if not examiner.finds(owner, it)] == [
        it.id for it in memories if it in gone
    ]


def assert_all_comes_back(stack, owner):
    anchor(stack)
    before = export(stack, owner)
    lose_database(stack)
    assert mend(stack) == [] and export(stack, owner) == before


@pytest.mark.shared
def test_a_packed_archive_is_audited_erased_rotated_and_restored(stack):
    owner, memories = new_owner(), []
    for _ in range(4):
        memories.append(confide(stack, owner))
        anchor(stack)
    loose = len(names(stack))
    without_key = stack.env | {"MOORLOG_MASTER_KEY": None}
    done = json.loads(CliRunner().invoke(main, ["compact", "--json"], env=without_key).stdout)
    assert (done["objects"], done["packs"]) == (loose, 3)
    assert len(names(stack)) == done["packs"] and compact(stack).packs == 0
    for table in ("segments", "key_files", "key_places"):
        assert query(stack, f"SELECT count(*) FROM {table}") == [(1,)]
    assert audit(stack).ok and audit(stack, key=False).ok
    assert_only_these_are_gone(stack, owner, memories, [])

    erase_in_the_archive(stack, owner, memories[1])
    assert_only_these_are_gone(stack, owner, memories, memories[1:2])
    roll_out_a_new_master_key(stack)
    assert rotate(stack).problems == []
    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]
    assert_all_comes_back(stack, owner)
    erase_in_the_archive(stack, owner, memories[2])  # the restore has noted where the keys are
    assert_only_these_are_gone(stack, owner, memories, memories[1:3])


@pytest.mark.parametrize("happens", [False, True], ids=["unwritten", "written"])
def test_each_write_to_the_bucket_can_fail(stack, happens):
    owner, memories, gone, kinds = new_owner(), [], [], []
    for step in count():
        memories += in_as_many_sweeps(stack, owner, 3)
        with failing_write(step, happens) as failed:
            problems = compact(stack).problems
        assert query(stack, "SELECT name FROM alarms") == [("packing_failed",)] * len(problems)
        if not failed:
            break
        kinds += failed
        gone.append(memories[-3])
        erase_in_the_archive(stack, owner, gone[-1])
        assert_only_these_are_gone(stack, owner, memories, gone)
        assert audit(stack, key=bool(step % 2)).findings == []
        assert compact(stack).problems == [] and all(map(is_pack, names(stack)[:1]))
        assert query(stack, "SELECT count(*) FROM segments") == [(len(names(stack, "segments")),)]
        assert query(stack, "SELECT count(*) FROM key_files") == [(len(names(stack, "keys")),)]
    assert kinds[:5] == ["delete", "put", "delete", "put", "delete"]
    assert_only_these_are_gone(stack, owner, memories, gone)
    assert_all_comes_back(stack, owner)


@pytest.mark.parametrize("then", ["packing", "a restore", "the loss of Postgres"])
def test_a_kill_before_a_commit_leaves_packs_that_erasures_find(stack, then):
    def die(db):
        if not any(stack.archive.joinpath(name).exists() for name in loose if folder in name):
            raise KeyboardInterrupt

    owner, memories = new_owner(), []
    for folder in ("keys/", "segments/"):  # noqa: B007
        memories += in_as_many_sweeps(stack, owner, 3)
        loose = [name for name in names(stack) if not is_pack(name)]
        event.listen(stack.engine, "commit", die)
        with pytest.raises(KeyboardInterrupt):
            compact(stack)
        event.remove(stack.engine, "commit", die)
        assert audit(stack, key=False).findings == []
        if then == "the loss of Postgres":
            lose_database(stack)
        compact(stack) if then == "packing" else mend(stack)
        erase_in_the_archive(stack, owner, memories[-2])
        assert_only_these_are_gone(stack, owner, memories, memories[1::3])
        assert audit(stack).findings == []


def test_a_pack_that_lands_after_an_erasure_brings_no_key_back_for_long(stack):
    memories, late = in_as_many_sweeps(stack, owner := new_owner(), 3), []

    def time_out(bucket, name, data, replace):
        late.append((name, data))
        raise ArchiveError("the archive can't be used: timed out")

    with patch.object(_Folder, "put", time_out):
        assert compact(stack).problems
    erase_in_the_archive(stack, owner, memories[0])
    open_bucket(stack.settings.archive_url).put(*late[0])
    assert_only_these_are_gone(stack, owner, memories, [])
    compact(stack)
    assert_only_these_are_gone(stack, owner, memories, memories[:1])


def test_beside_writes_erasures_and_audits(stack):
    owner, memories, gone, enough = new_owner(), [], [], Event()

    def keep(work):
        while not enough.wait(0.01):
            work()

    def write_and_erase():
        memories.extend(in_as_many_sweeps(stack, owner, 2))
        gone.append(choices.choice([each for each in memories if each not in gone]))
        erase(stack, owner, gone[-1])
        anchor(stack)

    choices, packs = random.Random(1), 0
    with ThreadPoolExecutor() as pool:
        audits_found = []
        busy = [
            pool.submit(keep, write_and_erase),
            pool.submit(
                keep, lambda: (audits_found.extend(audit(stack).findings), enough.wait(0.3))
            ),
        ]
        try:
            while packs < 8 and not any(each.done() for each in busy):
                packs += compact(stack).packs
                enough.wait(0.1)
        finally:
            enough.set()
    assert [each.result() for each in busy] == [None, None] and audits_found == []
    assert_only_these_are_gone(stack, owner, memories, gone)
    assert_all_comes_back(stack, owner)


def test_a_backup_from_before_the_packing_erases_in_the_packs_and_is_restored(stack):
    memories = in_as_many_sweeps(stack, owner := new_owner(), 3)
    backup, others = back_up(stack), in_as_many_sweeps(stack, other := new_owner(), 2)
    compact(stack)
    lose_database(stack, backup)
    assert audit(stack, key=False).finding_counts.keys().isdisjoint(["segment", "key_file"])
    erase(stack, owner, memories[0])
    anchor(stack)
    assert_only_these_are_gone(stack, owner, memories, memories[:1])
    assert mend(stack) == []
    assert query(stack, "SELECT FROM begun_key_files") == []
    erase_in_the_archive(stack, other, others[1])
    assert_only_these_are_gone(stack, other, others, others[1:])


def test_nothing_that_is_done_to_postgres_makes_it_lose_an_object(stack):
    memories = in_as_many_sweeps(stack, owner := new_owner(), 4)
    anchor(stack)
    put = _Folder.put

    def lose_the_locks_and_let_another_pack(bucket, *arguments, **options):
        put(bucket, *arguments, **options)
        held = "SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database"
        held += " WHERE locktype = 'advisory' AND datname = current_database()"
        query(stack, f"SELECT pg_terminate_backend(pid, 5000) FROM ({held} GROUP BY 1) holders")
        with patch.object(_Folder, "put", put):
            compact(stack)

    with (
        patch.object(_Folder, "put", lose_the_locks_and_let_another_pack),
        pytest.raises(DBAPIError),
    ):
        compact(stack)
    for members in (names(stack), [f"{name}.gone" for name in names(stack)]):
        memories += in_as_many_sweeps(stack, owner, 2)
        query(stack, "DELETE FROM key_files; DELETE FROM key_places; DELETE FROM segments")
        for name in members + names(stack)[1::2]:
            query(stack, "INSERT INTO key_files VALUES (:name) ON CONFLICT DO NOTHING", name=name)
        compact(stack)
    assert_all_comes_back(stack, owner)
    assert_all_verify(stack, owner, memories)


def test_what_is_corrupt_or_forged_is_left_as_it_is_and_a_bad_pack_is_mended(stack):
    memories = in_as_many_sweeps(stack, owner := new_owner(), 5)
    flip_file(stack.archive / (corrupt := names(stack, "segments")[2]))
    forged = plant(stack, "keys/2020/01/01/0.pack", unsigned(sealed_by_anyone(stack, {"keys": []})))
    query(stack, "INSERT INTO key_files VALUES (:name)", name=forged)
    assert compact(stack).packs == 3
    assert [name for name in names(stack) if not is_pack(name)] == [corrupt]
    query(stack, "DELETE FROM key_files WHERE name = :name", name=forged)
    assert passed_over(audit(stack)) == {forged}

    spoilt = {corrupt, names(stack, "segments")[0], names(stack, "keys")[1]}
    for name in spoilt - {corrupt}:
        flip_file(stack.archive / name)
    assert {each.object for each in audit(stack, key=False).findings} - {None} == spoilt
    mend(stack)
    assert_all_comes_back(stack, owner)
    assert ids(export(stack, owner)) == ids(memories)


def test_what_0_1_wrote_is_packed_apart_and_then_converted(stack):
    owner, old = new_owner(), []
    with written_by_0_1(stack):
        for _ in range(2):
            old.append(confide_as_0_1(stack, owner))
            anchor(stack)
    initialise(stack.settings)
    new = in_as_many_sweeps(stack, owner, 2)
    compact(stack)
    assert query(stack, "SELECT is_old FROM segments ORDER BY name") == [(True,), (False,)]
    assert_all_comes_back(stack, owner)
    assert renew(stack).problems == [] and query(stack, "SELECT FROM segments WHERE is_old") == []
    erase_in_the_archive(stack, owner, old[0])
    compact(stack)
    assert_only_these_are_gone(stack, owner, old + new, old[:1])
    assert_all_comes_back(stack, owner)
    assert erased_ids(stack, owner) == {old[0].id}


def test_the_workers_pack_hourly_prune_attempts_and_give_way_to_an_audit(stack):
    owner = new_owner()
    for _ in range(2):
        confide(stack, owner)
        anchor(stack)
    aged = "signed_at = signed_at - interval '8 days', not_before = not_before - interval '8 days'"
    query(
        stack, f"UPDATE attempts SET {aged} WHERE signed_at = (SELECT min(signed_at) FROM attempts)"
    )
    with site_of(stack) as site, open_session(site, None):
        done = keep_up_if_due(stack.settings)
        assert (done.packs, done.attempts, done.problems) == (0, 1, [])
    assert query(stack, "SELECT count(*) FROM attempts") == [(1,)]
    assert keep_up(stack.engine, open_bucket(stack.settings.archive_url), now=True).packs == 2
    in_as_many_sweeps(stack, owner, 3)
    assert keep_up_if_due(stack.settings).packs == 0
    query(stack, "UPDATE tallies SET value = value - 3600 WHERE name = 'last_packing'")
    assert keep_up_if_due(stack.settings).packs == 2


@pytest.mark.shared
def test_the_daily_audit_reads_what_is_new_and_in_time_all_the_rest(stack, monkeypatch):
    def read_by_the_daily_audit():
        query(stack, "DELETE FROM tallies WHERE name = 'last_audit'")
        with patch.object(_Folder, "get", autospec=True, side_effect=_Folder.get) as get:
            report = audits.audit_if_due(stack.settings)
        return report, {call.args[1] for call in get.call_args_list if "/" in call.args[1]}

    monkeypatch.setattr("moorlog.store.scratch.objects.AUDITS_FOR_ALL", 3)
    owner = new_owner()
    for _ in range(3):
        confide(stack, owner)
        anchor(stack)
    old = set(names(stack))
    assert read_by_the_daily_audit()[1] == old
    confide(stack, owner)
    anchor(stack)
    (report, read), new = read_by_the_daily_audit(), set(names(stack)) - old
    assert report.ok and new < read and len(read & old) < len(old)

    # Rot changes no version, and is found in its turn. What is deleted is found at once.
    rotten = stack.archive / max(name for name in new if name.startswith("segments"))
    before = rotten.stat()
    flip_file(rotten)
    os.utime(rotten, ns=(before.st_atime_ns, before.st_mtime_ns))
    (stack.archive / (deleted := min(old))).unlink()
    days = [{each.object for each in read_by_the_daily_audit()[0].findings} for _ in range(5)]
    assert (
        deleted in days[0] and str(rotten.relative_to(stack.archive)) in days[2] & days[3] & days[4]
    )


def test_groups_are_neighbours_that_fit_and_no_byte_is_copied_often(monkeypatch):
    monkeypatch.setattr(packing, "PACK_BYTES", 4_096)
    choices, held, written, added = random.Random(1), [], 0, 0
    for hour in range(1_000):
        for _ in range(choices.randint(0, 4)):
            held.append(Listed(f"{added:09}-", size := choices.randint(1, 10), ""))
            added += size
        while groups := list(packing.choose_groups(held)):
            for group in groups:
                at, size = held.index(group[0]), sum(each.size for each in group)
                assert held[at : at + len(group)] == group and len(group) > 1 and size <= 4_096
                held[at : at + len(group)] = [Listed(f"{hour}.{written}.pack-", size, "")]
                written += size
    assert written < 10 * added and len(held) < 2 * added / 4_096 + 12


def test_a_key_under_two_data_keys_survives_packing_and_rewriting():
    root, user_id = RootSecret(bytes(32)), uuid4()
    public_key = bytes(segment.private_key(root).public_key)
    held = [MemoryKey(user_id, bytes(32), key_id, bytes([key_id])) for key_id in (1, 2, 1)]
    files = [Contents(key_file.seal(KeyFile(memory_keys=[it]), public_key)) for it in held]
    merged = key_file.unseal(packing.merge(zip("abc", files, strict=True)), root)
    assert merged.memory_keys == held
    assert (
        key_file.unseal(Contents(key_file.seal(merged, public_key)), root).memory_keys == held[:2]
    )
    erased = Contents([Part(files[0].parts[0].body)])
    for both in ([files[0], erased], [erased, files[0]]):
        assert packing.merge(zip("ab", both, strict=True)).parts == erased.parts
