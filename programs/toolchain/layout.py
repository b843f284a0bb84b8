"""Places a relocatable BPF object at the addresses where Solana's VM will map it."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO

import mmh3
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import Symbol, SymbolTableSection

from .tools import BuildError

_CONSTANTS_ADDRESS = 0
_CODE_ADDRESS = 1 << 32

_INSTRUCTION = struct.Struct("<BBhi")  # opcode, registers, offset, immediate
_CALL = 0x85
_TO_OWN_FUNCTION = 0x10  # a call's source register: 1 for a relative call, 0 for a syscall

_R_BPF_64_64 = 1  # an address, split over the two halves of an `lddw`
_R_BPF_64_ABS64 = 2  # an address in data
_R_BPF_64_32 = 10  # a call


@dataclass
class Segment:
    address: int
    content: bytearray = field(default_factory=bytearray)

    def append(self, content: bytes, alignment: int) -> int:
        self.content += bytes(-len(self.content) % alignment)
        offset = len(self.content)
        self.content += content
        return offset


class Layout:
    """An object's code and constants, each gathered into one segment, with references resolved."""

    def __init__(self, object_file: bytes) -> None:
        self._elf = ELFFile(BytesIO(object_file))
        symbols = self._elf.get_section_by_name(".symtab")
        assert isinstance(symbols, SymbolTableSection)
        self._symbols = list(symbols.iter_symbols())
        self._places: dict[int, tuple[Segment, int]] = {}

        self.code = Segment(_CODE_ADDRESS)
        self.constants = Segment(_CONSTANTS_ADDRESS, bytearray(8))  # Rust takes address 0 for null
        self._gather()
        self._relocate()

    @property
    def entry_address(self) -> int:
        return self._address(next(s for s in self._symbols if s.name == "entrypoint"))

    def _relocate(self) -> None:
        patches: dict[int, Callable[[bytearray, int, Symbol], None]] = {
            _R_BPF_64_64: self._patch_load,
            _R_BPF_64_ABS64: self._patch_pointer,
            _R_BPF_64_32: self._patch_call,
        }
        for table in self._elf.iter_sections():
            if isinstance(table, RelocationSection) and table["sh_info"] in self._places:
                segment, start = self._places[table["sh_info"]]
                for relocation in table.iter_relocations():
                    patch = patches.get(relocation["r_info_type"])
                    if patch is None:
                        raise BuildError(f"can't link relocation {relocation['r_info_type']}")
                    symbol = self._symbols[relocation["r_info_sym"]]
                    patch(segment.content, start + relocation["r_offset"], symbol)

    def _gather(self) -> None:
        for index, section in enumerate(self._elf.iter_sections()):
            flags = section["sh_flags"]
            if not flags & SH_FLAGS.SHF_ALLOC or section.name == ".eh_frame":
                continue
            if flags & SH_FLAGS.SHF_WRITE and not section.name.startswith(".data.rel.ro"):
                names = [s.name for s in self._symbols if s["st_shndx"] == index and s.name]
                raise BuildError(f"can't link writable statics: {', '.join(names) or section.name}")
            segment = self.code if flags & SH_FLAGS.SHF_EXECINSTR else self.constants
            offset = segment.append(section.data(), max(section["sh_addralign"], 1))
            self._places[index] = segment, offset
        self.constants.append(b"", _INSTRUCTION.size)  # so that what follows is aligned

    def _address(self, symbol: Symbol) -> int:
        if symbol["st_shndx"] == "SHN_UNDEF":
            raise BuildError(f"can't link {symbol.name}: it is neither defined nor a syscall")
        segment, start = self._places[symbol["st_shndx"]]
        return segment.address + start + int(symbol["st_value"])

    def _patch_load(self, code: bytearray, at: int, symbol: Symbol) -> None:
        low, high = slice(at + 4, at + 8), slice(at + 12, at + 16)
        address = self._address(symbol) + int.from_bytes(code[low], "little")
        encoded = address.to_bytes(8, "little")
        code[low], code[high] = encoded[:4], encoded[4:]

    def _patch_pointer(self, data: bytearray, at: int, symbol: Symbol) -> None:
        (addend,) = struct.unpack_from("<q", data, at)
        struct.pack_into("<Q", data, at, self._address(symbol) + addend)

    def _patch_call(self, code: bytearray, at: int, symbol: Symbol) -> None:
        is_syscall = symbol.name.startswith("sol_") or symbol.name == "abort"
        if is_syscall and symbol["st_shndx"] == "SHN_UNDEF":
            # A syscall is named by the hash of its name.
            _INSTRUCTION.pack_into(code, at, _CALL, 0, 0, mmh3.hash(symbol.name))
            return
        # The immediate counts instructions: from the symbol before, and from this call after.
        addend = _INSTRUCTION.unpack_from(code, at)[-1]
        distance = (self._address(symbol) - self.code.address - at) // _INSTRUCTION.size
        _INSTRUCTION.pack_into(code, at, _CALL, _TO_OWN_FUNCTION, 0, distance + addend)
