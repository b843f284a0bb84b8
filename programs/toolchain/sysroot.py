"""Rust's standard library for Solana, which Anchor needs and no Rust release holds."""

import shutil
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from .tools import CACHE, RUNTIME, RUST_VERSION, BuildError, run, rust_environment, rust_library

TARGET = "sbf-solana"


@dataclass(frozen=True)
class Crate:
    name: str
    root: str
    needs: tuple[str, ...] = ()
    cfg: tuple[str, ...] = ()
    edition: str = "2024"


_FOR_STD = 'feature="rustc-dep-of-std"'
_VENDORED = ("cfg-if", "hashbrown", "libc", "rustc-demangle")
# In build order, with what cargo would work out from the library's manifests.
_CRATES = (
    Crate("core", "core/src"),
    Crate(
        "compiler_builtins",
        "compiler-builtins/compiler-builtins/src",
        needs=("core",),
        cfg=('feature="compiler-builtins"', 'feature="unstable-intrinsics"', "intrinsics_enabled"),
    ),
    Crate("alloc", "alloc/src", ("core", "compiler_builtins")),
    Crate("rustc_std_workspace_core", "rustc-std-workspace-core", ("core", "compiler_builtins")),
    Crate("cfg_if", "vendor/cfg-if/src", ("core",), (_FOR_STD,), "2018"),
    Crate("libc", "vendor/libc/src", ("rustc_std_workspace_core",), (_FOR_STD,), "2021"),
    Crate("rustc_demangle", "vendor/rustc-demangle/src", ("core",), (_FOR_STD,), "2015"),
    Crate(
        "hashbrown",
        "vendor/hashbrown/src",
        needs=("core", "alloc"),
        cfg=(_FOR_STD, 'feature="nightly"', 'feature="rustc-internal-api"'),
        edition="2021",
    ),
    Crate("unwind", "unwind/src", ("core", "libc")),
    Crate("panic_abort", "panic_abort/src", ("core",)),
    Crate("std_detect", "std_detect/src", ("core", "alloc", "libc")),
)
_STD = Crate("std", "std/src", tuple(crate.name for crate in _CRATES), ("backtrace_in_libstd",))

_BARE_METAL = ('target_os = "vexos",', 'target_os = "vexos", target_os = "solana",')
_EDITS = {
    # Take the paths that std has for a system without threads, randomness or error numbers.
    "sys/io/error/mod.rs": _BARE_METAL,
    "sys/random/mod.rs": _BARE_METAL,
    "sys/thread_local/mod.rs": _BARE_METAL,
    # Anchor finds repeated accounts with a HashSet, whose keys std would keep in a static.
    "hash/random.rs": (
        "pub fn new() -> RandomState {",
        "pub fn new() -> RandomState { return RandomState { k0: 0, k1: 0 };",
    ),
    # Make way for runtime/handlers.rs.
    "alloc.rs": ("#[alloc_error_handler]\n", ""),
    "panicking.rs": ("#[panic_handler]\n", ""),
}


def ensure_sysroot() -> Path:
    """Builds it once. Cargo does not look inside a sysroot, so each recipe gets its own path."""
    recipe = (Path(__file__), RUNTIME / "target.json", RUNTIME / "handlers.rs")
    digest = sha256(b"".join(path.read_bytes() for path in recipe)).hexdigest()[:12]
    sysroot = CACHE / f"sysroot-{RUST_VERSION}-{digest}"
    if not sysroot.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            _build(Path(scratch)).rename(sysroot)
    return sysroot


def _build(scratch: Path) -> Path:
    library = shutil.copytree(rust_library(), scratch / "library")
    _patch(library / "std/src")
    _vendor(library, scratch / "vendoring")
    sysroot = scratch / "sysroot"
    target = sysroot / "lib/rustlib" / TARGET
    target.mkdir(parents=True)
    shutil.copyfile(RUNTIME / "target.json", target / "target.json")
    for crate in (*_CRATES, _STD):
        print(f"   Compiling {crate.name} for Solana", file=sys.stderr)
        _compile(crate, library, sysroot)
    return sysroot


def _patch(std: Path) -> None:
    for name, (old, new) in _EDITS.items():
        text = (std / name).read_text()
        if old not in text:
            raise BuildError(f"can't adapt Rust's std: {name} does not hold {old!r}")
        (std / name).write_text(text.replace(old, new))
    shutil.copyfile(RUNTIME / "handlers.rs", std / "sys/alloc/mod.rs")


def _vendor(library: Path, project: Path) -> None:
    """Fetches std's own dependencies, at the versions of its lock file."""
    locked = tomllib.loads((library / "Cargo.lock").read_text())["package"]
    pins = "".join(
        f'{package["name"]} = {{ version = "={package["version"]}", default-features = false }}\n'
        for package in locked
        if package["name"] in _VENDORED
    )
    run("cargo", "new", "--quiet", "--lib", "--vcs=none", project, env=rust_environment())
    with (project / "Cargo.toml").open("a") as manifest:
        manifest.write(pins)
    vendor = ("cargo", "vendor", "--quiet", "--respect-source-config", library / "vendor")
    run(*vendor, cwd=project, env=rust_environment())


def _compile(crate: Crate, library: Path, sysroot: Path) -> None:
    out = sysroot / "lib/rustlib" / TARGET / "lib"
    run(
        "rustc",
        library / crate.root / "lib.rs",
        f"--crate-name={crate.name}",
        "--crate-type=rlib",
        f"--edition={crate.edition}",
        *(f"--cfg={cfg}" for cfg in crate.cfg),
        *(f"--extern={name}={out}/lib{name}-sysroot.rlib" for name in crate.needs),
        *target_flags(sysroot),
        f"--target={TARGET}",
        f"--remap-path-prefix={library}=library",
        "--cap-lints=allow",
        "-Copt-level=3",
        "-Ccodegen-units=1",
        "-Cmetadata=sysroot",
        "-Cextra-filename=-sysroot",
        "-Zforce-unstable-if-unmarked",
        f"--out-dir={out}",
        env={**target_environment(), "STD_ENV_ARCH": "bpf"},
    )


def target_flags(sysroot: Path) -> list[str]:
    return ["-Zunstable-options", f"--sysroot={sysroot}"]


def target_environment() -> dict[str, str]:
    """A stable rustc takes a target of one's own only with this variable set."""
    return {**rust_environment(), "RUSTC_BOOTSTRAP": "1"}
