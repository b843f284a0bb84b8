"""Threshold custody, on three real Vault servers that the whole module shares."""

import json
import os
import re
import secrets
import shlex
import signal
import ssl
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from itertools import combinations, pairwise

import pytest
import trustme
from click.testing import CliRunner

from moorlog.cli import main
from moorlog.crypto import custody, transit
from moorlog.crypto.custody import CustodyError
from moorlog.crypto.transit import KeyServer, KeyServerError
from moorlog.dev.folder import free_port
from moorlog.errors import InputError
from moorlog.settings import MasterKeySettings
from tests.support.api import Api, Caller, scripted_server
from tests.support.logs import anchor, new_owner, write
from tests.support.manual import ROOT, shell_examples
from tests.support.vault import Vault

KEY = bytes(range(32))
ON_EACH_SERVER, SPLITTING = shell_examples((ROOT / "docs/custody.md").read_text("utf-8"))


@pytest.fixture(scope="module")
def vaults(tmp_path_factory):
    with ExitStack() as cleanup:
        vaults = []
        for _ in range(3):
            vaults.append(Vault(tmp_path_factory.mktemp("vault")))
            cleanup.callback(vaults[-1].process.kill)
        for vault in vaults:  # the page's commands, but by HTTP, which is far quicker
            vault.ready().do("sys/mounts/transit", type="transit")
            vault.do("transit/keys/moorlog")
            for name, rules in re.findall(r"write (\S+) - <<EOF\n(.*?)EOF", ON_EACH_SERVER, re.S):
                vault.do(f"sys/policies/acl/{name}", policy=rules)
        yield vaults


def urls(vaults, *policies):
    return ",".join(vault.url(token=vault.token(*policies)) for vault in vaults)


@pytest.fixture(scope="module")
def may_split(vaults):
    return {"MOORLOG_KEY_SERVERS": urls(vaults, "moorlog-open", "moorlog-split")}


@pytest.fixture(scope="module")
def may_open(vaults):
    return {"MOORLOG_KEY_SERVERS": urls(vaults, "moorlog-open")}


@pytest.fixture(scope="module")
def servers(vaults):
    return [KeyServer.parse(vault.url()) for vault in vaults]


@pytest.fixture(scope="module")
def shares(servers):
    return custody.split(KEY, 2, servers)


