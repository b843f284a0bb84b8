import json
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from solders.keypair import Keypair

from moorlog.chain.admin import execute
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Commit, Program
from moorlog.chain.shipped import shipped_program_id
from moorlog.cli import main
from moorlog.client.http import Http
from tests.support import rfc9162
from tests.support.api import scripted_server
from tests.support.model_ledger import ModelLedger, tip_of


class Operator:
    """Commits whatever is in its `ledger` to the real program, and serves it through `meddle`."""

    def __init__(self, chain, gateway, folder):
        self.ledger, self.gateway, self.folder = ModelLedger(), gateway, folder
        self._key, self._committed = Keypair(), 0
        self.program = Program.created_by(shipped_program_id(), self._key.pubkey())
        chain.rpc.fund([self._key.pubkey()], 10**10)
        self._execute(self.program.create_shared_registry(self._key.pubkey(), self._key.pubkey()))
        self.trusted = ["--rpc", chain.url, "--program", self.program.id]
        self.trusted += ["--registry", self.program.registry]
        self.meddle, self.asked = lambda answer: (200, answer), []

    def commit(self):
        leaves, old = self.ledger.leaves(), self._committed
        commit = Commit(old, *tip_of(leaves), rfc9162.consistency_proof(old, leaves))
        self._committed = len(leaves)
        self._execute(self.program.commit(self._key.pubkey(), self.program.ledger, commit))

    def respond(self, request):
        self.asked.append(request.path)
        return self.meddle(self.ledger.respond(request)[1])

    def run(self, *arguments):
        return CliRunner().invoke(main, list(map(str, [*arguments, *self.trusted])))

    def witness(self):
        """The report of one run, which must exit 1 exactly if something is wrong."""
        result = self.run("witness", "--url", self.url, "--dir", self.folder, "--once", "--json")
        report = json.loads(result.stdout)
        assert result.exit_code == bool(report["findings"] or report["withheld"])
        return report

    def verify(self, path, *options):
        result = self.run("verify", path, "--json", *options)
        answer = json.loads(result.stdout)
        assert result.exit_code == (answer["verdict"] != "confirmed")
        return answer

    def _execute(self, instruction):
        execute(self.gateway, [instruction], [self._key])


@pytest.fixture(autouse=True)
def _quickly(monkeypatch, tmp_path):
    """Nothing here uses TLS, whose certificates are slow to load, and nothing mends by a retry."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setattr("moorlog.client.ledger_source.Http", lambda url, *_: Http(url, None, 0))
    monkeypatch.setattr("moorlog.client.ledger_source._CATCH_UP_PAUSES", (0, 0))


@pytest.fixture
def operator(services, tmp_path):
    with ExitStack() as cleanup:
        gateway = cleanup.enter_context(Gateway.at(services.chain.url))
        operator = Operator(services.chain, gateway, tmp_path / "witness")
        operator.url = cleanup.enter_context(scripted_server(operator.respond))
        yield operator
