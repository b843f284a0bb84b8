"""The keys of a local deployment, made on first use, and the settings that name them."""

import secrets
import shlex
from pathlib import Path

from solders.keypair import Keypair
from solders.pubkey import Pubkey

from moorlog.chain.program import Program
from moorlog.chain.shipped import shipped_program_id
from moorlog.dev.folder import keep_secret


class Keys:
    def __init__(self, folder: Path, program_id: Pubkey | None = None) -> None:
        admin_file, authority_file = folder / "admin.json", folder / "authority.json"
        self.admin = _keep_keypair(admin_file)
        self.authority = _keep_keypair(authority_file)
        self.program = Program.created_by(program_id or shipped_program_id(), self.admin.pubkey())
        self.env = {
            "MOORLOG_PROGRAM_ID": str(self.program.id),
            "MOORLOG_REGISTRY": str(self.program.registry),
            "MOORLOG_AUTHORITY_KEYPAIR": _name(authority_file),
            "MOORLOG_ADMIN_KEYPAIR": _name(admin_file),
            "MOORLOG_MASTER_KEY": keep_secret(folder / "master-key", lambda: secrets.token_hex(32)),
        }


def _keep_keypair(path: Path) -> Keypair:
    return Keypair.from_json(keep_secret(path, lambda: Keypair().to_json()))


def _name(keypair_file: Path) -> str:
    """Its path, or its JSON if the path needs quotes: readers of env files disagree on those."""
    path = str(keypair_file)
    return path if shlex.quote(path) == path else keypair_file.read_text()
