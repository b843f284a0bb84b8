"""`moorlog verify`"""

import os
from dataclasses import asdict
from typing import BinaryIO

import click
from pydantic.alias_generators import to_camel
from solders.pubkey import Pubkey

from moorlog.chain.gateway import Gateway
from moorlog.chain.keys import parse_pubkey
from moorlog.cli.owners import owner_options
from moorlog.cli.terminal import KEY, json_option, print_json
from moorlog.client.verifier import verify_bundle
from moorlog.errors import InputError
from moorlog.proof.bundle import MAX_BUNDLE_BYTES, Bundle, VerificationError
from moorlog.settings import ChainSettings


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option(
    "--rpc", metavar="URL", help="An RPC node that you trust.  [default: MOORLOG_RPC_URL]"
)
@click.option("--program", type=KEY, help="The program's id.  [default: MOORLOG_PROGRAM_ID]")
@click.option("--registry", type=KEY, help="The operator's registry.  [default: MOORLOG_REGISTRY]")
@owner_options("Whose log it must be in.  [default: the bundle's owner]")
@json_option
def verify(
    file: BinaryIO,
    rpc: str | None,
    program: Pubkey | None,
    registry: Pubkey | None,
    owner: Pubkey | None,
    as_json: bool,
) -> None:
    """Check the proof bundle in FILE (- for standard input), with nothing but an RPC node.

    The answer is verified, false, pending or unknown. Only verified exits 0.
    """
    given = {"MOORLOG_RPC_URL": rpc, "MOORLOG_PROGRAM_ID": program, "MOORLOG_REGISTRY": registry}
    settings = ChainSettings.of(os.environ | {name: str(it) for name, it in given.items() if it})
    bundle = _read_bundle(file)
    owner = owner or parse_pubkey(bundle.owner, "the bundle's owner")
    try:
        with Gateway.of(settings) as gateway:
            verified = verify_bundle(bundle, gateway, settings.program, owner)
    except VerificationError as error:
        if as_json:
            print_json({"verdict": error.verdict, "step": error.step, "reason": error.reason})
        else:
            click.echo(error)
        raise SystemExit(1) from None
    if as_json:
        print_json({"verdict": "verified"} | {to_camel(k): v for k, v in asdict(verified).items()})
        return
    click.echo(f"verified: memory {verified.leaf_index} in the log of {verified.owner}")
    if verified.upgrade_authority:
        click.echo(f"Note: {verified.upgrade_authority} can still upgrade the program.")


def _read_bundle(file: BinaryIO) -> Bundle:
    if len(data := file.read(MAX_BUNDLE_BYTES + 1)) > MAX_BUNDLE_BYTES:
        raise InputError(f"not a proof bundle: it is over {MAX_BUNDLE_BYTES:,} bytes")
    try:
        return Bundle.from_json(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("the bundle is not UTF-8; save it as UTF-8") from None
