"""Ending access: revoking keys, suspending owners, and the requests that were open meanwhile."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from moorlog.auth import api_keys
from moorlog.crypto.hashes import user_id_of
from moorlog.store import access, users
from tests.support.api import ENDINGS, Caller, by_email
from tests.support.logs import export, query, vault_of
from tests.support.waiting import wait_for


def make_key(maker):
    return maker._replace(token=maker.post("/v1/keys").json()["key"])


def revoke(by, key):
    return by.request("DELETE", f"/v1/keys/{api_keys.id_of(key.token)}").status_code


def wait_until_blocked(stack, count=1):
    blocked = """SELECT count(*) FROM pg_stat_activity
                 WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    wait_for(lambda: query(stack, blocked) == [(count,)])


@pytest.mark.parametrize("seed", range(3))
def test_a_revocation_takes_exactly_a_key_and_its_descendants(api, seed):
    rng, session = random.Random(seed), api.signed_in()
    ancestry = {session: set()}
    for _ in range(12):
        maker = rng.choice(list(ancestry))
        key = make_key(maker)
        ancestry[key] = ancestry[maker] | {key}
    revoked = set()
    for key in rng.sample(list(ancestry)[1:], 3):
        assert revoke(session, key) == 204
        revoked.add(key)
        refused = {each for each in ancestry if each.get("/v1/me").status_code == 401}
        assert refused == {each for each, line in ancestry.items() if line & revoked}


def test_the_command_names_each_key_that_it_revokes(api, me):
    family = [me, child := make_key(me), make_key(child)]
    said = api.stack.run("apikey", "revoke", me.token).stdout
    for key in family:
        assert api_keys.id_of(key.token) in said and key.get("/v1/me").status_code == 401


def test_a_key_that_is_being_made_does_not_escape_its_makers_revocation(api, me):
    with ThreadPoolExecutor() as pool, api.stack.engine.begin() as db:
        access.lock(db, str(me.owner))
        making = pool.submit(make_key, me)
        wait_until_blocked(api.stack)
        revoking = pool.submit(revoke, me, me)
        wait_until_blocked(api.stack, 2)
    assert (revoking.result(), making.result().get("/v1/me").status_code) == (204, 401)


def test_a_revoked_key_neither_makes_nor_revokes_another(api, me):
    other = api.caller(me.owner)
    with ThreadPoolExecutor() as pool, api.stack.engine.begin() as db:
        access.lock(db, str(me.owner))
        calls = []
        for call in [(revoke, other, me), (me.post, "/v1/keys"), (revoke, me, other)]:
            calls.append(pool.submit(*call))
            wait_until_blocked(api.stack, len(calls))
    first, making, revoking = (call.result() for call in calls)
    assert (first, making.status_code, revoking) == (204, 401, 401)
    assert len(other.get("/v1/keys").json()["keys"]) == 2


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_body_that_arrives_after_the_end_neither_writes_nor_reads(api, ending):
    caller, end, refused = api.doomed(ending)
    caller.remember("before")
    with (
        caller.slow_post("/v1/memories", content="after") as write,
        caller.slow_post("/v1/recall", query="", mode="substring") as recall,
    ):
        end()
        assert (write(), recall()) == (refused, refused)
    assert [view.content for view in export(api.stack, caller.owner)] == ["before"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_write_that_waits_for_its_log_is_refused_and_holds_up_no_ending(api, ending):
    caller, end, refused = api.doomed(ending)
    caller.remember("before")
    with ThreadPoolExecutor() as pool, api.stack.engine.begin() as db:
        users.lock(db, [user_id_of(caller.owner)])
        write = pool.submit(caller.post, "/v1/memories", content="after")
        wait_until_blocked(api.stack)
        end()
    assert write.result().status_code == refused
    assert len(export(api.stack, caller.owner)) == 1


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_ending_returns_only_after_the_writes_that_passed_their_check(api, ending):
    caller, end, _ = api.doomed(ending)
    still_good = access.Grant(caller.owner, 1, api_keys.id_of(api.caller(caller.owner).token))
    with ThreadPoolExecutor() as pool, api.stack.engine.begin() as db:
        access.hold(db, still_good)
        ending = pool.submit(end)
        wait_until_blocked(api.stack)
    ending.result()


def test_a_suspended_owner_is_shut_out_until_the_operator_lifts_it(api, issuer):
    session = by_email(api, issuer.token("troublesome")).json()
    owner, signed_in = session["owner"], Caller(api.url, session["token"])
    key, bystander, run = make_key(signed_in), api.caller(), api.stack.run
    key.remember("kept")

    assert run("owner", "suspend", owner).stdout == f"Suspended {owner}.\n"
    for refused in [
        key.get("/v1/memories"),
        key.post("/v1/memories", content="more"),
        signed_in.post("/v1/keys"),
        by_email(api, issuer.token("troublesome")),
    ]:
        assert (refused.status_code, refused.json()["code"]) == (403, "suspended")
    assert bystander.get("/v1/me").status_code == 200
    listed = json.loads(run("owner", "suspended", "--json").stdout)["suspended"]
    assert [each["owner"] for each in listed].count(owner) == 1

    assert run("owner", "resume", owner).returncode == 0
    assert key.get("/v1/me").json()["memoryCount"] == 1 and signed_in.get("/v1/me").is_success
    again = run("owner", "resume", owner)
    assert again.returncode == 2 and "is not suspended" in again.stderr


def test_keys_come_in_pages_and_the_first_holds_the_live_ones(api, me):
    vault = vault_of(api.stack)
    made = [api_keys.id_of(me.token), *(api_keys.create(vault, me.owner).id for _ in range(7))]
    for key_id in made[1:6]:
        api_keys.revoke(vault, key_id, None)

    def page(**query):
        answer = me.get("/v1/keys", **query).json()
        return [key["id"] for key in answer["keys"]], answer["next"]

    assert page() == page(limit=8) == (made, None)
    assert page(limit=3)[0] == [made[0], *made[6:]]
    seen, cursor = page(limit=2)
    api_keys.revoke(vault, made[7], None)
    while cursor:
        more, cursor = page(limit=2, cursor=cursor)
        seen += more
    assert sorted(seen) == sorted(made)
    assert me.get("/v1/keys", cursor="2").status_code == 400
