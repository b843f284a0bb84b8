"""Moorlog as an operator runs it: on services that it did not start, behind TLS."""

import json
import os
import re
import signal
import subprocess
from contextlib import closing

import psycopg
import pytest
from click.testing import CliRunner
from solders.keypair import Keypair

from moorlog.chain.shipped import shipped_program_id
from moorlog.cli import main
from moorlog.dev.folder import free_port
from moorlog.dev.keys import Keys
from moorlog.dev.process import Process
from moorlog.ops.doctor import CHECKS, check_up
from tests.support.api import Caller
from tests.support.deployment import LAMPORTS
from tests.support.hosted import ORDINARY_USER, listens, ordinary_users_folder
from tests.support.manual import ROOT, VENV_BIN, sections, shell_env, shell_examples
from tests.support.metrics import scrape
from tests.support.ordinary_user import install_command
from tests.support.processes import alive_among, descendants
from tests.support.waiting import wait_for

# `solana transfer --url URL --allow-unfunded-recipient KEY SOL`, for the local chain.
SOLANA = r"""
solana() {
    [ "$1" = transfer ]
    params="[\"$5\", $(printf %.0f "$6e9")]"
    curl -fsS -o /dev/null "$3" -H 'Content-Type: application/json' \
        -d '{"jsonrpc": "2.0", "id": 1, "method": "local_setLamports", "params": '"$params}"
}
"""


def own_ports():
    names = ("MOORLOG_METRICS_URL", "MOORLOG_API_URL")
    return {name: f"http://127.0.0.1:{free_port()}" for name in names}


def test_an_ordinary_user_follows_the_deployment_page(hosted, services, tmp_path):
    page = sections("docs/deployment.md")
    steps = {int(title[0]): "".join(shell_examples(text)) for title, text in page.items()}
    steps[3] = f"PROGRAM={shipped_program_id()}\n"  # the local chain takes no deployment
    script = "".join(steps[number] for number in range(2, 8))

    with ordinary_users_folder() as home, ordinary_users_folder() as programs:
        given = {
            "PATH": f"{install_command(programs)}{os.pathsep}/usr/bin{os.pathsep}/bin",
            "HOME": str(home),
            "LC_ALL": "C.UTF-8",
            "DATABASE_URL": hosted.new_database() + "&channel_binding=require",
            "REDIS_URL": hosted.redis_url(),
            "RPC_URL": services.chain.url,
            "ARCHIVE_URL": (home / "archive").as_uri(),
        } | own_ports()
        script = f'cd; echo "user $(id -u)"; {SOLANA}{script}'
        command = ["bash", "-euo", "pipefail", "-c", script]
        shell = Process("the page", command, tmp_path / "page.log", given, user=ORDINARY_USER)
        try:
            assert shell.wait() == 0
            api_port = int(given["MOORLOG_API_URL"].rpartition(":")[2])
            wait_for(lambda: listens(api_port))
            metrics = scrape(given["MOORLOG_METRICS_URL"])
        finally:
            shell.kill()
            print(shell.output(), *map(read, home.glob("*.log")))
        secrets = [*home.glob("keys/*"), *home.glob("*.env")]
        assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}
        registry = re.search(r"MOORLOG_REGISTRY=(\w+)", read(home / "moorlog.env"))[1]

    output = shell.output()
    assert re.match(r"user [1-9]", output)
    assert re.search(r"^verified", output, re.MULTILINE)
    *doctor, lag = output.splitlines()[-len(CHECKS) - 1 :]
    verdicts = dict.fromkeys(CHECKS, "ok") | {"key-servers": "skipped"}
    assert [line.split()[:2] for line in doctor] == [[it, name] for name, it in verdicts.items()]
    assert lag == "moorlog_anchor_lag_seconds 0.0"
    costs = page["4. Fund the keys"]
    assert f"| Authority | {metrics['moorlog_rent_lamports_total']:,.0f} |" in costs
    assert f"| Admin | {services.chain.rpc('getBalance', registry)['value']:,} |" in costs


def read(path):
    return path.read_text("utf-8")


