"""What release 0.1 stored must open in every later one. The recording's keys guard nothing."""

import json
import shutil
from base64 import b64decode
from functools import partial

import msgspec
import pytest

from moorlog.archive import key_file, objects, ownership, secret, segment, starting, vouching
from moorlog.archive.bucket import open_bucket
from moorlog.archive.shredding import shred
from moorlog.auth import api_keys
from moorlog.chain.program import UserCommit
from moorlog.chain.reading import tip_of
from moorlog.crypto.envelope import DataKey
from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import MasterKeys
from moorlog.memory.erasing import OldFormError, erase
from moorlog.memory.reading import read_log
from moorlog.memory.writing import remember
from moorlog.ops.reencryption import Reencrypted, reencrypt
from moorlog.ops.rekeying import rekeying
from moorlog.proof.bundle import Bundle
from moorlog.proof.tree import check_consistency
from moorlog.store.database import run
from moorlog.store.deployment import Deployment
from tests.support.examiner import Examiner
from tests.support.recovery import lose_database
from tests.support.released import release_0_1, upgraded


@pytest.fixture
def recorded():
    return release_0_1()


def test_the_database_migrates_and_opens(services, recorded):
    vault = upgraded(services, recorded, recorded["archive"])
    owner, last = recorded["owner"], recorded["export"][-1]
    views = msgspec.to_builtins(list(read_log(vault, owner)))
    by = {old: it["id"] for it in views for old in it["metadata"].get("supersedes", [])}
    assert views == [
        it | {"supersededBy": by.get(it["id"]), "erasedBy": None} for it in recorded["export"]
    ]
    assert api_keys.owner_of(vault, recorded["api_key"]) == owner
    assert remember(vault, owner, last["content"], last["metadata"], "k").id == last["id"]
    vault.engine.dispose()


def test_it_is_reencrypted_with_the_same_ids_and_can_then_be_erased(services, recorded, tmp_path):
    archive = shutil.copytree(recorded["archive"].removeprefix("file://"), tmp_path / "archive")
    vault, owner = upgraded(services, recorded, archive.as_uri()), recorded["owner"]
    bucket, before = open_bucket(archive.as_uri()), list(read_log(vault, owner))
    victim = next(view for view in before if view.metadata and len(view.content) > 8)
    examiner = partial(Examiner, vault.engine, archive, vault.master_keys)
    assert examiner().finds(owner, victim) and examiner().derives_old_salts()
    with pytest.raises(OldFormError, match=r"nothing was erased.*moorlog reencrypt"):
        erase(vault, owner, [victim.id])

    with rekeying(vault.engine, bucket, vault.master_keys, [], None) as work:
        assert reencrypt(work) == Reencrypted(memories=17, segments=4)
        assert reencrypt(work) == Reencrypted()
    assert list(read_log(vault, owner)) == before
    assert api_keys.owner_of(vault, recorded["api_key"]) == owner
    last = before[-1]
    assert remember(vault, owner, last.content, last.metadata, "k").id == last.id

    erase(vault, owner, [victim.id])
    with vault.engine.begin() as db:
        run(db, "UPDATE erasure_orders SET is_record_archived = true")  # no chain, so no sweep
        shred(db, bucket, waits=True)
    assert not examiner().finds(owner, victim) and not examiner().derives_old_salts()
    assert examiner().finds(owner, last) == {"its key"}
    vault.engine.dispose()


def test_the_archive_opens(recorded):
    bucket, owner = open_bucket(recorded["archive"]), recorded["owner"]
    master_keys = MasterKeys(bytes.fromhex(recorded["master_key"]))
    opened = secret.read(bucket).unwrap(master_keys)
    archive = vouching.open_with_master_key(bucket, master_keys, secret.read(bucket))

    (name,) = objects.names(bucket, objects.KEYS)
    (wrapped,) = key_file.unseal(archive.read(name), opened).keys
    keyring = {wrapped.id: DataKey(wrapped.id, owner, wrapped.unwrap(master_keys))}
    names = sorted(objects.names(bucket, objects.SEGMENTS))
    segments = [part for each in names for part in segment.unpack(archive.read(each), opened)]
    rows = [row for each in segments for stretch in each.runs for row in stretch.rows]
    assert all(row.is_intact(user_id_of(owner)) for row in rows)
    memories = [row.memory.open(keyring) for row in rows]
    assert [(salt.hex(), draft.content) for draft, salt in memories] == [
        (view["salt"], view["content"]) for view in recorded["export"]
    ]
    assert [batch.to_count for each in segments for batch in each.batches] == [16, 17]
    assert [each.owner for part in segments for each in part.api_keys] == [str(owner)]


def test_the_archive_is_known_for_its_own_deployments_and_no_others(stack, recorded):
    bucket, bundle = open_bucket(recorded["archive"]), recorded["bundle"]
    master_keys = MasterKeys(bytes.fromhex(recorded["master_key"]))
    its_own = Deployment(bundle["genesisHash"], bundle["programId"], bundle["registry"])
    another = msgspec.structs.replace(its_own, registry=str(stack.program.registry))
    lose_database(stack)
    with stack.engine.connect() as db:
        starting.check(db, bucket, master_keys, its_own)
        with pytest.raises(ownership.TakenError, match=its_own.registry):
            starting.check(db, bucket, master_keys, another)


def test_the_bundle_leads_to_the_account(recorded):
    bundle = Bundle.from_json(json.dumps(recorded["bundle"]))
    account = UserCommit.decode(b64decode(recorded["account"]))
    bundle.check_leaf(recorded["export"][3]["id"])
    link = [bytes.fromhex(each) for each in bundle.consistency]
    check_consistency(bundle.check_path(), tip_of(account), link)
    assert (account.owner, account.memory_count) == (recorded["owner"], 17)
