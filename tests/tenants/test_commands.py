"""The operator's commands for tenants, and what an onlooker can read afterwards."""

import json
import re
import subprocess

import jwt
import pytest
from click.testing import CliRunner

from moorlog.auth import api_keys
from moorlog.cli import main
from tests.support.api import Caller
from tests.support.logs import query
from tests.support.manual import ROOT, shell_env, shell_examples
from tests.support.tenants import Backend


@pytest.fixture
def run(api):
    def run(*arguments, status=0, **options):
        result = CliRunner().invoke(main, arguments, env=api.stack.env, **options)
        assert result.exit_code == status, result.output
        return result.stdout if status == 0 else result.output

    return run


def printed(api, label, text):
    lines = re.fullmatch("MOORLOG_NAMESPACE=([0-9a-f]{64})\nMOORLOG_API_KEY=(.+)\n", text)
    return Backend(api.url, label, bytes.fromhex(lines[1]), lines[2])


def test_a_tenant_is_made_capped_suspended_and_given_a_new_key(api, run):
    def listed():
        found = json.loads(run("tenant", "list", "--json"))["tenants"]
        return next(each for each in found if each["tenant"] == "shop")

    first = printed(api, "shop", run("tenant", "create", "shop"))
    first.user("ada").remember("hello")
    assert "exists already" in run("tenant", "create", "shop", status=2)
    assert "letters, digits" in run("tenant", "create", "tenant:shop", status=2)
    assert "no such tenant" in run("tenant", "suspend", "shoq", status=2)
    assert 100_000 <= listed()["maxUsers"] <= 200_000

    second = printed(api, "shop", run("tenant", "key", "shop"))
    run("apikey", "revoke", listed()["liveKeys"][0])
    assert first.user("ada").get("/v1/me").status_code == 401
    assert second.user("ada").get("/v1/me").json()["memoryCount"] == 1

    run("tenant", "cap", "shop", "--max-bytes", "100")
    run("tenant", "cap", "shop", "--max-users", "1")
    assert (listed()["users"], listed()["maxUsers"], listed()["maxBytes"]) == (1, 1, 100)
    assert listed()["storedBytes"] > 512
    assert "cap of 1 user:" in run("apikey", "create", "--tenant", "shop", "--user", "b", status=2)
    run("tenant", "cap", "shop", "--no-max-bytes")
    second.user("ada").remember("again")

    run("tenant", "suspend", "shop")
    assert second.user("ada").get("/v1/me").status_code == 403
    assert re.search(f"shop .* suspended +{api_keys.id_of(second.key)}", run("tenant", "list"))
    run("tenant", "resume", "shop")
    assert second.user("ada").get("/v1/me").is_success


def test_commands_take_a_tenant_and_a_user_in_place_of_an_owner(api, run):
    backend = Backend.create(api)
    user, choice = backend.user("ada"), ["--tenant", backend.label, "--user", "ada"]
    Caller(api.url, run("apikey", "create", *choice).strip()).remember("hello")
    assert backend.names() == {"ada"} and str(user.owner) in run("apikey", "list", *choice)
    run("sweep", "--inline", "--wait", *choice)
    assert str(user.owner) in run("status", *choice)
    assert json.loads(run("export", *choice))["content"] == "hello"
    bundle = run("prove", "--index", "0", *choice)
    assert "verified" in run("verify", "-", *choice, input=bundle)
    run("verify", "-", *choice[:-1], "bob", input=bundle, status=1)

    run("owner", "suspend", *choice)
    assert user.get("/v1/me").status_code == 403 and backend.user("bob").get("/v1/me").is_success
    run("owner", "resume", *choice)
    for wrong in choice[:2], choice[2:], [*choice, "--owner", str(user.owner)], []:
        assert "--tenant" in run("export", *wrong, status=2)


def test_no_name_or_namespace_is_in_the_database_the_log_or_a_token(api):
    backend, name = Backend.create(api), "acme:u_1842_unmistakable"
    backend.user(name).remember("hello")
    token = backend.token(name).token
    assert backend.user(name).post("/v1/memories", content="").status_code == 400
    tables = query(api.stack, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [query(api.stack, f"SELECT CAST(t AS text) FROM {table} t") for (table,) in tables]
    claims = jwt.decode(token, options={"verify_signature": False})
    seen = f"{rows} {claims} {api.process.output()}"
    assert str(backend.user(name).owner) in f"{rows}"
    for secret in "unmistakable", b"unmistakable".hex(), backend.namespace.hex():
        assert secret not in seen


def test_the_manuals_example_runs(api):
    (example,) = shell_examples((ROOT / "docs/tenants.md").read_text("utf-8"))
    script = 'curl() { command curl --fail "$@"; }\n' + example
    env = shell_env(api.stack.env | {"MOORLOG_API_URL": api.url})
    shell = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert shell.returncode == 0, shell.stderr
    assert '"name":"acme:u_1842"' in shell.stdout and '"content":"Likes tea."' in shell.stdout
