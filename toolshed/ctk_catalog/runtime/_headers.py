"""What the headers of an ELF or PE file say, read without loading it."""

from __future__ import annotations

import os
import struct
import sys
from io import BufferedReader

# The interpreter's architecture, as PE or ELF numbers it. Under emulation it is not the computer's.
if sys.platform != "win32":
    MACHINE = {"x86_64": 62, "aarch64": 183}.get(os.uname().machine)
elif "(ARM64)" in sys.version:
    MACHINE = 0xAA64
else:
    MACHINE = 0x8664 if "(AMD64)" in sys.version else 0x14C

X86_64, ARM64 = "x86-64", "Arm64"
_PROCESSORS: dict[int | None, str] = {62: X86_64, 0x8664: X86_64, 183: ARM64, 0xAA64: ARM64}

_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB, _DT_SONAME = 1, 5, 14
_PE_64_BIT = 0x20B
_LONGEST_TABLE, _LONGEST_NAME = 2**16, 256


class BinaryHeader:
    """The few facts that the search needs. All are empty if the file could not be read."""

    def __init__(self, machine: int | None = None) -> None:
        self.machine = machine
        self.processor = _PROCESSORS.get(machine)
        self.is_foreign = machine not in (MACHINE, None)  # built for another architecture
        self.is_cut = False  # the file is shorter than it says
        self.soname = ""
        self.needed: list[str] = []  # the names that it links

    def check_whole(self) -> None:
        """Raise OSError if the file is cut short. dlopen would end the process with SIGBUS."""
        if self.is_cut:
            raise OSError("the file is cut short")


def own_processor() -> str | None:
    """Return the processor that this Python is built for, if NVIDIA ships files for it."""
    return _PROCESSORS.get(MACHINE)


def read_header(path: str) -> BinaryHeader:
    """Return the header of an ELF or PE file.

    A damaged file gets an empty one, since the system's loader gives the better reason.
    """
    try:
        with open(path, "rb") as file:
            magic = file.read(4)
            if magic == b"\x7fELF":
                return _read_elf(_OpenBinary(file))
            if magic.startswith(b"MZ"):
                return _read_pe(_OpenBinary(file))
    except (OSError, ValueError, KeyError, OverflowError):
        pass
    return BinaryHeader()


class _OpenBinary:
    """An open binary, and where its parts would lie in memory."""

    def __init__(self, file: BufferedReader) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._offsets: dict[range, int] = {}  # in the file, by the addresses of each part
        self.is_cut = False

    def read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        data = self._file.read(size)
        if len(data) < size:
            raise ValueError("the file ends too soon")
        return data

    def number(self, offset: int, size: int) -> int:
        return int.from_bytes(self.read(offset, size), "little")

    def string(self, offset: int) -> str:
        self._file.seek(offset)
        return self._file.read(_LONGEST_NAME).partition(b"\0")[0].decode(errors="replace")

    def add_part(self, address: int, size: int, offset: int) -> None:
        self._offsets[range(address, address + size)] = offset
        if size and offset + size > self._size:
            self.is_cut = True

    def offset_of(self, address: int) -> int:
        for addresses, offset in self._offsets.items():
            if address in addresses:
                return offset + address - addresses.start
        raise ValueError("the address lies outside the file")


def _read_elf(binary: _OpenBinary) -> BinaryHeader:
    number = binary.number
    if number(4, 1) != 2:
        return BinaryHeader(machine=0)  # 32-bit, which no interpreter that runs CUDA can load
    header = BinaryHeader(machine=number(18, 2))
    table, count = number(32, 8), number(56, 2)
    dynamic_offset = dynamic_size = 0
    for segment in range(table, table + 56 * count, 56):
        kind, offset, address, size = struct.unpack("<I4xQQ8xQ", binary.read(segment, 40))
        if kind == _PT_LOAD:
            binary.add_part(address, size, offset)
        elif kind == _PT_DYNAMIC:
            dynamic_offset, dynamic_size = offset, min(size, _LONGEST_TABLE)
    header.is_cut = binary.is_cut
    if header.is_cut:
        return header
    entries = list(struct.iter_unpack("<QQ", binary.read(dynamic_offset, dynamic_size // 16 * 16)))
    strings = binary.offset_of(dict(entries)[_DT_STRTAB])
    for tag, value in entries:
        if tag == _DT_NEEDED:
            header.needed.append(binary.string(strings + value))
        elif tag == _DT_SONAME:
            header.soname = binary.string(strings + value)
    return header


def _read_pe(binary: _OpenBinary) -> BinaryHeader:
    number = binary.number
    start = number(0x3C, 4)
    header = BinaryHeader(machine=number(start + 4, 2))
    if number(start + 24, 2) != _PE_64_BIT:
        return header
    table, count = start + 24 + number(start + 20, 2), number(start + 6, 2)
    for section in range(table, table + 40 * count, 40):
        binary.add_part(number(section + 12, 4), number(section + 16, 4), number(section + 20, 4))
    header.is_cut = binary.is_cut
    imports = number(start + 144, 4)
    if header.is_cut or not imports:
        return header
    for entry in range(imports, imports + _LONGEST_TABLE, 20):
        name = number(binary.offset_of(entry) + 12, 4)
        if not name:
            break
        header.needed.append(binary.string(binary.offset_of(name)))
    return header
