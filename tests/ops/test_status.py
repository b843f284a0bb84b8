import json
from functools import partial

from click.testing import CliRunner

from moorlog.anchoring.sweep import sweep
from moorlog.cli import main
from moorlog.dev.folder import free_port
from tests.support import proxy as faults
from tests.support.logs import anchor, context_of, new_owner, query, write
from tests.support.proxy import Proxy
from tests.support.waiting import wait_for


def status(stack, **settings):
    env = stack.env | {f"MOORLOG_{name.upper()}": value for name, value in settings.items()}
    result = CliRunner().invoke(main, ["status"], env=env)
    return result.exit_code, result.stdout


def test_a_stall_is_explained_in_words(stack):
    write(stack, new_owner())
    code, shown = status(stack)
    assert code == 0  # nothing is late yet
    assert "no worker or beat is running" in shown

    query(stack, "UPDATE appends SET written_at = now() - interval '5 minutes'")
    for settings, words in [
        ({}, "no_sweep: memories wait because no worker or beat is running\n"),
        ({"redis_url": None}, "no worker or beat is running, or they can't reach Redis"),
        ({"redis_url": f"redis://127.0.0.1:{free_port()}"}, "no worker can be woken"),
    ]:
        code, shown = status(stack, **settings)
        assert code == 1
        assert words in shown
    assert status(stack, sweep_interval="3600")[0] == 0

    stack.spawn("beat")
    wait_for(lambda: "memories wait because no worker is running" in status(stack)[1])

    with context_of(stack) as context:
        sweep(context)  # which sends a commit, and leaves it to be settled
    assert "behind: commits are sent but slow to finalize" in status(stack)[1]
    anchor(stack)
    assert status(stack)[0] == 0


def test_watching_follows_the_backlog_and_outlasts_an_outage(stack):
    watcher = stack.spawn("status", "--watch", "--json")

    def shows(condition):
        assert watcher.running, watcher.output()
        return any(map(condition, map(json.loads, watcher.output().split("\n")[-2:-1])))

    wait_for(partial(shows, lambda report: report["unanchoredLeaves"] == 0))
    with stack.postgres.connect() as postgres:
        postgres.execute(f"ALTER DATABASE {stack.database} ALLOW_CONNECTIONS false")
        everyone = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
        postgres.execute(everyone, [stack.database])
        wait_for(partial(shows, lambda report: "database_unavailable" in str(report["problems"])))
        postgres.execute(f"ALTER DATABASE {stack.database} ALLOW_CONNECTIONS true")
    write(stack, new_owner(), 2)
    wait_for(partial(shows, lambda report: report.get("unanchoredLeaves") == 2))
    watcher.stop()
    assert watcher.wait() == 0


def test_a_hung_node_is_given_up_on_long_before_the_workers_would(stack):
    write(stack, new_owner())
    with Proxy(stack.rpc.url) as proxy:
        hang = proxy.inject(faults.hang)
        code, shown = status(stack, rpc_url=proxy.url, rpc_timeout="86400")
    assert code == 1 and hang.fired == 2
    assert "did not answer in time" in shown and "1 in 1 log " in shown
