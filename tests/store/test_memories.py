import random
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID, uuid4

import pytest
from hypothesis import given, settings

from moorlog.crypto.hashes import user_id_of
from moorlog.crypto.keys import WrongMasterKeyError
from moorlog.errors import DamageError
from moorlog.memory import reading
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.memory.vault import Vault
from moorlog.memory.writing import remember
from moorlog.proof import tree
from moorlog.proof.leaf import draft, hash_leaf
from moorlog.proof.tree import Span
from moorlog.settings import Settings
from moorlog.store import memories, tiles
from moorlog.store.database import copy_in, run
from tests.support import rfc9162
from tests.support.logs import anchor, export, flip_bit, new_owner, query, tamper, vault_of, write
from tests.support.strategies import contents, metadatas
from tests.support.waiting import wait_for


def test_concurrent_writers_leave_no_gap_and_make_each_user_once(stack):
    vault, owners = vault_of(stack), [new_owner() for _ in range(3)]

    def writer(number):
        if number % 4 == 0:
            order = random.Random(number).sample(owners, 3)
            import_records(vault, [Record(owner, draft(f"import {number}")) for owner in order])
            return []
        return [(owner, remember(vault, owner, f"write {number}")) for owner in owners]

    with ThreadPoolExecutor(8) as pool:
        receipts = [each for batch in pool.map(writer, range(40)) for each in batch]

    logs = {owner: export(stack, owner) for owner in owners}
    assert [[view.leaf_index for view in log] for log in logs.values()] == [list(range(40))] * 3
    assert all(logs[owner][receipt.leaf_index].id == receipt.id for owner, receipt in receipts)
    assert query(stack, "SELECT count(*) FROM data_keys") == [(3,)]


def test_any_memory_reads_back_to_the_leaf_and_checksum_that_it_was_written_with(stack):
    vault, owner = vault_of(stack), new_owner()

    def round_trip(content, metadata):
        receipt = remember(vault, owner, content, metadata)
        index, user_id = receipt.leaf_index, user_id_of(owner)
        (view,) = reading.read_page(vault, owner, index, 1)
        assert (view.content, view.metadata) == (content, metadata)
        assert hash_leaf(content, view.metadata, bytes.fromhex(view.salt)).hex() == receipt.id
        with stack.engine.connect() as db:
            (row,) = memories.read(db, {user_id: Span(index, index + 1)})[user_id]
        assert row.is_intact(user_id)

    round_trip("\0", {"respelt": [1e21, 1e20, 2.0**60, 1.0, -0.0, 1e-7, 5e-324, 1.7e308]})
    settings(derandomize=True, deadline=None, max_examples=60)(
        given(contents, metadatas)(round_trip)
    )()


@pytest.mark.parametrize(
    ("kind", "items"),
    [
        ("bytea", [b"", b'"\\,{}', bytes(range(256))]),
        ("bigint", [-(2**63), 0, 2**63 - 1]),
        ("bigint", [1, None]),
        ("uuid", [UUID(int=0), UUID(int=2**128 - 1)]),
        ("text", ["NULL", "", "5Kx", "é名"]),
        ("text", ['"', "\\", "\n", "a,b", "{}", " "]),
        ("text", []),
    ],
)
def test_an_array_reaches_postgres_as_it_was_given(stack, kind, items):
    assert query(stack, f"SELECT CAST(:items AS {kind}[])", items=items) == [(items,)]


def test_a_connection_that_the_server_ended_is_replaced_before_it_is_used(stack):
    ((backend,),) = query(stack, "SELECT pg_backend_pid()")
    with stack.postgres.connect() as other:
        other.execute("SELECT pg_terminate_backend(%s, 60000)", (backend,))
    assert query(stack, "SELECT pg_backend_pid()") != [(backend,)]


