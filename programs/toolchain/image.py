"""The two ELF formats that Solana's loader reads: sBPF v0, and v3 (SIMD-0178, SIMD-0189)."""

import struct
from collections.abc import Callable, Iterable
from typing import NamedTuple

import mmh3
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.enums import ENUM_D_TAG, ENUM_E_MACHINE, ENUM_E_TYPE, ENUM_SH_TYPE_BASE

from .layout import CALL, INSTRUCTION, R_BPF_64_32, Layout, Segment

_CODE_REGION = 1 << 32
_CALL_REGISTER = 0x8D
_PT_LOAD = 1
_GLOBAL_SYMBOL = 0x10

_FILE_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
_SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QII")
_DYNAMIC_ENTRY = struct.Struct("<QQ")


def write_v3(layout: Layout) -> bytes:
    """Constants at address 0, then code in its own region. A syscall is the hash of its name."""
    layout.relocate(code_address=_CODE_REGION, constants_address=0)
    for at, name in layout.syscalls.items():
        INSTRUCTION.pack_into(layout.code.content, at, CALL, 0, 0, mmh3.hash(name))

    segments = ((layout.constants, P_FLAGS.PF_R), (layout.code, P_FLAGS.PF_X))
    headers = _file_header(3, layout.entry_address, segments=len(segments))
    offset = len(headers) + len(segments) * _PROGRAM_HEADER.size
    for segment, flags in segments:
        address, size = segment.address, len(segment.content)
        headers += _PROGRAM_HEADER.pack(_PT_LOAD, flags, offset, address, address, size, size, 8)
        offset += size
    return headers + layout.constants.content + layout.code.content


class _Section(NamedTuple):
    name: str
    kind: str
    content: bytes | bytearray
    flags: int = SH_FLAGS.SHF_ALLOC
    entry_size: int = 0
    link: str = ""


def write_v0(layout: Layout) -> bytes:
    """A shared library, mapped whole into the code region. The loader binds syscalls by name."""
    code_offset = _FILE_HEADER.size
    code_address = _CODE_REGION + code_offset
    layout.relocate(code_address, constants_address=code_address + len(layout.code.content))
    _move_call_registers(layout.code.content)

    executable = SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_EXECINSTR
    sections = [
        _Section(".text", "SHT_PROGBITS", layout.code.content, executable),
        _Section(".rodata", "SHT_PROGBITS", layout.constants.content),
        *_syscall_sections({code_offset + at: name for at, name in layout.syscalls.items()}),
    ]
    file = Segment(bytearray(_FILE_HEADER.size))
    offsets: dict[str, int] = {}

    def add(section: _Section) -> None:
        offsets[section.name] = file.append(bytes(section.content), 8)

    for section in sections:
        add(section)
    sections.append(_dynamic_section(sections, offsets))
    add(sections[-1])
    names, name_offsets = _string_table([*offsets, ".shstrtab"])
    sections.append(_Section(".shstrtab", "SHT_STRTAB", names, flags=0))
    add(sections[-1])

    indices = ["", *offsets]
    table_offset = file.append(bytes(_SECTION_HEADER.size), 8)
    for name, kind, content, flags, entry_size, link in sections:
        place = offsets[name], offsets[name], len(content)  # address, offset and size
        identity = name_offsets[name], ENUM_SH_TYPE_BASE[kind], flags
        file.content += _SECTION_HEADER.pack(
            *identity, *place, indices.index(link), 0, 8, entry_size
        )
    entry = layout.entry_address - _CODE_REGION
    header = _file_header(0, entry, sections=len(indices), section_table=table_offset)
    return header + file.content[len(header) :]


WRITERS: dict[str, Callable[[Layout], bytes]] = {"v0": write_v0, "v3": write_v3}


def _move_call_registers(code: bytearray) -> None:
    """v0 reads an indirect call's register from the immediate; LLVM puts it in `dst`."""
    for at in range(0, len(code), INSTRUCTION.size):
        opcode, registers, _, _ = INSTRUCTION.unpack_from(code, at)
        if opcode == _CALL_REGISTER:
            INSTRUCTION.pack_into(code, at, opcode, 0, 0, registers & 0x0F)


def _syscall_sections(calls: dict[int, str]) -> list[_Section]:
    names = sorted(set(calls.values()))
    strings, offsets = _string_table(names)
    symbols = bytes(_SYMBOL.size) + b"".join(
        _SYMBOL.pack(offsets[name], _GLOBAL_SYMBOL, 0, 0, 0, 0) for name in names
    )
    relocations = b"".join(
        _RELOCATION.pack(at, R_BPF_64_32, names.index(name) + 1) for at, name in calls.items()
    )
    return [
        _Section(".dynsym", "SHT_DYNSYM", symbols, entry_size=_SYMBOL.size, link=".dynstr"),
        _Section(".dynstr", "SHT_STRTAB", strings),
        _Section(".rel.dyn", "SHT_REL", relocations, entry_size=_RELOCATION.size, link=".dynsym"),
    ]


def _dynamic_section(sections: list[_Section], offsets: dict[str, int]) -> _Section:
    sizes = {section.name: len(section.content) for section in sections}
    entries = {
        "DT_SYMTAB": offsets[".dynsym"],
        "DT_SYMENT": _SYMBOL.size,
        "DT_STRTAB": offsets[".dynstr"],
        "DT_STRSZ": sizes[".dynstr"],
        "DT_REL": offsets[".rel.dyn"],
        "DT_RELSZ": sizes[".rel.dyn"],
        "DT_RELENT": _RELOCATION.size,
        "DT_NULL": 0,
    }
    table = b"".join(_DYNAMIC_ENTRY.pack(ENUM_D_TAG[tag], value) for tag, value in entries.items())
    return _Section(
        ".dynamic", "SHT_DYNAMIC", table, entry_size=_DYNAMIC_ENTRY.size, link=".dynstr"
    )


def _string_table(strings: Iterable[str]) -> tuple[bytes, dict[str, int]]:
    table = Segment(bytearray(1))
    offsets = {string: table.append(string.encode() + b"\0", 1) for string in strings}
    return bytes(table.content), offsets


def _file_header(
    version: int, entry: int, segments: int = 0, sections: int = 0, section_table: int = 0
) -> bytes:
    return _FILE_HEADER.pack(
        b"\x7fELF\x02\x01\x01",  # 64-bit, little-endian, ELF version 1
        ENUM_E_TYPE["ET_DYN"],
        ENUM_E_MACHINE["EM_BPF"],
        1,
        entry,
        _FILE_HEADER.size,  # where program headers start
        section_table,
        version,  # sBPF's, in the flags
        _FILE_HEADER.size,
        _PROGRAM_HEADER.size,
        segments,
        _SECTION_HEADER.size,
        sections,
        max(sections - 1, 0),  # the section of names comes last
    )
