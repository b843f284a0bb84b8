"""Rewrites of textual LLVM IR, for what the commitment program needs and stock BPF refuses.

Anything else that BPF lacks (signed division, most floating point) is left for `llc` to name.
"""

import re

ARGUMENT_REGISTERS = 5
# Up to here, loads and stores cost fewer compute units than a syscall.
LONGEST_INLINE_COPY = 64

_NAME = r'(?:"[^"]*"|[-\w$.]+)'
_VALUE = rf"%{_NAME}|[-+.\w]+"

# Arithmetic that becomes a call. Rent is a float, and those routines are in compiler_builtins.
_OPERATIONS = {
    rf"mul (?:n[su]w )*i128 ({_VALUE}), ({_VALUE})": (
        r"call i128 @helper.wide_multiply(i128 \1, i128 \2)"
    ),
    rf"fmul double ({_VALUE}), ({_VALUE})": r"call double @__muldf3(double \1, double \2)",
    rf"uitofp (?:nneg )?i64 ({_VALUE}) to double": r"call double @__floatundidf(i64 \1)",
}
_CALLEES = {
    "bcmp": "memcmp",
    "llvm.fptoui.sat.i64.f64": "__fixunsdfdi",
    "llvm.trap": "abort",
    "llvm.umul.with.overflow.i64": "helper.checked_multiply",
}
# `llvm.memcpy` may copy a block onto itself, which the syscall of that name refuses.
_BLOCK_SYSCALLS = {"memcpy": "sol_memmove_", "memmove": "sol_memmove_", "memset": "sol_memset_"}
_BLOCK_OPERATION = re.compile(
    r"call void @llvm\.(?P<name>memcpy|memmove|memset)\.p0[.\w]*"
    rf"\((?P<operands>.* (?P<length>{_VALUE})), i1 (?:noundef )?\w+\).*"
)
_SYSCALL_DECLARATIONS = {
    "abort": "declare void @abort()",
    "sol_memmove_": "declare void @sol_memmove_(ptr, ptr, i64)",
    "sol_memset_": "declare void @sol_memset_(ptr, i8, i64)",
}
_DEFINITION = re.compile(
    rf"^(?P<result>define [^@]*)@{_NAME}\((?P<parameters>.*)\)(?: \w*unnamed_addr)?", re.MULTILINE
)


def replace_operations(module: str) -> str:
    """Turns operations that BPF has no instruction for into calls."""
    for operation, call in _OPERATIONS.items():
        module = re.sub(f"(?<= = ){operation}", call, module)
    for old, new in _CALLEES.items():
        module = re.sub(rf"(\bcall [^@\n]*)@{re.escape(old)}\(", rf"\1@{new}(", module)
    module = _BLOCK_OPERATION.sub(_call_block_syscall, module)
    for name, declaration in _SYSCALL_DECLARATIONS.items():
        if not re.search(rf"^declare .*@{name}\(", module, re.MULTILINE):
            module += f"{declaration}\n"
    return module


def _call_block_syscall(call: re.Match[str]) -> str:
    if call["length"].isdigit() and int(call["length"]) <= LONGEST_INLINE_COPY:
        return call[0]
    return f"call void @{_BLOCK_SYSCALLS[call['name']]}({call['operands']})"


def inline_wide_functions(module: str) -> str:
    """Marks for inlining each function whose arguments or result don't fit BPF's registers."""
    # The back end takes a pointer to the result, but not the attribute that says it is one.
    module = re.sub(r" sret\([^()]*\)", "", module)
    # Optimisation is over, so these hints could now only stand in the way.
    module = re.sub(r"(?m)^(attributes .*) noinline\b", r"\1 nounwind", module)
    return _DEFINITION.sub(lambda head: head[0] + " alwaysinline" * _is_wide(head), module)


def _is_wide(head: re.Match[str]) -> bool:
    parameters = head["parameters"]
    registers = len(re.findall(rf"%{_NAME}(?:,|$)", parameters)) + parameters.count("i128 ")
    return registers > ARGUMENT_REGISTERS or head["result"].endswith(("} ", "] ", "i128 "))
