"""Wallets, API keys and e-mail; and the limits, which two processes must keep together."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import jwt
import pytest
from solders.keypair import Keypair
from solders.pubkey import Pubkey
from solders.signature import Signature

from moorlog.auth import api_keys, wallets
from moorlog.auth.oidc import address_of
from moorlog.crypto.keys import RootSecret
from tests.support.api import Api, Caller, by_email, shared_stack
from tests.support.issuer import AUDIENCE, new_key
from tests.support.logs import anchor, new_owner, query, vault_of, write
from tests.support.waiting import wait_for

PLACES = 3
RATE = 2


@pytest.fixture(scope="module")
def pair(services, template, tmp_path_factory):
    """Two processes behind one address, with tight limits and an issuer that is down."""
    with shared_stack(services, template, tmp_path_factory) as stack:
        settings = {"api_url": "https://memory.test", "max_sign_ups": PLACES, "rate_limit": RATE}
        settings |= {"oidc_issuer": stack.env["MOORLOG_METRICS_URL"], "oidc_audience": AUDIENCE}
        yield [each.ready() for each in [Api(stack, **settings), Api(stack, **settings)]]


def challenge(api, owner):
    return api.stranger.post("/v1/auth/challenge", owner=str(owner)).json()["message"]


def answer(api, message, wallet):
    signature = str(wallet.sign_message(message.encode()))
    return api.stranger.post("/v1/auth/wallet", message=message, signature=signature)


def sign_in(api, wallet):
    return answer(api, challenge(api, wallet.pubkey()), wallet)


def at_once(pair, call, count):
    with ThreadPoolExecutor(count) as pool:
        return sorted(pool.map(lambda n: call(pair[n % 2]).status_code, range(count)))


def test_a_wallet_signs_in_once_for_each_challenge(api):
    wallet = Keypair()
    message = challenge(api, wallet.pubkey())
    head = f"{api.url.removeprefix('http://')} wants you to sign in with your Solana account:"
    assert message.splitlines()[:2] == [head, str(wallet.pubkey())]
    caller = Caller(api.url, answer(api, message, wallet).json()["token"])
    caller.remember("by wallet")
    assert api.caller(wallet.pubkey()).recall("") == ["by wallet"]
    assert answer(api, message, wallet).status_code == 401


def test_only_our_own_fresh_challenge_signed_by_its_owner_counts(api):
    wallet, other, secret = Keypair(), Keypair(), vault_of(api.stack).secret
    owner, long_ago = wallet.pubkey(), datetime.now(UTC) - timedelta(minutes=5, seconds=2)
    good = challenge(api, owner)
    for message, signer in [
        (good, other),
        (good.replace(str(owner), str(other.pubkey())), other),
        (good.replace("Expiration Time: 2", "Expiration Time: 3"), wallet),
        (good + "\n", wallet),
        ("hello", wallet),
        (wallets.issue(secret, api.url, owner, long_ago).message, wallet),
        (wallets.issue(secret, "https://elsewhere.test", owner).message, wallet),
        (wallets.issue(RootSecret(bytes(32)), api.url, owner).message, wallet),
    ]:
        assert answer(api, message, signer).status_code == 401
    assert api.stranger.post("/v1/auth/wallet", message=good, signature="0").status_code == 401
    assert answer(api, good, wallet).status_code == 200


def test_a_key_of_small_order_signs_for_nobody(api):
    identity = b"\x01" + bytes(31)
    message, anything = challenge(api, Pubkey(identity)), str(Signature(identity + bytes(32)))
    refused = api.stranger.post("/v1/auth/wallet", message=message, signature=anything)
    assert refused.status_code == 401


def test_bad_tokens_are_refused(api, me, issuer):
    keys, good = vault_of(api.stack).master_keys, api.signed_in(me.owner)
    claims = jwt.decode(good.token, options={"verify_signature": False})
    assert good.get("/v1/me").is_success
    for token in [
        None,
        "a.b.c",
        jwt.encode(claims | {"exp": 1}, keys.session_keys[0], "HS256"),
        jwt.encode(claims, None, "none"),
        jwt.encode(claims, bytes(32), "HS256"),
        *(
            jwt.encode({k: v for k, v in claims.items() if k != left_out}, keys.session_keys[0])
            for left_out in claims
        ),
        issuer.token(str(me.owner)),
        me.token[:-8] + "0" * 8,
    ]:
        refused = Caller(api.url, token).get("/v1/memories")
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_keys_are_managed_over_http(api, me):
    made = me.post("/v1/keys").json()
    second, path = Caller(api.url, made.pop("key")), f"/v1/keys/{made['id']}"
    assert second.get("/v1/me").json() == {"owner": str(me.owner), "memoryCount": 0}
    assert me.get("/v1/keys").json()["keys"][1:] == [made]
    assert api.caller().request("DELETE", path).status_code == 404
    anchor(api.stack)
    is_archived = "SELECT archived FROM api_keys WHERE id = :id"
    assert query(api.stack, is_archived, id=made["id"]) == [(True,)]
    assert [me.request("DELETE", path).status_code for _ in range(2)] == [204, 204]
    assert second.get("/v1/me").status_code == 401
    assert query(api.stack, is_archived, id=made["id"]) == [(False,)]


def test_keys_are_managed_by_command(api):
    owner = new_owner()
    (key,) = api.stack.run("apikey", "create", "--owner", owner).stdout.splitlines()
    caller = Caller(api.url, key)
    assert caller.get("/v1/me").json()["owner"] == str(owner)
    assert api.stack.run("apikey", "revoke", key).returncode == 0
    assert caller.get("/v1/me").status_code == 401
    listed = api.stack.run("apikey", "list", "--owner", owner, "--json").stdout
    assert json.loads(listed)["keys"][0]["revokedAt"] and key not in listed


def test_an_owner_has_only_so_many_keys(api, me):
    vault = vault_of(api.stack)
    for _ in range(api_keys.MAX_LIVE_KEYS - 1):
        last = api_keys.create(vault, me.owner)
    assert me.post("/v1/keys").status_code == 400
    api_keys.revoke(vault, last.id, me.owner)
    assert me.post("/v1/keys").status_code == 201


def test_a_key_cannot_be_pointed_at_another_log(api, me):
    change = "UPDATE api_keys SET owner_pubkey = :other WHERE owner_pubkey = :owner"
    query(api.stack, change, other=str(new_owner()), owner=str(me.owner))
    assert me.get("/v1/me").status_code == 401


def test_email_gives_a_stable_owner_that_has_no_private_key(api, issuer):
    session = by_email(api, issuer.token("first")).json()
    Caller(api.url, session["token"]).remember("by e-mail")
    assert not Pubkey.from_string(session["owner"]).is_on_curve()
    assert by_email(api, issuer.token("second")).json()["owner"] != session["owner"]
    issuer.rotate()
    later = issuer.token("first", email="renamed@example.org")
    token = wait_for(lambda: by_email(api, later).json().get("token"))
    assert Caller(api.url, token).recall("") == ["by e-mail"]


def test_an_email_address_depends_on_the_root_secret_and_never_changes():
    ours, theirs = RootSecret(bytes(32)), RootSecret(b"\x01" * 32)
    address = address_of(ours, "https://issuer.test", "42")
    assert str(address) == "8r9NMnftXvK7fNJ1fo8iijTbtm4pRVSps1KZ8A1R1sKv"
    assert address != address_of(theirs, "https://issuer.test", "42")
    assert address != address_of(ours, "https://issuer.test4", "2")
    assert not any(address_of(ours, "issuer", str(n)).is_on_curve() for n in range(100))


def test_bad_id_tokens_are_refused(api, issuer):
    for changes in [
        {"aud": "another app"},
        {"aud": None},
        {"aud": ["another app", AUDIENCE], "azp": "another app"},
        {"aud": ["another app", AUDIENCE]},
        {"azp": "another app"},
        {"aud": "another app", "azp": AUDIENCE},
        {"key": new_key(), "names_key": False},
        {"algorithm": "none", "names_key": False},
        {"iss": "https://elsewhere.test"},
        {"exp": 1},
        {"exp": None},
        {"sub": None},
        {"email_verified": False},
        {"key": new_key()},
        {"algorithm": "none"},
        {"algorithm": "HS256", "key": bytes(32)},
    ]:
        assert by_email(api, issuer.token("first", **changes)).status_code == 401, changes


def test_a_token_that_was_issued_to_us_may_have_other_audiences(api, issuer):
    for changes in [{"aud": [AUDIENCE]}, {"aud": ["another app", AUDIENCE], "azp": AUDIENCE}]:
        assert by_email(api, issuer.token("first", **changes)).status_code == 200, changes


@pytest.mark.parametrize("names_keys", [True, False])
def test_a_token_needs_no_key_id_even_after_a_rotation(api, issuer, monkeypatch, names_keys):
    monkeypatch.setattr(issuer, "names_keys", names_keys)
    retired = issuer.token("first", names_key=False)
    issuer.rotate()
    wait_for(lambda: by_email(api, issuer.token("first", names_key=False)).is_success)
    assert by_email(api, retired).status_code == 401


def test_a_sign_out_holds_in_every_process_and_ends_only_that_sign_in(pair):
    wallet = Keypair()
    pair[0].caller(wallet.pubkey())
    leaving, staying = (Caller(pair[0].url, sign_in(api, wallet).json()["token"]) for api in pair)
    made = Caller(pair[1].url, leaving.at(pair[1]).post("/v1/keys").json()["key"])
    assert [leaving.get("/v1/me").status_code for _ in range(RATE)][-1] == 429
    assert leaving.post("/v1/auth/sign-out").status_code == 204
    query(pair[0].stack, "DELETE FROM rate_limits")
    for api in pair * RATE:
        assert leaving.at(api).get("/v1/me").status_code == 401
        assert leaving.at(api).post("/v1/auth/sign-out").status_code == 401
    assert "DELETE /v1/keys" in made.post("/v1/auth/sign-out").json()["error"]
    assert [each.get("/v1/me").status_code for each in (staying, made)] == [200, 200]


def test_an_issuer_that_is_down_is_not_the_callers_fault(pair, issuer):
    assert by_email(pair[0], issuer.token("first")).status_code == 503


def test_a_challenge_is_spent_once_across_processes(pair):
    wallet = Keypair()
    pair[0].caller(wallet.pubkey())
    message = challenge(pair[0], wallet.pubkey())
    assert at_once(pair, lambda api: answer(api, message, wallet), 8) == [200] + [401] * 7


def test_strangers_get_the_capped_places_and_no_rows_beyond(pair):
    stack = pair[0].stack
    query(stack, "UPDATE spent_challenges SET expires_at = now() - interval '1 hour'")
    statuses = at_once(pair, lambda api: sign_in(api, Keypair()), 12)
    assert statuses == [200] * PLACES + [403] * (12 - PLACES)
    for table in "sign_ups", "spent_challenges":
        assert query(stack, f"SELECT count(*) FROM {table}") == [(PLACES,)]
    keyed, imported = Keypair(), Keypair()
    pair[0].caller(keyed.pubkey())
    write(stack, imported.pubkey())
    assert [sign_in(pair[1], each).status_code for each in (keyed, imported)] == [200, 200]


def test_the_rate_limit_is_one_owners_across_processes(pair):
    me, stack = pair[0].caller(), pair[0].stack
    assert at_once(pair, lambda api: me.at(api).get("/v1/me"), 12) == [200] * RATE + [429] * 10
    assert me.post("/v1/memories", content="a").headers["Retry-After"] == "30"
    assert pair[0].caller().get("/v1/me").status_code == 200
    query(stack, "UPDATE rate_limits SET booked_until = now()")
    assert me.get("/v1/me").json()["memoryCount"] == 0


def test_signing_in_is_limited_for_each_address(stack):
    api, owner = Api(stack, sign_in_rate_limit=1).ready(), str(new_owner())
    assert api.stranger.post("/v1/auth/challenge", owner=owner).status_code == 200
    for path in "challenge", "wallet", "oidc":
        assert api.stranger.post(f"/v1/auth/{path}").status_code == 429
