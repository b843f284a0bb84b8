"""From LLVM bitcode to a Solana program."""

import re
from pathlib import Path

from .image import write_image
from .layout import Layout
from .lowering import inline_wide_functions, replace_operations
from .tools import RUNTIME, llvm

_KEEP_ENTRYPOINT = "--internalize-public-api-list=entrypoint"
_BACK_END = (
    "-O2",
    "-mcpu=v2",  # later ones use instructions that sBPF lacks, or gives another meaning
    "-mattr=+allows-misaligned-mem-access",
    "-bpf-stack-size=4096",  # sBPF's frame; a larger one is an error here, not a crash on chain
    "-bpf-disable-trap-unreachable",
    "-disable-gotox",
    "-filetype=obj",
)


def link(bitcode: Path) -> bytes:
    """Takes a module, or an archive of them, that defines `entrypoint`."""
    module = llvm("llvm-link", "-S", bitcode, RUNTIME / "helpers.ll").decode()
    # compiler_builtins pins all its routines in this list, needed or not.
    module = re.sub(r"(?m)^@llvm\.(compiler\.)?used = .*$", "", module)
    module = replace_operations(module)
    module = _run_passes("internalize,globaldce,function(lower-atomic)", module)
    module = _run_passes("always-inline,globaldce", inline_wide_functions(module))
    return write_image(Layout(llvm("llc", *_BACK_END, source=module.encode())))


def _run_passes(passes: str, module: str) -> str:
    options = "-S", "--strip-debug", _KEEP_ENTRYPOINT, f"-passes={passes}"
    return llvm("opt", *options, source=module.encode()).decode()
