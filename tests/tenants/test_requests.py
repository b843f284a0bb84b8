"""A service key over HTTP: whom it reaches, what it may do, and how its access ends."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorlog.auth import api_keys, tenants
from moorlog.crypto.hashes import user_id_of
from moorlog.store import access, suspensions, users
from moorlog.store.tenants import set_caps
from tests.support.api import http
from tests.support.logs import export, query, vault_of, write
from tests.support.tenants import Backend
from tests.support.waiting import wait_for


@pytest.fixture
def backend(api):
    return Backend.create(api)


def refusal(response):
    return response.status_code, response.json().get("code")


def wait_until_blocked(stack):
    blocked = """SELECT count(*) FROM pg_stat_activity
                 WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    wait_for(lambda: query(stack, blocked) == [(1,)])


def end(api, backend, ending):
    if ending == "revocation":
        assert api_keys.revoke(vault_of(api.stack), api_keys.id_of(backend.key), None)
    else:
        with api.stack.engine.begin() as db:
            assert suspensions.suspend(db, tenants.find(db, backend.label).id)


def test_each_spelling_is_a_log_of_its_own_and_none_is_anothers(api, backend, me):
    other, rng = Backend.create(api), random.Random(12)
    me.remember("a wallet's")
    other.user("a").remember("another tenant's")
    names = {"a", "A", " a", "a ", "a+b", "a b", "%61", "é", "e\u0301", "a\0", "\r\n", "🙂" * 64}
    names |= {str(me.owner), str(other.user("a").owner), f"{other.label}:a", "../a"}
    names |= {"".join(rng.choices("a%/:+ ,é", k=rng.randint(1, 6))) for _ in range(8)}
    for name in names:
        assert backend.user(name).remember(name.encode().hex())["leafIndex"] == 0
    for name in names:
        held = export(api.stack, backend.user(name).owner)
        assert [view.content for view in held] == [name.encode().hex()]
    assert (backend.names(), other.names()) == (names, {"a"})


def test_the_header_goes_with_a_service_key_and_has_one_reading(api, backend, me):
    def status(caller, *values, method="GET", path="/v1/me"):
        headers = [("Authorization", f"Bearer {caller.token}")]
        headers += [("Moorlog-User", value) for value in values]
        return http.request(method, api.url + path, headers=headers).status_code

    for values in [[], [""], ["a", "a"], ["a, b"], ["50%"], ["%ff"], ["é".encode()], ["a" * 257]]:
        assert status(backend.itself, *values) == 400, values
    assert status(backend.itself, "a%2fb+") == 200
    assert status(backend.itself, "a", path="/v1/users") == 400
    assert status(backend.itself, method="POST", path="/v1/tokens") == 400
    for caller in me, api.signed_in(), backend.token("a"):
        assert status(caller, "a") == 400
        assert status(caller, "a", method="POST", path="/v1/auth/sign-out") == 400
        assert status(caller, path="/v1/users") == 403
        assert status(caller, method="POST", path="/v1/tokens") == 403
    assert status(me._replace(token=backend.key[:-1] + "x"), "a") == 401


def test_a_token_opens_one_log_and_makes_nothing_that_outlasts_it(backend):
    backend.user("other").remember("hidden")
    token = backend.token("ada")
    token.remember("mine")
    assert backend.user("ada").recall("", mode="substring") == ["mine"]
    assert token.recall("", mode="substring") == ["mine"]
    for caller in token, backend.user("ada"), backend.itself:
        assert {caller.post("/v1/keys").status_code, caller.get("/v1/keys").status_code} == {403}
    assert token.post("/v1/auth/sign-out").status_code == 204
    assert token.get("/v1/me").status_code == 401 and backend.user("ada").get("/v1/me").is_success


def test_users_come_in_pages(backend):
    for number in range(5):
        backend.user(f"u{number}").remember("hello")
    seen, cursor = [], ""
    while cursor is not None:
        page = backend.itself.get("/v1/users", limit=2, cursor=cursor).json()
        seen, cursor = seen + page["users"], page["next"]
    assert sorted(seen, key=lambda user: user["name"]) == [
        {"name": name, "owner": str(backend.user(name).owner), "memoryCount": 1}
        for name in ("u0", "u1", "u2", "u3", "u4")
    ]


