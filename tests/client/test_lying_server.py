"""The real API behind a proxy that changes its answers."""

import json
from types import SimpleNamespace

import pytest

from moorlog import ApiError, FalseProofError, UnknownError
from moorlog.chain.program import Commit
from moorlog.proof.leaf import hash_leaf
from tests.support.api import scripted_server
from tests.support.forgery import ELSEWHERE, FAKE, changed, invented, land_and_fail
from tests.support.logs import anchor


@pytest.fixture(scope="module")
def truth(api):
    """A log of six memories in two batches of three, and another owner's."""
    me, other = api.caller(), api.caller()
    ids = [me.remember(f"memory {n}", n=n)["id"] for n in range(3)]
    theirs = other.remember("theirs")["id"]
    anchor(api.stack)
    ids += [me.remember(f"memory {n}", n=n)["id"] for n in range(3, 6)]
    anchor(api.stack)
    return SimpleNamespace(
        me=me,
        ids=ids,
        bundles=[me.get(f"/v1/memories/{each}/proof").json() for each in ids],
        theirs=other.get(f"/v1/memories/{theirs}/proof").json(),
    )


@pytest.fixture
def lied_to(truth, connect, proxy):
    """A client whose answers from paths that hold `part` go through `change`."""

    def lied_to(part, change, caller=truth.me, **options):
        def meddle(request, status, answer):
            if part in request.path:
                return status, change(answer)
            return (404, {}) if "/consistency" in request.path else (status, answer)

        return connect(caller._replace(url=proxy(caller.url, meddle)), **options)

    return lied_to


def failed_step(call, *arguments):
    with pytest.raises(FalseProofError, match=r"false at step \d") as caught:
        call(*arguments)
    return caught.value.step


def test_the_proxy_alone_breaks_nothing(truth, lied_to):
    log = lied_to("/proof", lambda bundle: bundle)
    assert [log.verify(truth.ids[n]).link for n in (0, 4)] == ["consistency", "tip"]
    assert log.verify_log().anchored_count == 6


@pytest.mark.parametrize(
    ("path", "value", "step"),
    [
        ("memory.content", "memory 9", 1),
        ("memory.metadata", {"n": 9}, 1),
        ("memory.salt", "0" * 32, 1),
        ("memory.salt", "not a salt", 1),
        ("proof.leafIndex", 5, 2),
        ("proof.leafIndex", 2, 2),
        ("batchCount", 5, 2),
        ("batchCount", 2**50, 2),
        ("proof.directions", lambda each: [not side for side in each], 2),
        ("proof.siblings.0", FAKE, 2),
        ("onchainRoot", FAKE, 3),
        ("registry", ELSEWHERE, 3),
        ("programId", ELSEWHERE, 3),
        ("owner", ELSEWHERE, 3),
        ("genesisHash", ELSEWHERE, 3),
    ],
)
def test_a_changed_bundle_is_false(truth, lied_to, path, value, step):
    log = lied_to("/proof", lambda bundle: changed(bundle, path, value))
    assert failed_step(log.verify, truth.ids[4]) == step


def test_a_wrong_count_that_fits_the_path_is_false(truth, lied_to):
    log = lied_to("/proof", lambda bundle: bundle | {"batchCount": 4})
    assert failed_step(log.verify, truth.ids[0]) == 4


def test_another_memorys_valid_bundle_is_false(truth, lied_to):
    assert failed_step(lied_to("/proof", lambda _: truth.bundles[1]).verify, truth.ids[0]) == 1


def test_another_owners_valid_bundle_is_false(truth, connect, cleanup):
    relabelled = truth.theirs | {"owner": str(truth.me.owner)}
    for bundle, step in [(truth.theirs, 3), (relabelled, 4)]:
        url = cleanup.enter_context(scripted_server(lambda _, bundle=bundle: (200, bundle)))
        log = connect(truth.me._replace(url=url))
        assert failed_step(log.verify, bundle["proof"]["leaf"]) == step


