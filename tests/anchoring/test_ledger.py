"""The sweep in a shared registry. Tests that are marked `both_kinds` cover the rest."""

import json
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from click.testing import CliRunner

from moorlog.anchoring import checkpoints
from moorlog.anchoring.settle import settle
from moorlog.anchoring.sweep import sweep
from moorlog.cli import main
from moorlog.crypto.hashes import user_id_of
from moorlog.errors import MoorlogError
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.proof.leaf import draft
from moorlog.proof.ledger import tag_of
from moorlog.proof.tree import EMPTY_TIP, Tip, check_consistency, from_hex
from moorlog.protocol.ledger import TipProof
from moorlog.store.ledger import maps, queue
from tests.support import rfc9162
from tests.support.api import Api
from tests.support.invariants import Checker
from tests.support.logs import (
    anchor,
    chain_tip,
    context_of,
    flip_bit,
    ledger_tip,
    new_owner,
    prove,
    query,
    tamper,
    vault_of,
    verify,
    write,
)
from tests.support.proxy import Proxy
from tests.support.recovery import archive, stalls
from tests.support.waiting import wait_for

pytestmark = pytest.mark.shared


def run(stack, *arguments):
    return CliRunner().invoke(main, arguments, env=stack.env)


def test_workers_side_by_side_anchor_many_pages_in_one_transaction(stack, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINTS_AT_ONCE", 7)
    owners = [new_owner() for _ in range(90)]

    def work(url):
        with context_of(stack, page_size=8, rpc_url=url) as context:
            while sweep(context, settles=False):
                pass

    for commits in (1, 2):
        import_records(vault_of(stack), [Record(each, draft(f"{commits}")) for each in owners])
        with Proxy(stack.rpc.url) as proxy, ThreadPoolExecutor(3) as pool:
            list(pool.map(work, [proxy.url] * 3))
        assert len(proxy.heard("sendTransaction")) == 1 and len(proxy.calls) <= 12
        assert query(stack, "SELECT count(*) FROM batches WHERE state = 'submitted'") == [(90,)]
        anchor(stack)
        assert ledger_tip(stack).size == 91 * commits

    Checker(stack).check()
    assert query(stack, "SELECT count(*), sum(rent) FROM attempts") == [(2, 0)]
    assert stack.rpc("getAccountInfo", stack.program.address(owners[0]))["value"] is None
    bundle = prove(stack, owners[0], 0)
    assert (bundle.version, bundle.ledger.size, bundle.onchain_count) == (2, 91, 182)
    assert verify(stack, bundle).link == "consistency"


def test_a_checkpoint_that_would_be_a_cheat_is_left_out_and_the_others_go_on(stack):
    shortened, spoiled, sound = owners = [new_owner() for _ in range(3)]
    for owner in owners:
        write(stack, owner, 2)
    anchor(stack)
    for owner in owners:
        write(stack, owner)
    # This log forgets that it was ever anchored, so its checkpoint would come with no proof.
    tamper(stack, "DELETE FROM batches WHERE user_id = :id", id=user_id_of(shortened))
    tamper(stack, "UPDATE logs SET sealed_count = 0 WHERE user_id = :id", id=user_id_of(shortened))
    with context_of(stack) as context:
        checkpoints.queue_page(context, user_id_of(shortened))
        archive(stack)
        checkpoints.queue_page(context, None)
    flip_bit(stack, "ledger_queue", "entry", "user_id = :id", id=user_id_of(spoiled))

    with pytest.raises(MoorlogError, match="and 1 more"):
        anchor(stack)
    assert stalls(stack) == {str(shortened): "diverged", str(spoiled): "damaged"}
    assert [chain_tip(stack, owner).size for owner in owners] == [2, 2, 3]
    assert verify(stack, prove(stack, sound, 2)).link == "tip"


def test_no_entry_is_committed_before_it_is_archived(stack):
    write(stack, owner := new_owner())
    (blocker := stack.archive / "ledger").touch()
    with context_of(stack) as context:
        sweep(context)
    assert query(stack, "SELECT name FROM alarms") == [("archive_unavailable",)]
    assert query(stack, "SELECT FROM attempts UNION ALL SELECT FROM ledger_entries") == []
    blocker.unlink()
    anchor(stack)
    assert chain_tip(stack, owner).size == 1 and query(stack, "SELECT FROM alarms") == []


def test_the_api_serves_the_ledger_to_anyone_and_the_last_few_maps_to_owners(stack):
    api, others, tips = Api(stack), [new_owner() for _ in range(2)], [EMPTY_TIP]
    me, rows = api.caller(), []
    tag = tag_of(stack.program.registry, me.owner)

    def tip_at(ledger, **query):
        proof = msgspec.convert(me.get("/v1/tip", **query).json(), TipProof)
        return proof.check(tag, ledger).size

    assert api.ready().stranger.get("/v1/ledger").json() == {"entries": [], "next": None}
    assert me.get("/v1/tip").json()["head"] is None
    for number in range(maps.KEPT_VERSIONS + 3):
        for owner in [me.owner] if number else others:
            write(stack, owner)
        with context_of(stack) as context:
            sweep(context)
            stack.rpc("local_advanceSlots", 10)
            wait_for(lambda: settle(context) or not query(stack, "SELECT FROM appends"))
        tips.append(ledger_tip(stack))
        rows += query(stack, "SELECT count(*) FROM ledger_map WHERE name = ''")[0]

    assert rows[-3:] == [maps.KEPT_VERSIONS] * 3, "old versions pile up"
    assert tip_at(tips[-1]) == len(tips) - 2
    for number, tip in list(enumerate(tips))[-maps.KEPT_VERSIONS :]:
        assert tip_at(tip, size=tip.size) == number - 1
    for size in (tips[-maps.KEPT_VERSIONS - 1].size, tips[-1].size - 1, tips[-1].size + 1):
        assert me.get("/v1/tip", size=size).status_code == 404
    assert api.stranger.get("/v1/tip").status_code == 401
    nobody = api.caller()
    absent = msgspec.convert(nobody.get("/v1/tip").json(), TipProof)
    assert absent.check(tag_of(stack.program.registry, nobody.owner), tips[-1]) == EMPTY_TIP

    entries, start = [], 0
    while start is not None:
        page = api.stranger.get("/v1/ledger", limit=7, **{"from": start}).json()
        entries, start = entries + page["entries"], page["next"]
    leaves = [rfc9162.leaf_hash(bytes.fromhex(each["entry"])) for each in entries]
    assert Tip(len(leaves), rfc9162.root(leaves)) == tips[-1]
    assert [len(each["consistency"]) for each in entries[:7]] == [0, 0, 0, 0, 0, 1, 0]
    sizes = {"from": tips[1].size, "to": tips[-1].size}
    proof = api.stranger.get("/v1/ledger/consistency", **sizes).json()["proof"]
    check_consistency(tips[1], tips[-1], from_hex(proof))
    for wrong in ({"from": 2, "to": 1}, {"from": 1, "to": tips[-1].size + 1}):
        assert api.stranger.get("/v1/ledger/consistency", **wrong).status_code == 400


def test_the_chain_alone_decides_the_kind(stack):
    write(stack, owner := new_owner())
    tamper(stack, "DELETE FROM ledger")
    with pytest.raises(MoorlogError, match="whether this registry is a shared one"):
        anchor(stack)
    assert query(stack, "SELECT FROM attempts") == []
    assert run(stack, "status").exit_code == run(stack, "doctor", "ledger").exit_code == 1

    assert run(stack, "init").exit_code == 0  # with no --shared
    anchor(stack)
    assert verify(stack, prove(stack, owner, 0)).link == "tip"
    status = json.loads(run(stack, "status", "--json").stdout)
    assert status["ledger"] == {"postgresCount": 2, "chainCount": 2}
    assert (status["problems"], status["logs"][0]["chainCount"]) == ([], 1)
    assert run(stack, "doctor", "ledger").exit_code == 0


@pytest.mark.parametrize("kind", ["accounts"])
def test_a_registry_of_accounts_cannot_be_made_shared(stack):
    refused = run(stack, "init", "--shared")
    assert refused.exit_code == 2 and "an account for each owner" in refused.output
    assert query(stack, "SELECT FROM ledger") == []


def test_asking_whether_the_queue_is_complete_reads_little_of_a_long_backlog(stack):
    write(stack, new_owner())
    archive(stack)
    backlog = """
        WITH new AS (
            INSERT INTO logs (user_id) SELECT gen_random_uuid() FROM generate_series(1, 5000)
            RETURNING user_id)
        INSERT INTO appends (user_id, from_count, to_count, size) SELECT user_id, 0, 1, 1 FROM new
    """
    tamper(stack, backlog)
    query(stack, "ANALYZE")
    rows_read = "SELECT pg_stat_get_xact_tuples_returned(to_regclass('appends_to_archive'))"
    with context_of(stack) as context:
        checkpoints.queue_page(context, None)
        with context.engine.begin() as db:
            db.exec_driver_sql("SET LOCAL effective_cache_size = 1")  # as if the table were huge
            before = db.exec_driver_sql(rows_read).scalar_one()
            assert not any(queue.is_complete(db, None, 3_600) for _ in range(10))  # it is prepared
            assert 0 < db.exec_driver_sql(rows_read).scalar_one() - before < 100