def test_the_procfile_anchors_audits_and_restores_through_pgbouncer(hosted, services, tmp_path):
    keys, port, owner = Keys(tmp_path / "keys"), free_port(), Keypair().pubkey()
    services.chain.rpc.fund([keys.admin.pubkey(), keys.authority.pubkey()], LAMPORTS)
    database = hosted.new_database(pooled=True)
    env = shell_env(keys.env | own_ports()) | {
        "MOORLOG_DATABASE_URL": database,
        "MOORLOG_REDIS_URL": hosted.redis_url(),
        "MOORLOG_RPC_URL": services.chain.url,
        "MOORLOG_ARCHIVE_URL": (tmp_path / "archive").as_uri(),
        "MOORLOG_SWEEP_INTERVAL": "0.5",
        "MOORLOG_AUDIT_INTERVAL": "2",
    }
    # The one change: a platform's router needs every interface, and a test must not open them.
    procfile = read(ROOT / "Procfile")
    assert procfile.count("0.0.0.0") == 1
    (tmp_path / "Procfile").write_text(procfile.replace("0.0.0.0", "127.0.0.1"))
    honcho = [VENV_BIN / "honcho", "--app-root", tmp_path, "start", "--port", str(port)]

    def run(*arguments):  # in this process, which is much quicker
        result = CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    subprocess.run([*honcho, "release"], env=env, check=True)
    run("init")
    platform = Process("honcho", [*honcho, "web", "worker", "beat"], tmp_path / "log", env)
    try:
        key = run("apikey", "create", "--owner", str(owner)).strip()
        wait_for(lambda: listens(port) or not platform.running)
        caller = Caller(f"http://127.0.0.1:{port}", key)
        # More than psycopg runs a statement before it prepares it.
        ids = [caller.remember(f"memory {n}")["id"] for n in range(12)]
        wait_for(lambda: caller.get(f"/v1/memories/{ids[-1]}").json()["anchored"])
        wait_for(lambda: platform.output().count('"audited"') >= 2, what="two audits by workers")
        daemons = descendants(platform.pid)
    finally:
        platform.stop()
        print(platform.output())
    assert platform.wait() == 128 + signal.SIGTERM
    wait_for(lambda: not alive_among(daemons))
    assert "SIGKILL" not in platform.output()
    # SIGTERM may end an idle child just as it is handed a wake-up, which Celery reports as lost.
    errors = [line for line in platform.output().splitlines() if '"level": "error"' in line]
    assert not [line for line in errors if "exited prematurely: signal 15" not in line]
    assert json.loads(run("audit", "--json"))["parity"]

    # No audit has left its tables or its lock in a session that the pooler hands to others.
    with closing(psycopg.connect(database, autocommit=True, prepare_threshold=None)) as db:
        left = """SELECT EXISTS (SELECT FROM pg_class WHERE relpersistence = 't')
                      OR EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory'
                                 AND database = (SELECT oid FROM pg_database
                                                 WHERE datname = current_database()))"""
        wait_for(lambda: db.execute(left).fetchone() == (False,))

    env["MOORLOG_DATABASE_URL"] = hosted.new_database(pooled=True)
    run("migrate")
    run("restore")
    restored = run("export", "--owner", str(owner)).splitlines()
    assert [json.loads(line)["id"] for line in restored] == ids


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda url: url.partition("?")[0], "certificate verify failed"),
        (lambda url: url.partition("?")[0] + "?ssl_check_hostname=true", "certificate verify"),
        (lambda url: url.replace("127.0.0.1", "localhost"), "Hostname mismatch"),
    ],
    ids=["unknown authority", "unknown authority, with other options", "another host's name"],
)
def test_a_redis_certificate_is_checked(hosted, spoil, complaint):
    url = hosted.redis_url()
    (trusted,) = check_up({"MOORLOG_REDIS_URL": url}, ["broker"])
    (refused,) = check_up({"MOORLOG_REDIS_URL": spoil(url)}, ["broker"])
    assert (trusted.verdict, refused.verdict) == ("ok", "failed")
    assert complaint in refused.detail
