import json
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from solders.keypair import Keypair

from moorlog.anchoring.sweep import sweep
from moorlog.archive import secret, segment
from moorlog.archive.bucket import open_bucket
from moorlog.crypto.keys import MasterKeys, WrongMasterKeyError
from moorlog.errors import MoorlogError
from moorlog.memory.writing import remember
from moorlog.ops import rotation
from tests.support.logs import (
    anchor,
    context_of,
    export,
    flip_bit,
    new_owner,
    prove,
    query,
    vault_of,
    verify,
    write,
)


def roll_out_a_new_master_key(stack):
    stack.env["MOORLOG_PREVIOUS_MASTER_KEY"] = stack.env["MOORLOG_MASTER_KEY"]
    stack.env["MOORLOG_MASTER_KEY"] = secrets.token_hex(32)


def rotate(stack, **options):
    bucket = open_bucket(stack.settings.archive_url)
    return rotation.rotate_master_key(stack.engine, bucket, vault_of(stack).master_keys, **options)


def archived_keys(stack):
    """Every data key in the archive, unwrapped with the current master key alone."""
    bucket, current = open_bucket(stack.settings.archive_url), MasterKeys(stack.settings.master_key)
    opened = secret.read(bucket).unwrap(current)
    files = [
        segment.unpack(bucket.get(name), segment.KeyFile, opened) for name in bucket.names("keys")
    ]
    return {key.user_id: key.unwrap(current) for file in files for key in file.keys}


def test_a_rotation_under_writes_and_sweeps_is_resumed_and_leaves_no_key_behind(stack, monkeypatch):
    monkeypatch.setattr(rotation, "_PAGE_SIZE", 2)
    owners = [new_owner() for _ in range(7)]
    for owner in owners:
        write(stack, owner)
    anchor(stack)
    old_key = stack.env["MOORLOG_MASTER_KEY"]
    roll_out_a_new_master_key(stack)
    vault, done = vault_of(stack), threading.Event()

    def keep_serving():
        with context_of(stack) as context:
            while not done.is_set():
                remember(vault, owner := new_owner(), "memory 0")
                owners.append(owner)
                sweep(context)

    def interrupt(*_):
        raise KeyboardInterrupt

    with ThreadPoolExecutor() as pool:
        serving = pool.submit(keep_serving)
        try:
            with pytest.raises(KeyboardInterrupt):
                rotate(stack, on_progress=interrupt)
            assert all(export(stack, owner) for owner in owners[:7])
            assert stack.run("rotate", "master-key").returncode == 0
        finally:
            done.set()
        serving.result()

    del stack.env["MOORLOG_PREVIOUS_MASTER_KEY"]
    anchor(stack)
    assert len(archived_keys(stack)) == len(owners) > 7
    assert {export(stack, owner)[0].content for owner in owners} == {"memory 0"}
    assert verify(stack, prove(stack, owners[0], 0))
    stack.env["MOORLOG_MASTER_KEY"] = old_key
    with pytest.raises(WrongMasterKeyError):
        vault_of(stack)


def test_a_damaged_key_is_named_and_the_rest_are_rewrapped(stack):
    for _ in range(3):
        write(stack, new_owner())
    flip_bit(stack, "data_keys", "wrapped", "id = (SELECT min(id) FROM data_keys)")
    roll_out_a_new_master_key(stack)
    result = stack.run("rotate", "master-key", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["dataKeys"], len(report["problems"])) == (1, 2, 1)
    assert "keep the previous master key" in result.stderr


def test_workers_that_hold_both_authorities_never_pause_and_old_proofs_stand(stack):
    write(stack, owner := new_owner(), 2)
    anchor(stack)
    saved, new = prove(stack, owner, 0), Keypair()
    both = {"next_authority_keypair": json.dumps(list(bytes(new)))}
    write(stack, owner)
    anchor(stack, **both)

    outcomes = [stack.run("rotate", "authority", "--to", new.pubkey(), "--json") for _ in range(2)]
    assert [bool(json.loads(each.stdout)["txSignature"]) for each in outcomes] == [True, False]
    write(stack, owner)
    with pytest.raises(MoorlogError, match=f"authority is {new.pubkey()}"):
        anchor(stack)
    anchor(stack, **both)  # the new key has no SOL yet

    assert query(stack, "SELECT name FROM alarms") == []
    assert verify(stack, saved).onchain_count == 4
    assert verify(stack, prove(stack, owner, 3)).link == "tip"
