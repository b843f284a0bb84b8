"""`moorlog keygen`"""

import os
import secrets
from pathlib import Path
from tempfile import NamedTemporaryFile

import click
from solders.keypair import Keypair

from moorlog.cli.terminal import json_option, print_json
from moorlog.errors import InputError

_FILES = {
    "program": "program.json",
    "admin": "admin.json",
    "authority": "authority.json",
    "master": "master.key",
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(_FILES)))
@json_option
def keygen(folder: Path, names: tuple[str, ...], as_json: bool) -> None:
    """Make new keys in FOLDER: those that are named, or all four. No file is ever overwritten.

    Prints each keypair's public key, as lines that a shell can source.
    """
    paths = {name: folder / _FILES[name] for name in names or _FILES}
    if taken := [str(path) for path in paths.values() if os.path.lexists(path)]:
        raise InputError(f"no key was made, since these exist already: {', '.join(taken)}")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    keypairs = {name: Keypair() for name in paths if name != "master"}
    for name, path in paths.items():
        create_file(path, keypairs[name].to_json() if name in keypairs else secrets.token_hex(32))
        click.echo(f"Made {path}", err=True)
    if as_json:
        print_json({name: str(keypair.pubkey()) for name, keypair in keypairs.items()})
    else:
        for name, keypair in keypairs.items():
            click.echo(f"{name.upper()}={keypair.pubkey()}")


def create_file(path: Path, secret: str) -> None:
    """Whole or not at all, with mode 0600. A link, unlike a rename, fails if the name is taken."""
    with NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secret, file=draft, flush=True)
        os.fsync(draft.fileno())
        os.link(draft.name, path)
