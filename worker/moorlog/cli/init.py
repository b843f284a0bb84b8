"""`moorlog init`"""

import click

from moorlog.anchoring.cluster import expect_cluster
from moorlog.anchoring.failure import reason_for
from moorlog.archive import starting
from moorlog.archive.bucket import open_bucket
from moorlog.chain.admin import execute
from moorlog.chain.errors import RefusedError, WrongClusterError
from moorlog.chain.gateway import Gateway
from moorlog.chain.program import Program
from moorlog.chain.reading import Kind, read_kind
from moorlog.cli.opening import open_database
from moorlog.cli.terminal import json_option, print_json
from moorlog.errors import InputError, MoorlogError
from moorlog.settings import AdminSettings, AuthoritySettings, InitSettings, RpcSettings, Settings
from moorlog.store import deployment
from moorlog.store.ledger import state as ledger

_NO_SUCH_INSTRUCTION = {"InstructionError": [0, {"Custom": 101}]}  # as Anchor says it


class _RegistrySettings(RpcSettings, AdminSettings, AuthoritySettings):
    pass


_AnySettings = _RegistrySettings | InitSettings | Settings


@click.command()
@click.option(
    "--shared",
    is_flag=True,
    help="Anchor all logs in one shared ledger, not in an account each. This can't be changed.",
)
@click.option(
    "--registry-only",
    is_flag=True,
    help="Only create the admin key's registry, for `moorlog reanchor` to move to.",
)
@json_option
def init(shared: bool, registry_only: bool, as_json: bool) -> None:
    """Create the registry, and tie the database and the archive to it. Safe to run again.

    The admin key pays, and becomes the registry's admin. Prints the MOORLOG_REGISTRY to set.
    """
    if registry_only:
        settings = _RegistrySettings.load()
        program = Program.created_by(settings.program_id, settings.admin_keypair.pubkey())
        with Gateway.of(settings) as gateway:
            _provide_registry(gateway, program, settings, shared)
    else:
        program = initialise(InitSettings.load(), shared=shared)
    registry = str(program.registry)
    if as_json:
        print_json({"registry": registry})
    else:
        click.echo(f"MOORLOG_REGISTRY={registry}")


def initialise(settings: InitSettings | Settings, *, shared: bool = False) -> Program:
    """A registry that exists keeps its kind, so only its first `init` needs `shared`."""
    created = Program.created_by(settings.program_id, settings.admin_keypair.pubkey())
    program = Program(settings.program_id, settings.registry or created.registry)
    engine, bucket = open_database(settings), open_bucket(settings.archive_url)
    master_keys = settings.open_master_keys()
    with Gateway.of(settings) as gateway:
        try:
            here = expect_cluster(engine, gateway, program)
        except WrongClusterError as error:
            hint = "to move it, run `moorlog init --registry-only`, and then `moorlog reanchor`"
            raise WrongClusterError(f"{error}: {hint}") from None
        with engine.connect() as db:
            starting.check(db, bucket, master_keys, here)
        kind = _provide_registry(gateway, program, settings, shared)
    with engine.begin() as db:
        deployment.pin(db, here)
    with engine.begin() as db:
        starting.start(db, bucket, master_keys, here)
        if kind == "shared":
            ledger.start(db)
    engine.dispose()
    return program


def _provide_registry(
    gateway: Gateway, program: Program, settings: _AnySettings, shared: bool
) -> Kind:
    created = Program.created_by(settings.program_id, settings.admin_keypair.pubkey())
    if (kind := read_kind(gateway, program, "confirmed")) is None:
        if program != created:
            raise InputError(
                f"MOORLOG_REGISTRY is {program.registry}, which is not on this cluster; "
                f"this admin key would create {created.registry}"
            )
        _create_registry(gateway, program, settings, shared)
        return "shared" if shared else "accounts"
    if shared and kind != "shared":
        raise InputError(
            f"registry {program.registry} has an account for each owner, which can't be "
            "changed: a shared registry needs an admin key that has created no registry"
        )
    return kind


def _create_registry(
    gateway: Gateway, program: Program, settings: _AnySettings, shared: bool
) -> None:
    admin, authority = settings.admin_keypair, settings.authority_keypair.pubkey()
    deployed, wallet = gateway.accounts([program.id, admin.pubkey()], "confirmed", first_bytes=0)
    if deployed is None:
        raise MoorlogError(f"program {program.id} is not deployed on this cluster")
    if wallet is None:
        raise MoorlogError(f"the admin key pays for the registry: send SOL to {admin.pubkey()}")
    create = program.create_shared_registry if shared else program.create_registry
    try:
        execute(gateway, [create(admin.pubkey(), authority)], [admin])
    except RefusedError as refusal:
        if reason_for(refusal) == _NO_SUCH_INSTRUCTION:
            raise MoorlogError(
                f"program {program.id} is from a release that had no shared registries: "
                "upgrade it, or deploy this release's under a new id"
            ) from None
        raise
