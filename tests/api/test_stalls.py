"""A client that stalls is cut off, and one that is only slow is not."""

import json
import socket
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse, IncompleteRead
from urllib.parse import urlsplit

import pytest

from moorlog.api.connections import PIECE_BYTES
from moorlog.proof.leaf import MAX_CONTENT_BYTES
from tests.support.api import Api

STALL_SECONDS = 1.5
MAX_CONNECTIONS = 100


@pytest.fixture(scope="module")
def api(api, tmp_path_factory):
    """A process with less patience, on the same database."""
    folder = tmp_path_factory.mktemp("impatient")
    (folder / "sitecustomize.py").write_text(
        "from moorlog.api import connections\n"
        f"connections.STALL_SECONDS = {STALL_SECONDS}\n"
        f"connections.MAX_CONNECTIONS = {MAX_CONNECTIONS}\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(api.stack.env, "PYTHONPATH", str(folder))
        impatient = Api(api.stack, sign_in_rate_limit=100_000)
    yield impatient.ready()
    impatient.process.stop()
    assert "Traceback" not in impatient.process.output()


@pytest.fixture
def connect(api):
    with ExitStack() as cleanup:

        def connect(sent=b""):
            connection = cleanup.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, PIECE_BYTES)
            connection.settimeout(60)
            connection.connect(("127.0.0.1", urlsplit(api.url).port))
            connection.sendall(sent)
            return connection

        yield connect


def head(caller, line, size=0):
    bearer = f"Authorization: Bearer {caller.token}\r\n"
    return f"{line} HTTP/1.1\r\nHost: a\r\n{bearer}Content-Length: {size}\r\n\r\n".encode()


def answer_on(connection):
    answer = HTTPResponse(connection)
    answer.begin()
    return answer


def is_closed(connection):
    with suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def test_a_head_that_never_ends_is_cut_off(me, connect):
    second = connect(head(me, "GET /v1/me"))
    assert json.load(answer_on(second))["owner"] == str(me.owner)
    second.sendall(b"GET /")
    assert all(map(is_closed, [connect(), connect(b"GET / HTTP/1.1\r\nHo"), second]))


def test_a_stalled_body_gets_408_on_every_route_and_holds_up_no_other(me, connect):
    routes = ["memories"] * 10 + ["recall"] * 10 + ["auth/challenge", "auth/wallet", "auth/oidc"]
    stalled = [connect(head(me, f"POST /v1/{route}", 100) + b"{") for route in routes]
    stalled.append(connect(head(me, "GET /v1/site", 100)))
    assert me.remember("meanwhile")["leafIndex"] == 0
    for connection in stalled:
        answer = answer_on(connection)
        assert (answer.status, "too slowly" in json.load(answer)["error"]) == (408, True)
        assert is_closed(connection)


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_body_that_trickles_is_cut_off(me, connect, is_refused):
    caller = me._replace(token="wrong") if is_refused else me
    connection = connect(head(caller, "POST /v1/memories", 1_000_000))
    with pytest.raises(ConnectionError):
        for _ in range(600):
            connection.sendall(b" ")
            time.sleep(0.1)


def test_a_slow_client_that_keeps_the_pace_is_served(me, connect):
    content, pause = "a" * 12 * PIECE_BYTES, STALL_SECONDS / 10
    body = json.dumps({"content": content}).encode()
    connection = connect(head(me, "POST /v1/memories", len(body)))
    for start in range(0, len(body), PIECE_BYTES):
        time.sleep(pause)
        connection.sendall(body[start : start + PIECE_BYTES])
    connection.sendall(head(me, f"GET /v1/memories/{json.load(answer_on(connection))['id']}"))
    answer, taken = answer_on(connection), b""
    while piece := answer.read(PIECE_BYTES):
        taken += piece
        time.sleep(pause)
    assert json.loads(taken)["content"] == content


def test_readers_that_stall_are_cut_off_and_give_up_their_turns(me, connect):
    for _ in range(3):
        me.remember("a" * MAX_CONTENT_BYTES)
    stalled = [answer_on(connect(head(me, "GET /v1/memories"))) for _ in range(2)]
    # Both of the owner's turns are needed for two more answers to begin.
    later = [answer_on(connect(head(me, "GET /v1/memories"))) for _ in range(2)]
    assert [answer.status for answer in later] == [200, 200]
    for answer in stalled:
        with pytest.raises((IncompleteRead, ConnectionError)):
            answer.read()


def test_idle_connections_make_room_for_new_ones(api, me, connect):
    oldest = connect()
    for _ in range(MAX_CONNECTIONS):
        connect()
    assert answer_on(connect(head(me, "GET /v1/me"))).status == 200
    oldest.setblocking(False)
    assert is_closed(oldest)


def test_a_read_that_waited_for_its_turn_is_refused_if_its_key_was_revoked(api, me, connect):
    for _ in range(3):
        me.remember("a" * MAX_CONTENT_BYTES)
    key = me.post("/v1/keys").json()
    holders = [answer_on(connect(head(me, "GET /v1/memories"))) for _ in range(2)]
    waiting = connect(head(me._replace(token=key["key"]), "GET /v1/memories"))
    for _ in range(3):  # it gets past the check of its key meanwhile
        assert me.get("/v1/me").is_success and all(each.read(4 * PIECE_BYTES) for each in holders)
    assert me.request("DELETE", f"/v1/keys/{key['id']}").status_code == 204
    assert answer_on(waiting).status == 401
