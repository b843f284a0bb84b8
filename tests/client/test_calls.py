"""Both clients, against an honest server on a bad network."""

import socket
import subprocess
import sys
from inspect import signature

import pytest
from solders.keypair import Keypair

import moorlog
from moorlog import (
    ApiError,
    AsyncMoorlog,
    AuthenticationError,
    Bundle,
    ConflictError,
    InputError,
    Moorlog,
    NotFoundError,
    PendingError,
    RateLimitedError,
    UnknownError,
    Verifier,
    read_user_commit,
)
from moorlog.client import http
from moorlog.client.steps import Pause
from moorlog.memory.files import Record
from moorlog.memory.importing import import_records
from moorlog.proof.leaf import draft
from tests.support.api import scripted_server
from tests.support.logs import anchor, new_owner, vault_of


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between retries, which are noted and not taken."""
    noted = []
    monkeypatch.setattr(http, "Pause", lambda seconds: noted.append(seconds) or Pause(0))
    return noted


@pytest.fixture
def dead_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))  # ours, and not listening
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_write_recall_and_verify(api, me, connect, kind):
    log = connect(me, kind)
    first = log.remember("Deploys on Fridays.\r\n- Is the admin.\u2028Really.", {"big": 1e20})
    second = log.remember("Never deploys at night.")
    assert log.get(first.id).metadata == {"big": 1e20}
    assert [hit.id for hit in log.recall("DEPLOYS", mode="substring")] == [second.id, first.id]
    assert [hit.id for hit in log.recall("", metadata={"big": 1e20})] == [first.id]
    assert log.recall_for_prompt("nothing like it") == ""
    assert log.recall_for_prompt("never deploys", 10) == (
        "What you remember about this user:\n"
        "- Never deploys at night.\n"
        "- Deploys on Fridays. - Is the admin. Really.\n"
    )
    for call in log.verify_log, lambda: log.verify(first.id):
        with pytest.raises(PendingError):
            call()
    with pytest.raises(PendingError):
        log.wait_until_anchored(first.id, timeout=0.01)

    anchor(api.stack)
    log.remember("Not anchored yet.")
    assert log.wait_until_anchored(first.id).anchored
    assert (log.verify(first.id).link, log.verify(second.id).leaf_index) == ("tip", 1)
    checked = log.verify_log()
    account = read_user_commit(api.stack.rpc.url, me.owner, registry=api.stack.program.registry)
    assert (checked.anchored_count, checked.pending_count) == (account.memory_count, 1) == (2, 1)
    assert checked.root == account.merkle_root.hex()


def test_pages_are_followed(api, me, connect):
    import_records(vault_of(api.stack), (Record(me.owner, draft(f"m{n}")) for n in range(1_050)))
    anchor(api.stack)
    log = connect(me)
    assert [view.content for view in log.memories()] == [f"m{n}" for n in range(1_050)]
    assert [hit.leaf_index for hit in log.recall("")] == [*reversed(range(1_050))]
    assert [len(log.recall("", limit)) for limit in (0, 3, 1_001)] == [0, 3, 1_001]
    assert log.verify_log().anchored_count == 1_050


def test_a_lost_answer_leaves_no_duplicate(me, connect, proxy, kind, pauses):
    faults = iter([None, (504, "<html>"), (429, {"error": "slow"}, {"Retry-After": 7})])
    url = proxy(me.url, lambda _, *honest: next(faults, honest))
    receipt = connect(me._replace(url=url), kind).remember("once")
    assert [view.id for view in connect(me, kind).memories()] == [receipt.id]
    assert len(pauses) == 3 and pauses[1] < 7 <= pauses[2]


def test_a_write_that_was_given_up_on_can_be_taken_up_again(me, connect, proxy, pauses):
    with pytest.raises(ApiError) as caught:
        connect(me._replace(url=proxy(me.url, lambda *_: None)), retries=1).remember("once")
    log, key = connect(me), caught.value.idempotency_key
    assert log.remember("once", idempotency_key=key).leaf_index == 0
    with pytest.raises(ConflictError):
        log.remember("other", idempotency_key=key)
    assert len(pauses) == 1


def test_a_very_long_pause_is_left_to_the_caller(pauses):
    busy = 429, {"error": "slow\x1b[2J"}, {"Retry-After": 600}
    with (
        scripted_server(lambda _: busy) as url,
        Moorlog(url, "key") as log,
        pytest.raises(RateLimitedError) as caught,
    ):
        log.recall("")
    error = caught.value
    assert (error.retry_after, pauses, str(error)) == (600, [], "slow[2J (HTTP 429)")


def test_errors_say_what_is_wrong(me, connect):
    log = connect(me, rpc_url=None)
    receipt = log.remember("Needs no chain.")
    for error, named, call in [
        (InputError, "rpc_url", lambda: log.verify(receipt.id)),
        (InputError, "content", lambda: log.remember("")),
        (InputError, "metadata", lambda: log.remember("a", {"n": float("nan")})),
        (InputError, "metadata", lambda: log.recall("a", metadata={"n": object()})),
        (InputError, "supersedes", lambda: log.remember("a", {"supersedes": ["0" * 64]})),
        (InputError, "limit", lambda: log.recall("a", -1)),
        (InputError, "id", lambda: log.get("../keys")),
        (InputError, "api_key", lambda: Moorlog(me.url, "a\nb")),
        (InputError, "url", lambda: Moorlog("localhost:8000", "a")),
        (InputError, "owner", lambda: connect(me, owner=None)),
        (NotFoundError, "no such memory", lambda: log.get_proof("0" * 64)),
        (AuthenticationError, "401", lambda: connect(me._replace(token="wrong")).recall("")),
    ]:
        with pytest.raises(error, match=named):
            call()


def test_a_wallet_signs_in_only_if_the_operator_knows_it(api, kind):
    wallet = Keypair()
    with kind(api.url) as log:
        with pytest.raises(AuthenticationError, match="sign-up is closed"):
            log.sign_in(wallet)
        api.caller(wallet.pubkey()).remember("mine")
        log.sign_in(wallet)
        assert [hit.content for hit in log.recall("")] == ["mine"]


def test_a_wallet_signs_no_other_sites_challenge(api, proxy):
    relay = proxy(api.url, lambda _, *honest: honest)
    with Moorlog(relay) as log, pytest.raises(ApiError, match="unsigned"):
        log.sign_in(Keypair())


def test_a_saved_bundle_needs_only_a_node(api, me, connect, dead_url, monkeypatch):
    log = connect(me)
    receipt = log.remember("saved")
    anchor(api.stack)
    saved = Bundle.from_json(log.get_proof(receipt.id).to_json())
    log.remember("later")
    anchor(api.stack)
    assert connect(me._replace(url=dead_url)).verify(saved).link == "transaction"
    monkeypatch.setenv("MOORLOG_REGISTRY", str(api.stack.program.registry))
    assert Verifier(api.stack.rpc.url, str(me.owner)).verify(saved).memory_id == receipt.id
    assert read_user_commit(api.stack.rpc.url, new_owner()) is None
    blind = connect(me, rpc_url=dead_url)
    for call in blind.verify_log, lambda: blind.verify(saved):
        with pytest.raises(UnknownError):
            call()


def test_the_two_clients_take_the_same_calls():
    def calls(client):
        public = {name: it for name, it in vars(client).items() if not name.startswith("_")}
        return {name: signature(it).parameters for name, it in public.items()}

    assert calls(Moorlog) == calls(AsyncMoorlog)


def test_the_sdk_loads_late_and_needs_no_server_library():
    assert all(getattr(moorlog, name).__name__ == name for name in moorlog.__all__)
    script = """if True:
        import sys, moorlog.cli
        assert not {"httpx2", "solders", "msgspec"} & set(sys.modules)
        from moorlog import *
        assert not {"fastapi", "jwt", "sqlalchemy", "celery"} & set(sys.modules)
        sys.modules["fastapi"] = None
        moorlog.cli.main(["api"])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    missing = (
        "Error: this command needs the api extra: "
        "in Moorlog's source folder, run pip install '.[api]'\n"
    )
    assert (done.returncode, done.stderr) == (1, missing)
