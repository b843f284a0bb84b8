import json

import pytest
from click.testing import CliRunner
from solders.keypair import Keypair

from moorlog.anchoring.sweep import sweep
from moorlog.cli import main
from moorlog.dev.folder import free_port
from moorlog.ops.doctor import CHECKS, check_up
from tests.support.logs import context_of, new_owner, tamper, write
from tests.support.proxy import Proxy, error

NO_DAEMONS = {"worker": "failed", "beat": "failed"}


def faults(variables):
    findings = list(check_up(variables))
    assert [finding.check for finding in findings] == list(CHECKS)
    assert "hunter2" not in repr(findings)
    amiss = [finding for finding in findings if finding.verdict in ("failed", "warning")]
    assert all(finding.remedy for finding in amiss)
    return {finding.check: finding.verdict for finding in amiss}


def test_each_wrong_setting_fails_its_own_check_and_no_other(stack, tmp_path):
    nowhere, stranger = f"127.0.0.1:{free_port()}", Keypair()
    stack.postgres.ensure_database(empty := f"{stack.database}_empty")
    assert faults(stack.env) == NO_DAEMONS
    for name, value, expected in [
        ("DATABASE_URL", f"postgres://u:hunter2@{nowhere}/d", {"database": "failed"}),
        ("DATABASE_URL", stack.postgres.url(empty), {"schema": "failed"}),
        ("RPC_URL", f"http://{nowhere}/hunter2", {"rpc": "failed"}),
        ("RPC_URL", f"http://{nowhere}/hunter2,{stack.rpc.url}", {"rpc": "warning"}),
        ("PROGRAM_ID", stranger.pubkey(), {"program": "failed"}),
        ("REGISTRY", stranger.pubkey(), {"registry": "failed"}),
        ("REGISTRY", "", {"registry": "failed"}),
        ("AUTHORITY_KEYPAIR", stranger.to_json(), {"authority": "failed"}),
        ("AUTHORITY_KEYPAIR", "", {}),
        ("ARCHIVE_URL", tmp_path.as_uri(), {"archive": "failed"}),
        ("MASTER_KEY", "ab" * 32, {"master-key": "failed"}),
        ("MASTER_KEY", "hunter2", {"master-key": "failed"}),
        ("MASTER_KEY", "", {}),
    ]:
        assert faults(stack.env | {f"MOORLOG_{name}": str(value)}) == NO_DAEMONS | expected, name
    no_redis = {"MOORLOG_REDIS_URL": f"redis://:hunter2@{nowhere}"}
    assert faults(stack.env | no_redis) == {"broker": "failed"}
    assert list(tmp_path.iterdir()) == []

    with Proxy(stack.rpc.url) as other:
        other.inject(lambda call: call.reply(result=str(stranger.pubkey())), "getGenesisHash")
        for nodes, check in [(other.url, "cluster"), (f"{stack.rpc.url},{other.url}", "rpc")]:
            assert faults(stack.env | {"MOORLOG_RPC_URL": nodes}) == NO_DAEMONS | {check: "failed"}


def test_trouble_that_no_setting_shows_is_found(stack):
    if stack.rpc.url != stack.chain.url:
        pytest.skip("needs the local chain's controls")
    for lamports, verdict in [(10**7, "warning"), (10**6, "failed")]:
        stack.rpc("local_setLamports", stack.keys.authority.pubkey(), lamports)
        assert faults(stack.env) == NO_DAEMONS | {"balance": verdict}

    stack.rpc("local_setUpgradeAuthority", stack.keys.admin.pubkey())
    try:
        assert faults(stack.env)["program"] == "warning"
    finally:
        stack.rpc("local_setUpgradeAuthority", None)

    tamper(stack, "DELETE FROM deployment")
    *_, cluster = check_up(stack.env, ["cluster"])
    assert "moorlog init" in cluster.remedy


def test_the_command_runs_the_named_checks_and_exits_1_if_one_fails(stack):
    passed = CliRunner().invoke(main, ["doctor", "schema"], env=stack.env)
    assert passed.exit_code == 0
    assert [line.split()[:2] for line in passed.stdout.splitlines()] == [
        ["ok", "database"],
        ["ok", "schema"],
    ]
    failed = CliRunner().invoke(main, ["doctor", "beat", "--json"], env=stack.env)
    report = json.loads(failed.stdout)
    assert (failed.exit_code, report["ok"]) == (1, False)
    assert report["checks"][-1]["detail"] == "no beat is running"


def test_a_node_that_answers_the_checks_and_refuses_the_workers_is_not_passed(stack):
    write(stack, new_owner())
    with Proxy(stack.rpc.url) as provider:
        provider.inject(error(-32601, "Method not found"), "sendTransaction")
        with context_of(stack, rpc_url=provider.url) as context:
            sweep(context)
        *_, found = check_up(stack.env | {"MOORLOG_RPC_URL": provider.url}, ["alarms"])
    assert found.verdict == "failed" and "sendTransaction" in found.detail
