"""Builds of the Anchor workspace. Each works on a copy, so the checked-in source never changes."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from solders.pubkey import Pubkey

from .image import SBPF_VERSION
from .linker import link
from .sysroot import TARGET, ensure_sysroot, target_environment, target_flags
from .tools import CACHE, BuildError, run, rust_environment

WORKSPACE = Path(__file__).resolve().parents[1]
CRATE = "commitment"


def build_with_solana_tools(program_id: Pubkey | None) -> bytes:
    with _copy(program_id) as crate:
        arch, out = f"v{SBPF_VERSION}", crate / "deploy"
        run("cargo", "build-sbf", "--arch", arch, "--sbf-out-dir", out, "--", "--locked", cwd=crate)
        return (out / f"{CRATE}.so").read_bytes()


def build_with_stock_rust(program_id: Pubkey | None) -> bytes:
    with _copy(program_id) as crate:
        # Panic messages name source files, and must not say where this machine keeps them.
        cargo_home = os.environ.get("CARGO_HOME", Path.home() / ".cargo")
        flags = [*target_flags(ensure_sysroot()), f"--remap-path-prefix={cargo_home}=cargo"]
        env = {**target_environment(), "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags)}
        # A static library needs no linker: it is an archive of the optimised bitcode.
        options = "--locked", "--release", f"--target={TARGET}", "--crate-type=staticlib"
        run("cargo", "rustc", *options, cwd=crate, env=env)
        return link(Path(env["CARGO_TARGET_DIR"], TARGET, "release", f"lib{CRATE}.a"))


def write_idl(program_id: Pubkey | None, folder: Path) -> None:
    env = rust_environment()
    with _copy(program_id) as crate:
        run("cargo", "build", "--locked", cwd=WORKSPACE / "toolchain/idl", env=env)
        # Not `cargo run`: under the variables that it sets, Anchor's builder calls rustup.
        writer = Path(env["CARGO_TARGET_DIR"], "debug/write-idl")
        run(writer, crate, folder / f"{CRATE}.json", folder / f"{CRATE}.legacy.json", env=env)


@contextmanager
def _copy(program_id: Pubkey | None) -> Iterator[Path]:
    """The crate's folder in a scratch workspace. Builds share a cache, so they take turns."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "build.lock").open("a") as lock, tempfile.TemporaryDirectory() as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in ("Anchor.toml", "Cargo.lock", "Cargo.toml"):
            shutil.copyfile(WORKSPACE / name, Path(scratch, name))
        # With new modification times, so that cargo never mistakes this copy for the last one.
        crate = Path(scratch, CRATE)
        shutil.copytree(WORKSPACE / CRATE, crate, copy_function=shutil.copyfile)
        if program_id is not None:
            _declare_id(crate / "src/lib.rs", program_id)
        yield crate


def _declare_id(source: Path, program_id: Pubkey) -> None:
    declaration = f'declare_id!("{program_id}")'
    text, count = re.subn(r'declare_id!\("\w+"\)', declaration, source.read_text())
    if count != 1:
        raise BuildError(f"{source.name} has {count} declare_id! lines, and needs one")
    source.write_text(text)
