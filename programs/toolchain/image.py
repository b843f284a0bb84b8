"""The ELF file that Solana's loader reads, in the form of sBPF v3 (SIMD-0178, SIMD-0189)."""

import struct

from elftools.elf.constants import P_FLAGS
from elftools.elf.enums import ENUM_E_MACHINE, ENUM_E_TYPE

from .layout import Layout

SBPF_VERSION = 3

_PT_LOAD = 1
_FILE_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
_SECTION_HEADER_SIZE = 64


def write_image(layout: Layout) -> bytes:
    """The headers, the constants and the code. There are no sections, and nothing to relocate."""
    segments = ((layout.constants, P_FLAGS.PF_R), (layout.code, P_FLAGS.PF_X))
    headers = _file_header(layout.entry_address, len(segments))
    offset = len(headers) + len(segments) * _PROGRAM_HEADER.size
    for segment, flags in segments:
        address, size = segment.address, len(segment.content)
        headers += _PROGRAM_HEADER.pack(_PT_LOAD, flags, offset, address, address, size, size, 8)
        offset += size
    return headers + layout.constants.content + layout.code.content


def _file_header(entry: int, segments: int) -> bytes:
    return _FILE_HEADER.pack(
        b"\x7fELF\x02\x01\x01",  # 64-bit, little-endian, ELF version 1
        ENUM_E_TYPE["ET_DYN"],
        ENUM_E_MACHINE["EM_BPF"],
        1,
        entry,
        _FILE_HEADER.size,  # where program headers start
        0,  # where section headers would
        SBPF_VERSION,  # the flags
        _FILE_HEADER.size,
        _PROGRAM_HEADER.size,
        segments,
        _SECTION_HEADER_SIZE,
        0,  # the number of sections
        0,  # the one that would hold their names
    )
