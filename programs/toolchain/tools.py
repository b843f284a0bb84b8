"""The compilers, at exact versions: the shipped binary is reproduced byte for byte."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from moorlog.dev.install import install, user_cache
from moorlog.errors import MoorlogError

RUST_VERSION = "1.95.0"
LLVM_VERSION = "22.1.2"  # the one inside that rustc, whose bitcode it must read

CACHE = user_cache() / "toolchain"
RUNTIME = Path(__file__).parent / "runtime"


class BuildError(MoorlogError):
    """A tool failed, or the program needs something that this toolchain can't give it."""


def run(
    *command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> None:
    """Runs a tool, which reports its own progress and errors."""
    if code := subprocess.run(command, cwd=cwd, env=env).returncode:
        raise BuildError(f"{Path(command[0]).name} failed with exit code {code}")


def llvm(tool: str, *arguments: str | Path, source: bytes = b"") -> bytes:
    """Runs an LLVM tool as a filter."""
    command = [install("llvm-tools", LLVM_VERSION, CACHE) / tool, *arguments, "-o", "-"]
    result = subprocess.run(command, input=source, capture_output=True)
    if result.returncode:
        raise BuildError(f"can't link with stock Rust. {tool} says:\n{result.stderr.decode()}")
    return result.stdout


def rust_library() -> Path:
    """The source of Rust's standard library."""
    return install("rust-src", RUST_VERSION, CACHE).parent / "lib/rustlib/src/rust/library"


@cache
def rust_environment() -> Mapping[str, str]:
    """An environment whose `rustc` and `cargo` are the pinned ones, free of the user's flags."""
    overrides = ("RUSTC", "RUSTFLAGS", "RUSTUP_TOOLCHAIN", "CARGO_BUILD_", "CARGO_PROFILE_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(overrides)}
    folder = _installed_rust() or install("rust", RUST_VERSION, CACHE)
    # Build scripts need a C linker. conda-forge's Rust brings one, under a name cargo can't guess.
    for linker in folder.glob("*-conda-linux-gnu-gcc"):
        machine = linker.name.partition("-")[0].upper()
        env[f"CARGO_TARGET_{machine}_UNKNOWN_LINUX_GNU_LINKER"] = str(linker)
    env["PATH"] = f"{folder}{os.pathsep}{env['PATH']}"
    env["CARGO_TARGET_DIR"] = str(CACHE / "target")
    return env


def _installed_rust() -> Path | None:
    """The `bin` folder of the machine's own Rust, if that is the pinned version."""
    if not shutil.which("rustc"):
        return None
    version, sysroot = (
        subprocess.run(["rustc", question], capture_output=True, text=True).stdout.strip()
        for question in ("--version", "--print=sysroot")
    )
    return Path(sysroot, "bin") if version.startswith(f"rustc {RUST_VERSION} ") else None
