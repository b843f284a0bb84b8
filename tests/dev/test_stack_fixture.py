"""The fixture that other tests stand on."""

from base64 import b64decode

from sqlalchemy import text

from moorlog.chain.program import Registry
from tests.support.deployment import Deployment


def test_two_deployments_share_nothing_but_servers(stack, services, template, tmp_path):
    with Deployment(services, template, tmp_path, stack.rpc.url) as other:
        shared = {name for name, value in stack.env.items() if other.env[name] == value}
        assert shared == {"MOORLOG_RPC_URL", "MOORLOG_PROGRAM_ID", "MOORLOG_SWEEP_INTERVAL"}


def test_it_is_migrated_and_has_its_registry(stack):
    with stack.engine.connect() as connection:
        assert connection.scalar(text("SELECT count(*) FROM memories")) == 0
    account = stack.rpc("getAccountInfo", stack.program.registry, {"encoding": "base64"})["value"]
    registry = Registry.decode(b64decode(account["data"][0]))
    assert registry == Registry(stack.keys.admin.pubkey(), stack.keys.authority.pubkey())


def test_commands_get_the_settings_and_the_overrides(stack):
    assert stack.run("migrate").returncode == 0
    assert stack.spawn("migrate", env={"MOORLOG_DATABASE_URL": None}).wait() == 2
    assert "MOORLOG_DATABASE_URL" in stack.processes[0].output()
