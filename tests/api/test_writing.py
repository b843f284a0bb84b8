"""POST /v1/memories"""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from moorlog.api.wire import MAX_BODY_BYTES
from moorlog.proof.leaf import MAX_CONTENT_BYTES, hash_leaf
from tests.support.logs import new_owner

SECRET = "swordfish"


def write(caller, key, content="once", **more):
    body = {"content": content} | more
    return caller.request("POST", "/v1/memories", {"Idempotency-Key": key}, json=body)


def length(caller):
    return caller.get("/v1/me").json()["memoryCount"]


def test_a_memory_reads_back_as_it_was_hashed(me):
    content, metadata = "Zoë\0 said\n🙂", {"big": 1e20, "small": 1.5e-7, "deep": {"a": [None]}}
    receipt = me.remember(content, **metadata)
    leaf = hash_leaf(content, metadata, bytes.fromhex(receipt["salt"])).hex()
    place = {"id": leaf, "leafHash": leaf, "leafIndex": 0}
    assert receipt == place | {"salt": receipt["salt"], "metadata": metadata}
    response = me.get(f"/v1/memories/{leaf}")
    view = response.json()
    assert view.pop("createdAt").endswith("Z")
    rest = {"content": content, "supersededBy": None, "batchId": None, "anchored": False}
    assert view == receipt | rest | {"erasedBy": None}
    assert response.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("{}", "content"),
        ('{"content": ""}', "content"),
        ('{"content": 7}', "content"),
        ('{"content": ["swordfish"]}', "content"),
        ('{"content": "swordfish\\ud800"}', "content"),
        ('{"content": "swordfish", "content": "b"}', "content"),
        ('{"content": "a", "metadata": "swordfish"}', "metadata"),
        ('{"content": "a", "metadata": null}', "metadata"),
        ('{"content": "a", "metadata": []}', "metadata"),
        ('{"content": "a", "metadata": {"n": NaN}}', "metadata"),
        ('{"content": "a", "metadata": {"n": 9007199254740993}}', "metadata"),
        ('{"content": "a", "metadata": {"n": "swordfish\\u0000"}}', "metadata"),
        ('{"content": "a", "metadata": {"supersedes": "swordfish"}}', "metadata.supersedes"),
        ('{"content": "a", "swordfish": 1}', "only these fields: content, metadata"),
        ('{"content": "a", "\\ud800": 1}', "body"),
        ('"swordfish"', "body"),
        ('{"content": "swordfish', "JSON"),
        ("", "JSON"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        (b'{"content": "swordfish\xe9"}', "UTF-8"),
    ],
)
def test_a_bad_body_is_named_but_not_quoted(me, body, named):
    response = me.request("POST", "/v1/memories", content=body)
    assert response.status_code == 400
    assert named in response.json()["error"] and SECRET not in response.text
    assert length(me) == 0


def test_the_request_cannot_name_an_owner(me):
    assert me.post("/v1/memories", content="a", owner=str(new_owner())).status_code == 400


def test_only_ones_own_memories_can_be_superseded(api, me):
    mine, theirs = me.remember("mine")["id"], api.caller().remember("theirs")["id"]
    refusals = [
        me.post("/v1/memories", content="new", metadata={"supersedes": [mine, other]})
        for other in (theirs, "0" * 64)
    ]
    assert [each.status_code for each in refusals] == [400, 400]
    assert refusals[0].text == refusals[1].text and "metadata.supersedes[1]" in refusals[0].text
    assert length(me) == 1


def test_a_repeated_key_gets_the_first_receipt(api, me):
    first = write(me, "k", metadata={"a": 1, "b": 2.0})
    again = write(me, "k", metadata={"b": 2, "a": 1})
    assert (again.status_code, again.json()) == (201, first.json())
    assert write(me, "k", "other", metadata={"a": 1, "b": 2}).status_code == 409
    assert write(me, "k", metadata={"a": True, "b": 2}).status_code == 409
    assert write(api.caller(), "k", "other").status_code == 201
    assert write(me, "k" * 256).status_code == 400
    assert write(me, "another").json()["leafIndex"] == 1


def test_repeats_at_once_store_one_memory(me):
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda n: write(me, "k", f"body {n % 2}"), range(12)))
    assert sorted(each.status_code for each in answers) == [201] * 6 + [409] * 6
    assert len({each.text for each in answers if each.status_code == 201}) == 1
    assert length(me) == 1


def test_the_largest_memory_fits_however_it_is_escaped(me):
    largest = "🙂" * (MAX_CONTENT_BYTES // 4)
    for content, status in [(largest, 201), (largest + "a", 400)]:
        body = json.dumps({"content": content})
        assert me.request("POST", "/v1/memories", content=body).status_code == status


def head_only(caller, size):
    """The status line that answers a request whose body is announced, but never sent."""
    with socket.create_connection(("127.0.0.1", urlsplit(caller.url).port), 60) as connection:
        connection.sendall(
            b"POST /v1/memories HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %b\r\n"
            b"Content-Length: %d\r\n\r\n" % (caller.token.encode(), size)
        )
        return connection.recv(12)


def test_refusals_do_not_wait_for_the_body(me):
    assert head_only(me, MAX_BODY_BYTES + 1) == b"HTTP/1.1 413"
    assert head_only(me._replace(token="wrong"), 100) == b"HTTP/1.1 401"


def test_a_body_of_unannounced_length_is_limited_too(me):
    chunks = (b" " * 65_536 for _ in range(MAX_BODY_BYTES // 65_536 + 1))
    assert me.request("POST", "/v1/memories", content=chunks).status_code == 413


def test_twenty_users_at_once_see_only_their_own(api):
    def work(caller):
        written = [caller.remember(f"{caller.owner} {n}") for n in range(5)]
        return written, caller.get("/v1/memories").json()["memories"], caller.recall("")

    callers = [api.caller() for _ in range(20)]
    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(work, callers))
    for caller, (written, listed, recalled) in zip(callers, results, strict=True):
        assert [each["leafIndex"] for each in written] == list(range(5))
        assert [each["id"] for each in listed] == [each["id"] for each in written]
        assert recalled == [f"{caller.owner} {n}" for n in reversed(range(5))]