@contextmanager
def hanging(*vaults):
    for vault in vaults:
        os.kill(vault.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for vault in vaults:
            os.kill(vault.process.pid, signal.SIGCONT)


@contextmanager
def sealed(vault):
    vault.do("sys/seal")
    try:
        yield
    finally:
        vault.do("sys/unseal", key=re.search(r"Unseal Key: (\S+)", vault.process.output())[1])


def run(env, *arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "hunter2" not in result.output and "hvs." not in result.output  # the tokens
    return result


def opened(text, servers):
    given = {"MOORLOG_MASTER_KEY_SHARES": text, "MOORLOG_KEY_SERVERS": servers}
    return MasterKeySettings.of(given).open_master_key()


def changed(shares, share=None, **members):
    file = json.loads(shares.to_json())
    (file if share is None else file["shares"][share - 1]).update(members)
    return json.dumps(file)


def test_any_two_of_three_give_the_key_and_no_one_does(shares, servers):
    for pair in combinations(servers, 2):
        assert custody.recover(shares, pair) == KEY
    for server, share in zip(servers, shares.shares, strict=True):
        with pytest.raises(CustodyError, match=r"needs 2 of its 3 shares, .* opened 1"):
            custody.recover(shares, [server])
        piece = server.unwrap(share.wrapped)
        assert piece != KEY
        for secret in (piece, KEY):
            assert secret.hex() not in shares.to_json()
            assert b64encode(secret).decode()[:40] not in shares.to_json()


def test_one_server_alone_is_one_of_one(servers):
    assert custody.recover(custody.split(KEY, 1, servers[:1]), servers) == KEY


def test_a_deployment_runs_from_the_shares_while_a_server_is_sealed(
    stack, vaults, may_split, may_open, tmp_path, monkeypatch
):
    write(stack, owner := new_owner(), 2)
    anchor(stack)
    monkeypatch.chdir(tmp_path)
    split, _, _, doctor = (shlex.split(line)[1:] for line in SPLITTING.splitlines())
    name, path = run(stack.env | may_split, *split).stdout.strip().split("=")
    env = stack.env | may_open | {"MOORLOG_MASTER_KEY": None, name: path}
    assert run(env, *doctor).stdout.count("it opens its share") == 3

    with sealed(vaults[0]):
        listed = env["MOORLOG_KEY_SERVERS"]
        api = Api(stack, master_key=None, master_key_shares=path, key_servers=listed)
        servers, key = json.loads(run(env, *doctor, "--json").stdout)["checks"][-2:]
        assert (servers["verdict"], key["verdict"]) == ("warning", "ok")
        assert f"{vaults[0].host}/v1/transit/keys/moorlog: it is sealed" in servers["detail"]
        for command in ["init", "restore", "reencrypt"]:
            run(env, command)
        assert run(env, "export", "--owner", owner).stdout.count("\n") == 2
        assert json.loads(run(env, "audit", "--json").stdout)["decrypted"]
        token = run(env, "apikey", "create", "--owner", owner).stdout.strip()
        caller = Caller(api.ready().url, token)

        with sealed(vaults[1]):
            assert len(caller.recall("")) == 2  # what is running holds the key
            for command in ["audit", "reanchor", "restore"]:
                assert "_KEY_SHARES: the key needs 2" in run(env, command, code=1).stderr
            servers, key = json.loads(run(env, *doctor, "--json", code=1).stdout)["checks"][-2:]
            assert (servers["verdict"], key["verdict"]) == ("failed", "skipped")
            run(env, "status")  # which needs no key


def test_the_master_key_rotates_into_custody_within_it_and_out(
    stack, may_split, may_open, tmp_path
):
    write(stack, owner := new_owner(), 2)
    anchor(stack)
    base = stack.env | may_open | {"MOORLOG_MASTER_KEY": None}
    exported = run(stack.env, "export", "--owner", owner).stdout
    for name in "ab":
        run(may_split, "split-key", tmp_path / name, "--threshold", 2, "--new")
    keys = [
        ("MASTER_KEY", stack.env["MOORLOG_MASTER_KEY"]),
        ("MASTER_KEY_SHARES", str(tmp_path / "a")),
        ("MASTER_KEY_SHARES", (tmp_path / "b").read_text()),
        ("MASTER_KEY", secrets.token_hex(32)),
    ]
    for (old_name, old), (new_name, new) in pairwise(keys):
        current = base | {f"MOORLOG_{new_name}": new}
        both = current | {f"MOORLOG_PREVIOUS_{old_name}": old}
        assert "no longer needed" in run(both, "rotate", "master-key").stdout
        assert run(current, "export", "--owner", owner).stdout == exported
        stale = run(base | {f"MOORLOG_{old_name}": old}, "export", "--owner", owner, code=1)
        assert "is not the key" in stale.stderr

    # Splitting again gives other shares of the same key, which is no rotation.
    old, new = str(tmp_path / "a"), str(tmp_path / "c")
    run(may_split | {"MOORLOG_MASTER_KEY_SHARES": old}, "split-key", new, "--threshold", 3)
    both = {"MOORLOG_MASTER_KEY_SHARES": new, "MOORLOG_PREVIOUS_MASTER_KEY_SHARES": old}
    assert "to the new key" in run(base | both, "rotate", "master-key", code=2).stderr


def test_a_server_that_hangs_holds_nothing_up_and_two_are_named(
    vaults, shares, servers, monkeypatch
):
    monkeypatch.setattr(transit, "TIMEOUT", 1_000)  # past the test's own limit
    with hanging(vaults[0]):
        assert custody.recover(shares, servers) == KEY
    monkeypatch.setattr(transit, "TIMEOUT", 0.2)
    with hanging(*vaults[:2]), pytest.raises(CustodyError) as refusal:
        custody.recover(shares, servers)
    for server in servers[:2]:
        assert re.search(f"{server.address}: it (did|does) not answer", str(refusal.value))


def test_wrong_shares_are_named_or_passed_over_and_never_give_a_wrong_key(
    vaults, shares, servers, may_open
):
    everyone, first_two = may_open["MOORLOG_KEY_SERVERS"], f"{vaults[0].url()},{vaults[1].url()}"
    foreign = custody.split(secrets.token_bytes(32), 2, servers).shares[0]
    for members, reason in [
        ({"wrapped": foreign.wrapped}, "what it gave back is not its share"),
        ({"number": 7}, "what it gave back is not its share"),
        ({"wrapped": shares.shares[1].wrapped}, "is not the one that wrapped the share"),
        ({"server": "https://elsewhere.invalid/v1/transit/keys/k"}, "not in MOORLOG_KEY_SERVERS"),
    ]:
        assert opened(changed(shares, 1, **members), everyone) == KEY
        with pytest.raises(CustodyError, match=reason):
            opened(changed(shares, 1, **members), first_two)
    for text in [
        changed(shares, threshold=1),
        changed(shares, 1, wrapped=foreign.wrapped, check=foreign.check),
    ]:
        with pytest.raises(CustodyError, match="the shares file has been changed"):
            opened(text, first_two)
    with pytest.raises(CustodyError, match="it refuses the token"):
        opened(shares.to_json(), f"{vaults[0].url()},{vaults[1].url(token='wrong')}")


def test_a_missing_key_is_never_made_even_by_a_token_that_could(vaults, tmp_path):
    vault = vaults[0]
    env = {"MOORLOG_KEY_SERVERS": vault.url("doomed"), "MOORLOG_MASTER_KEY": None}
    split = "split-key", tmp_path / "shares", "--threshold", 1, "--new"
    assert "it has no such transit key" in run(env, *split, code=1).stderr
    vault.do("transit/keys/doomed")
    run(env, *split)
    vault.do("transit/keys/doomed/config", deletion_allowed=True)
    vault.do("transit/keys/doomed", "DELETE")

    env["MOORLOG_MASTER_KEY_SHARES"] = str(tmp_path / "shares")
    assert "its key is missing" in run(env, "doctor", "key-servers", code=1).stdout
    assert vault.ask("transit/keys/doomed", "GET").status_code == 404


@pytest.mark.parametrize("derived", [False, True])
def test_a_servers_key_may_be_derived_rotated_and_rewrapped(vaults, derived):
    vault, name = vaults[0], f"derived-{derived}"
    vault.do(f"transit/keys/{name}", derived=derived)
    shares = custody.split(KEY, 1, [KeyServer.parse(vault.url(name))])
    vault.do(f"transit/keys/{name}/rotate")
    assert opened(shares.to_json(), vault.url(name)) == KEY

    asked = {"ciphertext": shares.shares[0].wrapped, "context": b64encode(b"moorlog").decode()}
    rewrapped = vault.do(f"transit/rewrap/{name}", **asked)["data"]["ciphertext"]
    vault.do(f"transit/keys/{name}/config", min_decryption_version=2)
    assert opened(changed(shares, 1, wrapped=rewrapped), vault.url(name)) == KEY
    with pytest.raises(CustodyError):
        opened(shares.to_json(), vault.url(name))


def test_a_split_that_would_be_unsafe_writes_nothing(vaults, may_split, may_open, tmp_path):
    first, second, _ = (vault.url() for vault in vaults)
    down = f"http://hunter2@127.0.0.1:{free_port()}/v1/transit/keys/moorlog"
    cannot_open = urls(vaults, "moorlog-split")
    for servers, threshold, code, reason in [
        (f"{first},{second}", 1, 2, "the threshold can't be 1"),
        (f"{first},{second}", 3, 2, "the threshold can't be 3"),
        (f"{first},{first.replace('127.0.0.1', 'localhost')}", 2, 2, "are one server"),
        (f"{first},{second},{down}", 2, 1, "it does not answer"),
        (may_open["MOORLOG_KEY_SERVERS"], 2, 1, "it refuses the token"),
        (cannot_open, 2, 1, "it refuses the token"),
        (None, 2, 2, "MOORLOG_KEY_SERVERS is not set"),
    ]:
        command = "split-key", tmp_path / "shares", "--new", "--threshold", threshold
        assert reason in run({"MOORLOG_KEY_SERVERS": servers}, *command, code=code).stderr
    assert list(tmp_path.iterdir()) == []
    (kept := tmp_path / "shares").write_text("kept")
    run(may_split, "split-key", kept, "--new", "--threshold", 2, code=2)
    assert kept.read_text() == "kept"


def test_a_token_and_the_shares_are_read_from_files_as_people_save_them(vaults, shares, tmp_path):
    (token := tmp_path / "token").write_text(f"{vaults[0].token('moorlog-open')}\r\n", "utf-8-sig")
    pretty = json.dumps(json.loads(shares.to_json()), indent=2).replace("\n", "\r\n")
    (file := tmp_path / "shares").write_text(pretty, "utf-8-sig")
    servers = f"{shares.shares[0].server}?token_file={token}, {vaults[1].url()}"
    assert opened(str(file), servers) == KEY
    token.unlink()
    with pytest.raises(CustodyError, match="its token_file can't be read"):
        opened(str(file), servers)


SERVER = "https://hunter2@vault.invalid/v1/transit/keys/moorlog"
SHARE = {"number": 1, "server": "", "wrapped": "", "check": "0" * 64}
FILE = {"version": 1, "threshold": 1, "check": "0" * 64, "shares": [SHARE]}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"KEY_SERVERS": SERVER.replace("https", "http")}, "must begin with https://"),
        ({"KEY_SERVERS": "https://hunter2@vault.invalid"}, "each must be like"),
        ({"KEY_SERVERS": SERVER.replace("hunter2@", "")}, "each needs either TOKEN@"),
        ({"KEY_SERVERS": f"{SERVER}?token=hunter2"}, "takes only token_file and ca_file"),
        ({"KEY_SERVERS": ""}, "needs MOORLOG_KEY_SERVERS"),
        ({"MASTER_KEY": "ab" * 32}, "but not both"),
        ({"MASTER_KEY_SHARES": "hunter2"}, "can't read the shares file"),
        ({"MASTER_KEY_SHARES": '{"hunter2": 1}'}, "not a file from `moorlog split-key`"),
        ({"MASTER_KEY_SHARES": json.dumps(FILE | {"shares": [SHARE] * 2})}, "has one twice"),
        ({"MASTER_KEY_SHARES": ""}, "MOORLOG_MASTER_KEY is not set"),
    ],
)
def test_a_wrong_setting_is_named_and_never_repeated(settings, reason):
    given = {"KEY_SERVERS": SERVER, "MASTER_KEY_SHARES": json.dumps(FILE)} | settings
    with pytest.raises(InputError, match=reason) as refusal:
        MasterKeySettings.of({f"MOORLOG_{name}": value for name, value in given.items()})
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "reply",
    [
        (400, {"errors": ["hunter2"], "data": {"batch_results": [{"plaintext": "hunter2"}]}}),
        (200, {"data": {"plaintext": "hunter2!"}}),
        (307, {}, {"Location": "/hunter2"}),
    ],
)
def test_an_odd_answer_is_neither_quoted_nor_followed(reply):
    asked = []
    with scripted_server(lambda request: asked.append(request.path) or reply) as url:
        server = KeyServer.parse(f"{url.replace('//', '//hunter2@')}/v1/ns/transit/keys/k")
        with pytest.raises(KeyServerError) as refusal:
            server.unwrap("vault:v1:x")
    assert "hunter2" not in f"{refusal.value} {server}" and asked == ["/v1/ns/transit/decrypt/k"]


def test_a_private_ca_is_trusted_only_if_it_is_named(tmp_path):
    ca, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1").configure_cert(tls)
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    with scripted_server(lambda _: (200, {"data": {"plaintext": "AAEC"}}), tls) as url:
        address = f"{url.replace('//', '//token@')}/v1/transit/keys/k"
        assert KeyServer.parse(f"{address}?ca_file={tmp_path}/ca.pem").unwrap("x") == b"\0\1\2"
        with pytest.raises(KeyServerError, match="certificate is not trusted"):
            KeyServer.parse(address).unwrap("x")
