"""`moorlog split-key`"""

import os
from pathlib import Path

import click

from moorlog.cli.keygen import create_file
from moorlog.crypto import custody
from moorlog.crypto.keys import KEY_SIZE
from moorlog.errors import InputError
from moorlog.settings import KeyServers, MasterKeySettings, SettingsGroup


class _ServerSettings(SettingsGroup):
    key_servers: KeyServers


@click.command("split-key")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--threshold", type=int, required=True, help="How many servers must answer.")
@click.option("--new", is_flag=True, help="Split a new random key, which is written nowhere.")
def split_key(file: Path, threshold: int, new: bool) -> None:
    """Split the master key among MOORLOG_KEY_SERVERS, and write the wrapped shares to FILE.

    It splits MOORLOG_MASTER_KEY, or the key behind MOORLOG_MASTER_KEY_SHARES. No file is ever
    overwritten.
    """
    if os.path.lexists(file) or not file.parent.is_dir():
        raise InputError(f"{file} must be a new file, in a folder that exists")
    servers = _ServerSettings.load().key_servers
    key = os.urandom(KEY_SIZE) if new else MasterKeySettings.load().open_master_key()
    create_file(file, custody.split(key, threshold, servers).to_json())
    click.echo(f"Made {file}: it takes {threshold} of the {len(servers)} key servers.", err=True)
    click.echo(f"MOORLOG_MASTER_KEY_SHARES={file.absolute()}")
