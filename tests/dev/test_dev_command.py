"""`moorlog dev`, as a user runs it."""

import os
import shutil
import signal
import subprocess
from contextlib import closing

import psycopg
import pytest
from dotenv import dotenv_values

from moorlog.dev.environment import MOORLOG
from moorlog.dev.local_user import SAMPLES
from moorlog.dev.rpc import Rpc
from tests.support.processes import alive_among, descendants
from tests.support.waiting import wait_for


class Dev:
    def __init__(self, folder, *options, env=None, prefix=()):
        self.env_file = folder / "env"
        self.process = subprocess.Popen(
            [*prefix, *MOORLOG, "dev", "--dir", folder, *options],
            env=os.environ | (env or {}),
            stderr=subprocess.PIPE,
            text=True,
        )

    def ready(self):
        wait_for(lambda: self.env_file.exists() or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.stderr.read()
        return dotenv_values(self.env_file)

    def end(self, with_signal=None):
        """The exit code, the output, and the children that it had."""
        children = descendants(self.process.pid)
        if with_signal:
            self.process.send_signal(with_signal)
        _, output = self.process.communicate(timeout=90)
        return self.process.returncode, output, children


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Zoë's #1 stack"


@pytest.fixture
def dev(folder):
    started = []

    def start(*options, **more):
        started.append(Dev(folder, *options, **more))
        return started[-1]

    yield start
    for each in started:
        with each.process:
            each.process.kill()


def identity(env):
    with closing(Rpc(env["MOORLOG_RPC_URL"])) as rpc:
        registry = rpc("getAccountInfo", env["MOORLOG_REGISTRY"], {"encoding": "base64"})["value"]
        assert registry["owner"] == env["MOORLOG_PROGRAM_ID"]
        return rpc("getGenesisHash"), rpc("getSignaturesForAddress", env["MOORLOG_REGISTRY"])[-1]


def test_it_runs_stops_and_resumes(dev, folder):
    callers = {"MOORLOG_RPC_URL": "not an address", "MOORLOG_SWEEP_INTERVAL": "7"}
    first = dev(env=callers)
    env = first.ready()
    assert first.env_file.stat().st_mode & 0o777 == 0o600
    assert (env["MOORLOG_SWEEP_INTERVAL"], len(env["MOORLOG_MASTER_KEY"])) == ("7", 64)
    assert (folder / "logs/worker.log").exists()
    sourced = ["sh", "-ec", '. "$0"; echo "$MOORLOG_ADMIN_KEYPAIR"', first.env_file]
    assert subprocess.check_output(sourced, text=True).strip() == env["MOORLOG_ADMIN_KEYPAIR"]
    chain = identity(env)
    with psycopg.connect(env["MOORLOG_DATABASE_URL"]) as postgres:
        postgres.execute("CREATE TABLE kept AS SELECT count(*) FROM memories")

    code, output, _ = dev().end()
    assert (code, "in use" in output, first.env_file.exists()) == (1, True, True)

    code, output, children = first.end(signal.SIGINT)
    assert (code, first.env_file.exists()) == (0, False), output
    assert f"{env['MOORLOG_API_URL']}/#sign-in/ey" in output
    wait_for(lambda: not alive_among(children))

    second = dev("--services-only")
    assert second.ready() == env | {"MOORLOG_SWEEP_INTERVAL": "2"}
    assert identity(env) == chain
    _, _, children = second.end(signal.SIGKILL)
    wait_for(lambda: not second.env_file.exists() and not alive_among(children))

    third = dev("--services-only")
    assert identity(third.ready()) == chain
    with psycopg.connect(env["MOORLOG_DATABASE_URL"]) as postgres:
        assert postgres.execute("SELECT * FROM kept").fetchall() == [(len(SAMPLES),)]

    postmaster = int((folder / "postgres/data/postmaster.pid").read_text().split()[0])
    children = descendants(third.process.pid)
    assert postmaster in children
    os.kill(postmaster, signal.SIGQUIT)
    code, output, _ = third.end()
    assert code == 1 and "immediate shutdown" in output and "Traceback" not in output
    wait_for(lambda: not alive_among(children))


def test_sigterm_during_start_up_then_an_ordinary_user(dev, folder):
    # In a user namespace root is an ordinary user that can still read this interpreter.
    prefix = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("unshare") or subprocess.call([*prefix, "true"])):
        pytest.skip("root needs a user namespace to act as an ordinary user")

    starting = dev("--services-only", prefix=prefix)
    wait_for(lambda: any(folder.glob("postgres/*/PG_VERSION")))  # initdb is at work
    code, output, children = starting.end(signal.SIGTERM)
    assert (code, "Ready" in output) == (0, False), output
    wait_for(lambda: not alive_among(children))

    again = dev("--services-only", prefix=prefix)
    identity(again.ready())
    assert not (folder / "logs/worker.log").exists()
    assert again.end(signal.SIGTERM)[0] == 0
