import json

import pytest
from click.testing import CliRunner

from moorlog.chain.keys import load_keypair
from moorlog.cli import main


def keygen(*arguments):
    return CliRunner().invoke(main, ["keygen", *map(str, arguments)])


def test_keys_are_private_distinct_and_never_printed(tmp_path):
    folder = tmp_path / "new" / "keys"
    made = keygen(folder, "--json")
    assert made.exit_code == 0
    addresses = json.loads(made.stdout)
    assert len(set(addresses.values())) == 3
    for name, address in addresses.items():
        assert str(load_keypair(str(folder / f"{name}.json")).pubkey()) == address
    assert len(bytes.fromhex((folder / "master.key").read_text())) == 32
    assert folder.stat().st_mode & 0o777 == 0o700
    assert [path.stat().st_mode & 0o777 for path in folder.iterdir()] == [0o600] * 4
    assert not any(path.read_text().strip() in made.output for path in folder.iterdir())


@pytest.mark.parametrize("is_dangling_link", [False, True])
def test_no_key_is_made_if_one_would_be_overwritten(tmp_path, is_dangling_link):
    old = tmp_path / "master.key"
    old.symlink_to("unplugged-drive") if is_dangling_link else old.write_text("precious")
    refused = keygen(tmp_path)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert list(tmp_path.iterdir()) == [old]

    assert keygen(tmp_path, "authority").stdout.startswith("AUTHORITY=")
    assert {path.name for path in tmp_path.iterdir()} == {"authority.json", "master.key"}
    assert old.is_symlink() if is_dangling_link else old.read_text() == "precious"
