"""The toolchain's commands."""

import shutil
from pathlib import Path

import click
from solders.pubkey import Pubkey

from moorlog.errors import MoorlogError

from . import workspace
from .tools import run, rust_environment


def _parse_key(text: str) -> Pubkey:
    try:
        return Pubkey.from_string(text)
    except ValueError:
        raise click.BadParameter("not a base58 public key") from None


_program_id = click.option(
    "--program-id", type=_parse_key, metavar="KEY", help="The address it will be deployed at."
)
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.group()
def toolchain() -> None:
    """Build the commitment program. Missing compilers are installed into the user's cache."""


@toolchain.command()
@_program_id
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default=workspace.WORKSPACE / "target/deploy/commitment.so",
    show_default="programs/target/deploy/commitment.so",
)
@click.option("--stock-rust", is_flag=True, help="Do without `cargo build-sbf`, even if installed.")
def build(program_id: Pubkey | None, out: Path, stock_rust: bool) -> None:
    """Compile the program, as sBPF v3."""
    out.parent.mkdir(parents=True, exist_ok=True)
    if shutil.which("cargo-build-sbf") and not stock_rust:
        out.write_bytes(workspace.build_with_solana_tools(program_id))
    else:
        out.write_bytes(workspace.build_with_stock_rust(program_id))
    click.echo(out)


@toolchain.command()
@_program_id
@click.option(
    "--out",
    type=_FOLDER,
    default=workspace.WORKSPACE / "target/idl",
    show_default="programs/target/idl",
)
def idl(program_id: Pubkey | None, out: Path) -> None:
    """Generate the IDL, in today's form and the legacy one."""
    out.mkdir(parents=True, exist_ok=True)
    workspace.write_idl(program_id, out)
    click.echo(out)


@toolchain.command()
@click.option(
    "--out", type=_FOLDER, default=workspace.WORKSPACE / "release", show_default="programs/release"
)
@click.pass_context
def release(context: click.Context, out: Path) -> None:
    """Rebuild the binary and the IDL that the Python package ships."""
    context.invoke(build, out=out / "commitment.so", stock_rust=True)
    context.invoke(idl, out=out)


@toolchain.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def cargo(arguments: tuple[str, ...]) -> None:
    """Run the pinned cargo in programs/. Put `--` before its arguments."""
    run("cargo", *arguments, cwd=workspace.WORKSPACE, env=rust_environment())


if __name__ == "__main__":
    try:
        toolchain(prog_name="python -m programs.toolchain")
    except (MoorlogError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
