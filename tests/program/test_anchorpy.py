"""An independent client, given only the IDL, can write and read what Moorlog does."""

import fcntl
import json
import subprocess
import sys
import venv
from base64 import b64decode
from hashlib import sha256
from pathlib import Path

import pytest
from solders.instruction import Instruction
from solders.keypair import Keypair

from moorlog.dev.install import user_cache
from tests.support import rfc9162
from tests.support.program import PROGRAM_ID, RELEASE, honest_commit, leaves

HERE = Path(__file__).parent
REQUIREMENTS = HERE / "anchorpy-requirements.txt"


@pytest.fixture(scope="session")
def anchorpy_python():
    """Made once for each list of requirements and Python, and kept in the user's cache."""
    digest = sha256(REQUIREMENTS.read_bytes() + sys.base_prefix.encode()).hexdigest()[:12]
    folder = user_cache() / f"anchorpy-{digest}"
    python, complete = folder / "bin/python", folder / ".complete"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            venv.create(folder, clear=True, symlinks=True, with_pip=True)
            install = "-m", "pip", "install", "--quiet", "--no-deps", "-r", REQUIREMENTS
            subprocess.run([python, *install], check=True)
            complete.touch()
    return python


@pytest.fixture
def anchorpy(anchorpy_python):
    def ask(action, **request):
        client = HERE / "anchorpy_client.py", RELEASE / "commitment.legacy.json", str(PROGRAM_ID)
        command = [anchorpy_python, "-I", *client, action]
        return subprocess.check_output(command, input=json.dumps(request), text=True)

    return ask


def test_the_program_accepts_a_commit_that_anchorpy_built(chain, anchorpy):
    owner = chain.open_at(5, rfc9162.root(leaves(5)))
    commit = honest_commit(5, leaves(11))

    built = anchorpy(
        "build_commit",
        accounts={
            "registry": str(chain.program.registry),
            "authority": str(chain.authority.pubkey()),
            "user_commit": str(chain.program.address(owner)),
        },
        old_count=5,
        new_count=11,
        new_root=commit.new_root.hex(),
        proof=[each.hex() for each in commit.proof],
    )
    chain.send([Instruction.from_json(built)], chain.authority)

    assert chain.tip(owner) == (11, commit.new_root)


def test_anchorpy_decodes_the_account_that_the_worker_wrote(stack, anchorpy, tmp_path):
    owner = Keypair().pubkey()
    memories = tmp_path / "memories.jsonl"
    rows = (json.dumps({"owner": str(owner), "content": f"memory {n}"}) for n in range(3))
    memories.write_text("\n".join(rows))
    for command in (("import", memories), ("sweep", "--inline", "--wait")):
        result = stack.run(*command)
        assert result.returncode == 0, result.stderr
    exported = stack.run("export", "--owner", owner).stdout.splitlines()
    log = [bytes.fromhex(json.loads(line)["leafHash"]) for line in exported]
    address, bump = stack.program.find_address(owner)
    stored = stack.rpc("getAccountInfo", str(address), {"encoding": "base64"})

    account = json.loads(
        anchorpy("decode_account", data=b64decode(stored["value"]["data"][0]).hex())
    )

    assert 0 < account.pop("slot") <= stored["context"]["slot"]
    assert account.pop("unix_time") > 0
    assert account == {
        "registry": str(stack.program.registry),
        "owner": str(owner),
        "merkle_root": rfc9162.root(log).hex(),
        "memory_count": 3,
        "bump": bump,
    }
