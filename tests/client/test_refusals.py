"""What an owner is told of a full quota, a suspension, a sign-out and a stall."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from moorlog import (
    AuthenticationError,
    Bundle,
    PendingError,
    QuotaExceededError,
    StalledError,
    SuspendedError,
)
from moorlog.crypto.hashes import user_id_of
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.proof.leaf import draft
from moorlog.store import logs
from tests.support.api import Api
from tests.support.logs import anchor, flip_bit, query, vault_of
from tests.support.recovery import archive, of

TEXT = "x" * 10_000
QUOTA = 35_000  # room for three


@pytest.fixture(scope="module")
def small(api):
    return Api(api.stack, quota_bytes=QUOTA).ready()


def test_a_full_log_refuses_new_writes_and_nothing_else(small, connect, kind):
    log = connect(small.caller(), kind)
    receipts = [log.remember(TEXT, idempotency_key=str(n)) for n in range(3)]
    with pytest.raises(QuotaExceededError, match="quota of 35,000 bytes") as refused:
        log.remember(TEXT)
    assert refused.value.status == 403
    assert log.remember(TEXT, idempotency_key="2") == receipts[2]
    assert len(list(log.memories())) == 3
    assert connect(small.caller(), kind).remember(TEXT).leaf_index == 0


def test_writers_who_race_do_not_pass_the_quota(small):
    me = small.caller()
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: me.post("/v1/memories", content=TEXT).status_code, range(8))
    assert sorted(answers) == [201] * 3 + [403] * 5


def test_an_import_is_not_refused_but_counts(small):
    me = small.caller()
    assert (
        import_records(vault_of(small.stack), [Record(me.owner, draft(TEXT, None))] * 4).added == 4
    )
    assert me.post("/v1/memories", content="a").json()["code"] == "over_quota"


def test_the_default_quota_is_four_gibibytes(api, me):
    me.remember("first")
    grow = "UPDATE users SET stored_bytes = 4 * 2^30 - 1000 WHERE id = :id"
    query(api.stack, grow, id=user_id_of(me.owner))
    assert [me.post("/v1/memories", content="a").status_code for _ in range(2)] == [201, 403]


def test_a_suspension_has_its_own_error(api, connect):
    caller, suspend, _ = api.doomed("suspension")
    suspend()
    with pytest.raises(SuspendedError, match="suspended"):
        connect(caller).remember("refused")


def test_signing_out_ends_the_token_and_may_be_repeated(api, connect, kind):
    session = api.signed_in()
    first, second = connect(session, kind), connect(session, kind)
    first.sign_out()
    with pytest.raises(AuthenticationError, match="signed out"):
        second.remember("refused")
    second.sign_out()


def test_an_owner_learns_of_a_stall_and_does_not_wait(stack, connect, kind):
    me = Api(stack).ready().caller()
    log = connect(me, kind, registry=stack.program.registry)
    anchored = log.remember("anchored")
    anchor(stack)
    log.remember("damaged")
    held_up = log.remember("held up")
    assert (
        "stall" not in me.get("/v1/me").json() | me.get(f"/v1/memories/{held_up.id}/proof").json()
    )

    flip_bit(stack, "memories", "ciphertext", of(me.owner, "leaf_index = 1"))
    archive(stack)
    for path in "/v1/me", "/v1/batches", f"/v1/memories/{held_up.id}/proof":
        assert (answer := me.get(path)).json()["stall"] == "damaged"
    assert Bundle.from_json(answer.text).batch_root is None
    for call in log.wait_until_anchored, log.verify:
        with pytest.raises(StalledError, match="stalled as 'damaged'"):
            call(held_up.id)
    assert "stall" not in me.get(f"/v1/memories/{anchored.id}/proof").json()
    assert log.wait_until_anchored(anchored.id).anchored


def test_a_commit_that_is_on_its_way_is_still_waited_for(stack, connect):
    me = Api(stack).ready().caller()
    log = connect(me, registry=stack.program.registry)
    sent = log.remember("sent")
    anchor(stack)
    query(stack, "UPDATE batches SET state = 'confirmed'")
    held_up = log.remember("held up")
    with stack.engine.begin() as db:
        logs.stall(db, user_id_of(me.owner), "diverged", "a commit that is not ours")
    with pytest.raises(PendingError, match="not anchored after"):
        log.wait_until_anchored(sent.id, timeout=0.01)
    with pytest.raises(StalledError, match="diverged"):
        log.wait_until_anchored(held_up.id)
