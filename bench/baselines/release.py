"""The API of release 0.1, taken from git and run by this interpreter on a database of its own."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from solders.pubkey import Pubkey

from bench.lab import Lab, Stack
from moorlog.dev.environment import inherited_env
from tests.support.api import Api

NAME = "release 0.1"

_COMMIT = "4e53d52"
_ROOT = Path(__file__).parents[2]
# Where each of the repository's folders goes in the installed package.
_FOLDERS = {
    "worker/moorlog": "moorlog",
    "schema": "moorlog/schema",
    "programs/release": "moorlog/program",
}
# What `moorlog apikey create` did, for many owners in one process. Only 0.1 has this module.
_MAKE_KEYS = """
import sys
from solders.pubkey import Pubkey
from moorlog.cli.opening import open_vault
from moorlog.memory import api_keys
from moorlog.settings import VaultSettings

vault = open_vault(VaultSettings.load())
for owner in sys.stdin.read().split():
    print(api_keys.create(vault, Pubkey.from_string(owner)).key)
"""


class Released(NamedTuple):
    url: str
    # One for each owner.
    api_keys: list[str]
    stack: Stack


def is_in_history() -> bool:
    """A shallow clone lacks the release."""
    asked = subprocess.run(["git", "cat-file", "-e", _COMMIT], cwd=_ROOT, capture_output=True)
    return asked.returncode == 0


def _unpack(folder: Path) -> Path:
    for source, place in _FOLDERS.items():
        command = ["git", "archive", f"--prefix={place}/", f"{_COMMIT}:{source}"]
        packed = subprocess.check_output(command, cwd=_ROOT)
        subprocess.run(["tar", "-x"], input=packed, cwd=folder, check=True)
    return folder


@contextmanager
def released_api(lab: Lab, owners: Sequence[Pubkey]) -> Iterator[Released]:
    with lab.stack() as stack:
        stack.sql.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        stack.env["MOORLOG_ARCHIVE_URL"] = lab.folder().as_uri()
        stack.env["PYTHONPATH"] = str(_unpack(lab.folder()))
        stack.spawn("migrate").finish()
        keys = subprocess.check_output(
            [sys.executable, "-P", "-c", _MAKE_KEYS],
            input="\n".join(map(str, owners)),
            env=inherited_env() | stack.env,
            text=True,
        )
        yield Released(Api(stack).ready().url, keys.split(), stack)
