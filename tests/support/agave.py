"""Agave's own validator, with the program deployed by the commands of docs/deployment.md."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, closing, suppress

import httpx2
from solders.keypair import Keypair

from moorlog.dev.environment import inherited_env
from moorlog.dev.keys import Keys
from moorlog.dev.process import Process
from moorlog.dev.rpc import Rpc
from tests.support.deployment import Deployment
from tests.support.manual import ROOT, sections, shell_env, shell_examples
from tests.support.waiting import wait_for

ON_AGAVE = "MOORLOG_TEST_AGAVE" in os.environ  # scripts/test-agave sets it
RPC_URL = "http://127.0.0.1:8899"

# The CLI gets a configuration and a wallet of its own, so that the developer's are never used.
_PROLOGUE = """
cd "$1"
solana() { command solana --config "$PWD/solana.yml" "$@"; }
solana config set --url "$RPC_URL" --keypair wallet.json
"""


class Agave:
    """A context manager. `transcript` is what the page's commands printed."""

    def __init__(self, services, folder):
        self._services = services
        self.folder = folder

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self.rpc = self._cleanup.enter_context(closing(Rpc(RPC_URL)))
            self._start_validator()
            self.transcript = self._follow_the_deployment_page()
            self.program_id = Keypair.from_json(self._read("keys/program.json")).pubkey()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def _start_validator(self):
        links = json.loads(subprocess.check_output(["ip", "-json", "link", "show"]))
        up = [link["ifname"] for link in links if "UP" in link["flags"]]
        assert up == ["lo"], "the validator listens on every interface: use scripts/test-agave"
        wallet = Keypair()
        (self.folder / "wallet.json").write_text(wallet.to_json())
        command = ["solana-test-validator", "--log", "--mint", str(wallet.pubkey())]
        # By default it keeps minutes of history, and old bundles are verified from it.
        command += ["--ledger", self.folder / "ledger", "--limit-ledger-size", "50000000"]
        env = inherited_env() | {"RUST_LOG": "warn"}
        validator = Process("the validator", command, self.folder / "validator.log", env)
        self._cleanup.callback(shutil.rmtree, self.folder / "ledger", ignore_errors=True)
        self._cleanup.callback(validator.kill)

        def has_finalized_a_block():
            if not validator.running:
                raise validator.failure()
            with suppress(httpx2.TransportError):
                return self.rpc("getSlot", {"commitment": "finalized"}) > 0

        wait_for(has_finalized_a_block, timeout=300)

    def _follow_the_deployment_page(self):
        """Every step but the first, which installs what is here already."""
        _, *steps = sections("docs/deployment.md").values()
        script = _PROLOGUE + "".join(example for step in steps for example in shell_examples(step))
        source = self.folder / "source/programs"
        shutil.copytree(ROOT / "programs", source, ignore=shutil.ignore_patterns("target"))
        self._services.postgres.ensure_database("manual")
        given = {
            "DATABASE_URL": self._services.postgres.url("manual"),
            "REDIS_URL": self._services.redis.url(),
            "RPC_URL": RPC_URL,
            "ARCHIVE_URL": (self.folder / "archive").as_uri(),
        }
        command = ["bash", "-euo", "pipefail", "-c", script, "bash", self.folder]
        shell = Process("the deployment page", command, self.folder / "page.log", shell_env(given))
        shell.finish()  # which also ends the daemons that it started
        return shell.output()

    def _read(self, name):
        return (self.folder / name).read_text()


class AgaveDeployment(Deployment):
    """One test's deployment, under the program that the page deployed."""

    def __init__(self, services, template, folder, agave, kind):
        super().__init__(services, template, folder, RPC_URL, kind)
        self.keys = Keys(folder / "keys", agave.program_id)
        self.program = self.keys.program
        self.env |= self.keys.env