def test_an_invented_tip_is_not_believed(truth, lied_to):
    bundle = invented(truth.bundles[0])
    bundle |= {"onchainRoot": bundle["batchRoot"], "onchainCount": 2}
    assert failed_step(lied_to("/proof", lambda _: bundle).verify, truth.ids[0]) == 4


def test_once_the_log_has_grown_only_the_batchs_own_transaction_will_do(api, truth, lied_to):
    def verify(bundle, **fields):
        told = bundle | {"consistency": None} | fields
        return lied_to("/proof", lambda _: told).verify(truth.ids[0])

    assert verify(truth.bundles[0]).link == "transaction"
    with pytest.raises(FalseProofError, match=r"step 4.*did not commit this batch"):
        verify(truth.bundles[0], txSignature=truth.bundles[5]["txSignature"])

    forged = invented(truth.bundles[0])
    commit = Commit(0, 2, bytes.fromhex(forged["batchRoot"]), [])
    with pytest.raises(FalseProofError, match=r"step 4.*failed"):
        verify(forged, txSignature=land_and_fail(api.stack, truth.me.owner, commit))
    with pytest.raises(UnknownError):
        verify(forged, txSignature=None)


def test_a_node_without_history_is_served_by_a_fresh_consistency_proof(api, truth, connect, proxy):
    def forgetful(request, status, answer):
        is_history = json.loads(request.body)["method"] == "getTransaction"
        return status, answer | {"result": None} if is_history else answer

    def stale(request, status, answer):
        return status, answer | {"consistency": []} if "/proof" in request.path else answer

    me = truth.me._replace(url=proxy(api.url, stale))
    log = connect(me, rpc_url=proxy(api.stack.rpc.url, forgetful))
    assert log.verify(truth.ids[0]).link == "consistency"


def test_receipts_and_memories_are_hashed_again(api, truth, lied_to):
    for path, value in [("id", FAKE), ("salt", "0" * 32)]:
        log = lied_to("/memories", lambda it, p=path, v=value: changed(it, p, v), api.caller())
        assert failed_step(log.remember, "new") == 1
    log = lied_to("/recall", lambda page: changed(page, "hits.0.content", "planted"))
    assert failed_step(log.recall_for_prompt, "") == 1
    log = lied_to("/memories?", lambda page: changed(page, "memories.0.metadata", {}))
    assert failed_step(list, log.memories()) == 1
    another = truth.me.get(f"/v1/memories/{truth.ids[1]}").json()
    assert failed_step(lied_to("/memories/", lambda _: another).get, truth.ids[0]) == 1


def renumbered(views):
    return [view | {"leafIndex": index} for index, view in enumerate(views)]


def replaced(views):
    leaf = hash_leaf("planted", views[0]["metadata"], bytes.fromhex(views[0]["salt"])).hex()
    return [views[0] | {"content": "planted", "id": leaf, "leafHash": leaf}, *views[1:]]


@pytest.mark.parametrize(
    ("change", "step"),
    [
        (lambda views: views[:2] + views[3:], 2),
        (lambda views: renumbered(views[:2] + views[3:]), 4),
        (lambda views: views[:3], 4),
        (lambda views: [], 4),
        (lambda views: renumbered(views[::-1]), 4),
        (replaced, 4),
    ],
    ids=["gap", "withheld", "cut", "emptied", "reordered", "replaced"],
)
def test_verify_log_exposes_a_doctored_export(lied_to, change, step):
    log = lied_to("/memories?", lambda page: changed(page, "memories", change))
    assert failed_step(log.verify_log) == step


def test_pages_that_never_end_are_an_error(lied_to):
    log = lied_to("/v1", lambda _: {"memories": [], "hits": [], "next": "1"})
    for call in log.verify_log, lambda: log.recall(""):
        with pytest.raises(ApiError, match="lead nowhere"):
            call()