def test_neither_content_nor_salt_is_stored_in_the_clear(stack):
    receipt = remember(vault_of(stack), new_owner(), "the quick brown fox")
    anchor(stack)
    names = query(stack, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    dump = str([query(stack, f"SELECT CAST(t AS text) FROM {name} t") for (name,) in names])
    assert receipt.id in dump
    for secret in ("quick brown", b"quick brown".hex(), receipt.salt):
        assert secret not in dump


def test_a_wrong_master_key_is_refused_even_by_a_database_that_replaces_a_lost_one(stack):
    wrong = Settings.of(stack.env | {"MOORLOG_MASTER_KEY": "ab" * 32})
    with pytest.raises(WrongMasterKeyError):
        Vault.open(stack.engine, wrong)
    before = query(stack, "DELETE FROM root_secret RETURNING wrapped")
    with pytest.raises(WrongMasterKeyError):
        Vault.open(stack.engine, wrong)
    vault_of(stack)
    assert query(stack, "SELECT wrapped FROM root_secret") == before


@pytest.mark.parametrize("damage", ["ciphertext", "leaf_hash", "wrapped_key", "missing"])
def test_reading_a_damaged_memory_names_it_and_gives_nothing_wrong(stack, damage):
    write(stack, owner := new_owner(), 3)
    if damage == "missing":
        tamper(stack, "DELETE FROM memories WHERE leaf_index = 1")
    else:
        flip_bit(stack, "memories", damage, "leaf_index = 1")
    with pytest.raises(DamageError, match=f"memory 1 of {owner}"):
        export(stack, owner)


def test_stored_hashes_give_the_rfcs_proofs_at_every_earlier_size(stack):
    vault, owner, draw = vault_of(stack), new_owner(), random.Random(1)
    for step in (1, 14, 1, 17, 200, 67):
        import_records(vault, [Record(owner, draft(str(draw.random()))) for _ in range(step)])
        anchor(stack)
    leaves, user_id = [bytes.fromhex(view.id) for view in export(stack, owner)], user_id_of(owner)
    with stack.engine.connect() as db:
        for size in range(1, len(leaves) + 1):
            index = draw.randrange(size)
            path, link = tree.inclusion_spans(index, size), tree.consistency_spans(index + 1, size)
            stored = tiles.read(db, {user_id: [*path, *link, Span(0, size)]})[user_id]
            assert stored.tip(size).root == rfc9162.root(leaves[:size])
            assert stored.hashes(path) == rfc9162.inclusion_path(index, leaves[:size])
            assert stored.hashes(link) == rfc9162.consistency_proof(index + 1, leaves[:size])


@pytest.mark.parametrize("seed", range(3))
def test_tiles_give_the_rfcs_proofs_however_the_log_grew(stack, seed):
    """The log is long enough for three levels of tiles. Only its leaf hashes are stored."""
    draw, user_id, frontier = random.Random(seed), uuid4(), tree.Frontier()
    leaves = [draw.randbytes(32) for _ in range(4_500)]
    with stack.engine.connect() as db:
        run(db, "CREATE TEMP TABLE memories (user_id uuid, leaf_index bigint, leaf_hash bytea)")
        columns = {"user_id": "uuid", "leaf_index": "int8", "leaf_hash": "bytea"}
        copy_in(db, "memories", columns, [(user_id, *each) for each in enumerate(leaves)])
        while frontier.size < len(leaves):
            new = leaves[frontier.size :][: draw.choice([1, 15, 16, 17, 300])]
            frontier, growth = tiles.fold(user_id, frontier, b"".join(new))
            tiles.add(db, growth)
        for size in (255, 256, 257, 4_095, 4_096, 4_097, len(leaves)):
            index = draw.randrange(size)
            path, link = tree.inclusion_spans(index, size), tree.consistency_spans(index + 1, size)
            stored = tiles.read(db, {user_id: [*path, *link]})[user_id]
            assert stored.hashes(path) == rfc9162.inclusion_path(index, leaves[:size])
            assert stored.hashes(link) == rfc9162.consistency_proof(index + 1, leaves[:size])


def test_a_write_does_not_scan_a_table_that_was_small_when_its_session_began(stack):
    vault, owner = vault_of(stack), new_owner()
    remember(vault, owner, "the first")
    query(stack, "ANALYZE")
    for number in range(200):
        remember(vault, owner, str(number))
    stack.engine.dispose()  # a session reports what it has read as it ends
    counts = "SELECT n_tup_ins, seq_tup_read FROM pg_stat_user_tables WHERE relname = 'memories'"
    wait_for(lambda: query(stack, counts)[0].n_tup_ins == 201)
    assert query(stack, counts)[0].seq_tup_read == 0
