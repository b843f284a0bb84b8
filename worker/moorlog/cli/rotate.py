"""`moorlog rotate`"""

import click
from solders.pubkey import Pubkey

from moorlog.chain.gateway import Gateway
from moorlog.cli.reencrypt import start_rekeying
from moorlog.cli.terminal import KEY, json_option, print_json
from moorlog.errors import InputError, MoorlogError
from moorlog.ops.rotation import rotate_authority, rotate_master_key
from moorlog.settings import AdminSettings, ChainSettings, Signer, VaultSettings
from moorlog.wording import counted


class _AuthoritySettings(ChainSettings, AdminSettings):
    next_authority_keypair: Signer | None = None


@click.group()
def rotate() -> None:
    """Replace a key while the service runs. If interrupted, run it again."""


@rotate.command("master-key")
@json_option
def master_key(as_json: bool) -> None:
    """Replace every data key by one under MOORLOG_MASTER_KEY, in Postgres and in the archive.

    First give every process that has the master key the new one as MOORLOG_MASTER_KEY, and the old
    one as MOORLOG_PREVIOUS_MASTER_KEY. Once this exits 0, the old one can be discarded. For a key
    in custody, set that name with _SHARES after it.
    """
    settings = VaultSettings.load()
    if settings.open_previous_master_key() in (None, settings.open_master_key()):
        raise InputError(
            "set MOORLOG_MASTER_KEY to the new key, and MOORLOG_PREVIOUS_MASTER_KEY to the old; "
            "for a key in custody, set that name with _SHARES after it"
        )
    with start_rekeying(settings) as work:
        report = rotate_master_key(work)
    if as_json:
        print_json(report)
    else:
        click.echo(
            f"Rewrapped the keys of {counted(report.memories)} and "
            f"{counted(report.key_files, 'key file')}, "
            f"and destroyed {counted(report.data_keys, 'data key')}."
        )
        verdict = "The previous master key is no longer needed."
        if report.is_replica_behind:
            verdict = "Keep the previous master key while `moorlog status` warns about Walrus."
        click.echo("\n".join(report.problems) or verdict)
    if report.problems:
        raise MoorlogError("keep the previous master key: run `moorlog restore`, then this again")


@rotate.command()
@click.option(
    "--to",
    "new_authority",
    type=KEY,
    help="The new authority's public key.  [default: that of MOORLOG_NEXT_AUTHORITY_KEYPAIR]",
)
@json_option
def authority(new_authority: Pubkey | None, as_json: bool) -> None:
    """Have the registry take commits from a new key. Needs MOORLOG_ADMIN_KEYPAIR.

    First give every worker the new key as MOORLOG_NEXT_AUTHORITY_KEYPAIR, and none will pause.
    """
    settings = _AuthoritySettings.load()
    if new_authority is None:
        if settings.next_authority_keypair is None:
            raise InputError("name the new authority: --to KEY, or MOORLOG_NEXT_AUTHORITY_KEYPAIR")
        new_authority = settings.next_authority_keypair.pubkey()
    with Gateway.of(settings) as gateway:
        signature = rotate_authority(
            gateway, settings.program, settings.admin_keypair, new_authority
        )
    if as_json:
        print_json({"authority": str(new_authority), "txSignature": signature})
    else:
        click.echo(f"The authority is {new_authority}.")