@pytest.mark.parametrize(("ending", "refused"), [("revocation", 401), ("suspension", 403)])
def test_nothing_outlives_the_end_of_a_tenants_access(api, backend, ending, refused):
    user, token, bystander = backend.user("ada"), backend.token("ada"), Backend.create(api)
    user.remember("before")
    own_key = api.caller(user.owner)
    second = backend._replace(key=tenants.add_key(vault_of(api.stack), backend.label).key)
    with ThreadPoolExecutor() as pool, token.slow_post("/v1/memories", content="late") as finish:
        with api.stack.engine.begin() as db:
            users.lock(db, [user_id_of(user.owner)])
            waiting = pool.submit(user.post, "/v1/memories", content="late")
            wait_until_blocked(api.stack)
            end(api, backend, ending)
        assert (waiting.result().status_code, finish()) == (refused, refused)
    assert [view.content for view in export(api.stack, user.owner)] == ["before"]
    for caller in user, token, backend.user("new"):
        assert caller.get("/v1/me").status_code == refused
    assert backend.itself.get("/v1/users").status_code == refused
    for caller in own_key, second.user("ada"):
        assert caller.get("/v1/me").status_code == (200 if ending == "revocation" else 403)
    assert bystander.user("ada").get("/v1/me").is_success


@pytest.mark.parametrize("ending", ["revocation", "suspension"])
def test_a_tenants_ending_waits_for_the_writes_that_passed_their_check(api, backend, ending):
    (user := backend.user("ada")).remember("before")
    with ThreadPoolExecutor() as pool, api.stack.engine.begin() as db:
        access.hold(db, access.Grant(user.owner, 1, api_keys.id_of(backend.key)))
        ended = pool.submit(end, api, backend, ending)
        wait_until_blocked(api.stack)
    ended.result()


def test_the_cap_on_users_holds_under_a_race_and_only_a_write_takes_a_place(api):
    backend = Backend.create(api, max_users=5)
    assert backend.user("reader").get("/v1/me").json()["memoryCount"] == 0
    assert backend.user("careless").post("/v1/memories", content="").status_code == 400
    ((before,),) = query(api.stack, "SELECT count(*) FROM users")

    def write_first(number):
        user = backend.user(f"u{number}")
        if number % 2:
            return refusal(user.post("/v1/memories/batch", memories=[{"content": "hello"}]))
        return refusal(user.post("/v1/memories", content="hello"))

    with ThreadPoolExecutor(16) as pool:
        outcomes = sorted(pool.map(write_first, range(16)))
    assert outcomes == [(201, None)] * 5 + [(403, "over_quota")] * 11
    assert query(api.stack, "SELECT count(*) FROM users") == [(before + 5,)]
    assert refusal(backend.user("late").post("/v1/tokens")) == (403, "over_quota")
    assert {backend.user(name).remember("more")["leafIndex"] for name in backend.names()} == {1}


def test_the_cap_on_bytes_counts_all_users_and_refuses_nobody_else(api, backend, me):
    first, text = backend.user("first"), "x" * 10_000

    def repeatable():
        body, headers = {"content": text}, {"Idempotency-Key": "once"}
        return first.request("POST", "/v1/memories", headers, json=body)

    receipt = repeatable().json()
    with api.stack.engine.begin() as db:
        set_caps(db, tenants.find(db, backend.label).id, 100, 45_000)
    callers = [backend.user(f"u{number}") for number in range(8)] + [me] * 4
    with ThreadPoolExecutor(12) as pool:
        outcomes = list(
            pool.map(lambda it: refusal(it.post("/v1/memories", content=text)), callers)
        )
    assert sorted(outcomes[:8]) == [(201, None)] * 3 + [(403, "over_quota")] * 5
    assert outcomes[8:] == [(201, None)] * 4
    assert repeatable().json() == receipt
    batch = first.post("/v1/memories/batch", memories=[{"content": text}] * 2)
    assert refusal(batch) == (403, "over_quota")

    first.remember("This still fits.")
    write(api.stack, first.owner, 6)  # the operator is counted, and not refused
    assert refusal(first.post("/v1/memories", content="no")) == (403, "over_quota")
