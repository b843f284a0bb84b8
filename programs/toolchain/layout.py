"""Places a relocatable BPF object at the addresses where Solana's VM will map it."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import Symbol, SymbolTableSection

from .tools import BuildError

INSTRUCTION = struct.Struct("<BBhi")  # opcode, registers, offset, immediate
CALL = 0x85
_TO_OWN_FUNCTION = 0x10  # a call's source register: 1 for a relative call, 0 for a syscall

R_BPF_64_64 = 1  # an address, split over the two halves of an `lddw`
R_BPF_64_ABS64 = 2  # an address in data
R_BPF_64_32 = 10  # a call


@dataclass
class Segment:
    content: bytearray = field(default_factory=bytearray)
    address: int = 0

    def append(self, content: bytes, alignment: int) -> int:
        self.content += bytes(-len(self.content) % alignment)
        offset = len(self.content)
        self.content += content
        return offset


class Layout:
    """An object's code and constants, each gathered into one segment."""

    def __init__(self, object_file: bytes) -> None:
        self._elf = ELFFile(BytesIO(object_file))
        symbols = self._elf.get_section_by_name(".symtab")
        assert isinstance(symbols, SymbolTableSection)
        self._symbols = list(symbols.iter_symbols())
        self._places: dict[int, tuple[Segment, int]] = {}

        self.code = Segment()
        self.constants = Segment(bytearray(8))  # they may start at 0, which Rust takes for null
        self.syscalls: dict[int, str] = {}  # by the call's offset in the code
        self._gather()

    def relocate(self, code_address: int, constants_address: int) -> None:
        """Resolves every reference but the syscalls, which each sBPF version names its own way."""
        self.code.address, self.constants.address = code_address, constants_address
        patches: dict[int, Callable[[bytearray, int, Symbol], None]] = {
            R_BPF_64_64: self._patch_load,
            R_BPF_64_ABS64: self._patch_pointer,
            R_BPF_64_32: self._patch_call,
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

    @property
    def entry_address(self) -> int:
        return self._address(next(s for s in self._symbols if s.name == "entrypoint"))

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
        self.constants.append(b"", INSTRUCTION.size)  # so that what follows is aligned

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
            self.syscalls[at] = symbol.name
            return
        # The immediate counts instructions: from the symbol before, and from this call after.
        addend = INSTRUCTION.unpack_from(code, at)[-1]
        distance = (self._address(symbol) - self.code.address - at) // INSTRUCTION.size
        INSTRUCTION.pack_into(code, at, CALL, _TO_OWN_FUNCTION, 0, distance + addend)
