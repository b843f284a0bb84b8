"""The toolchain. What needs a compiler runs only under scripts/check-program."""

import os
import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from solders.instruction import Instruction
from solders.keypair import Keypair

from programs.toolchain.linker import link
from programs.toolchain.tools import BuildError
from programs.toolchain.workspace import WORKSPACE
from tests.support import rfc9162
from tests.support.program import REBUILT, Chain, Refused, honest_commit, leaves

needs_compilers = pytest.mark.skipif(
    not REBUILT, reason="needs Rust and LLVM: scripts/check-program runs it"
)


def toolchain(*arguments, env=None):
    command = [sys.executable, "-m", "programs.toolchain", *map(str, arguments)]
    return subprocess.run(command, cwd=WORKSPACE.parent, env=env, capture_output=True, text=True)


def sources():
    files = [*WORKSPACE.glob("*.*"), *WORKSPACE.glob("commitment/**/*.*")]
    return {path: path.read_bytes() for path in files}


@pytest.fixture
def link_text(tmp_path):
    def link_text(module):
        source = tmp_path / "module.ll"
        source.write_text(module)
        return link(source)

    return link_text


@needs_compilers
def test_a_build_under_a_fresh_id_runs_every_instruction(tmp_path):
    program_id, binary, before = Keypair().pubkey(), tmp_path / "own.so", sources()

    built = toolchain("build", "--program-id", program_id, "--out", binary)

    assert built.returncode == 0, built.stderr
    assert sources() == before
    assert struct.unpack_from("<I", binary.read_bytes(), 48) == (3,)  # sBPF's version
    chain, heir = Chain(binary, program_id), Keypair()
    owner = chain.open_at(5, rfc9162.root(leaves(5)))
    chain.commit(owner, honest_commit(5, leaves(11)))
    assert chain.tip(owner) == (11, rfc9162.root(leaves(11)))
    chain.send([chain.program.set_admin(chain.admin.pubkey(), heir.pubkey())], chain.admin, heir)
    chain.send([chain.program.set_authority(heir.pubkey(), heir.pubkey())], heir)
    with pytest.raises(Refused, match="NotAuthority"):
        chain.commit(owner, honest_commit(11, leaves(12)))
    with pytest.raises(Refused, match="DeclaredProgramIdMismatch"):
        Chain(binary)


def test_solanas_own_compiler_is_used_where_it_is_installed(tmp_path):
    # A stand-in, whose "binary" is its arguments and the source that it was given.
    cargo = tmp_path / "cargo"
    cargo.write_text('#!/bin/sh\nmkdir "$5" && { echo "$@"; cat src/lib.rs; } >"$5/commitment.so"')
    cargo.chmod(0o755)
    (tmp_path / "cargo-build-sbf").symlink_to(cargo)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "XDG_CACHE_HOME": str(tmp_path)}
    program_id, out, before = Keypair().pubkey(), tmp_path / "own.so", sources()

    built = toolchain("build", "--program-id", program_id, "--out", out, env=env)

    assert built.returncode == 0, built.stderr
    assert out.read_text().startswith("build-sbf --arch v3 --sbf-out-dir ")
    assert f'declare_id!("{program_id}");' in out.read_text()
    assert sources() == before


def test_a_mistyped_program_id_is_refused_at_once():
    result = toolchain("build", "--program-id", "0OIl")
    assert result.returncode == 2
    assert "not a base58 public key" in result.stderr


@needs_compilers
def test_lowered_multiplication_agrees_with_python(chain, link_text):
    calculator = Keypair().pubkey()
    module = Path(__file__).with_name("multiply.ll").read_text()
    chain.svm.add_program(calculator, link_text(module))
    rng = random.Random(128)
    edges = [0, 1, 2**32 - 1, 2**32, 2**63, 2**64 - 1, 2**64, 2**128 - 1]
    values = [*edges, *(rng.getrandbits(rng.randint(1, 128)) for _ in range(24))]

    for a in values:
        for b in values:
            data = a.to_bytes(16, "little") + b.to_bytes(16, "little")
            answer = chain.send([Instruction(calculator, data, [])]).return_data().data
            overflowed, low = divmod((a % 2**64) * (b % 2**64), 2**64)
            product = (a * b % 2**128).to_bytes(16, "little")
            assert answer == product + struct.pack("<Q?", low, overflowed > 0), (a, b)


@needs_compilers
@pytest.mark.parametrize(
    ("declaration", "body", "complaint"),
    [
        ("@counter = global i64 0", "store i64 %x, ptr @counter", "writable statics: counter"),
        ("declare void @fopen()", "call void @fopen()", "fopen: it is neither defined nor"),
        ("", "%y = sdiv i64 7, %x\n  store i64 %y, ptr %input", "signed division"),
        ("", "%y = uitofp i64 %x to float\n  store float %y, ptr %input", "__floatundisf"),
        (
            "declare void @sol_log_(ptr, i64)",
            "%big = alloca [5000 x i8]\n  call void @sol_log_(ptr %big, i64 %x)",
            "stack limit",
        ),
    ],
    ids=["writable static", "unknown function", "signed division", "f32", "large frame"],
)
def test_what_would_not_run_does_not_link(link_text, declaration, body, complaint):
    entrypoint = f"%x = load i64, ptr %input\n  {body}\n  ret i64 0"
    with pytest.raises(BuildError, match=complaint):
        link_text(f"{declaration}\ndefine i64 @entrypoint(ptr %input) {{\n  {entrypoint}\n}}\n")
