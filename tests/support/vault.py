"""Real Vault servers on loopback, set up as the manual says."""

import socket
from contextlib import suppress
from shutil import which

from moorlog.dev.folder import free_port
from moorlog.dev.process import Process
from tests.support.api import http
from tests.support.manual import VENV_BIN, lacking, shell_env
from tests.support.waiting import wait_for

ROOT_TOKEN = "root-hunter2"


def _free_pair():
    """A development server takes the next port too."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", (port := free_port()) + 1)):
            return port


class Vault:
    def __init__(self, folder):
        env = shell_env({"HOME": str(folder)})
        program = which("vault", path=env["PATH"])
        program = program or lacking(f"vault in {VENV_BIN}, which .ci/run takes from conda-forge")
        self.host = f"127.0.0.1:{_free_pair()}"
        options = [f"-dev-listen-address={self.host}", f"-dev-root-token-id={ROOT_TOKEN}"]
        command = [program, "server", "-dev", "-dev-no-store-token", *options]
        self.process = Process("vault", command, folder / "vault.log", env)

    def ready(self):
        def is_up():
            assert self.process.running, self.process.output()
            return "Root Token:" in self.process.output()

        wait_for(is_up)
        return self

    def ask(self, path, method="POST", **body):
        url, headers = f"http://{self.host}/v1/{path}", {"X-Vault-Token": ROOT_TOKEN}
        return http.request(method, url, headers=headers, json=body or None)

    def do(self, path, method="POST", **body):
        response = self.ask(path, method, **body).raise_for_status()
        return response.json() if response.content else None

    def token(self, *policies):
        return self.do("auth/token/create", policies=policies)["auth"]["client_token"]

    def url(self, key="moorlog", token=ROOT_TOKEN):
        return f"http://{token}@{self.host}/v1/transit/keys/{key}"
