"""What a binary says about itself, read without loading it."""

import struct
from io import BufferedReader

_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB, _DT_SONAME = 1, 5, 14
_LONGEST_TABLE, _LONGEST_NAME = 2**16, 256


class Header:
    def __init__(
        self,
        machine: int | None = None,
        soname: str = "",
        needed: tuple[str, ...] = (),
        is_cut: bool = False,
    ) -> None:
        self.machine = machine  # as ELF or PE numbers it; None if the file could not be read
        self.soname = soname
        self.needed = needed
        self.is_cut = is_cut


def read_header(path: str) -> Header:
    """An empty header for a damaged file, since the system's loader gives the better reason."""
    try:
        with open(path, "rb") as file:
            magic = file.read(4)
            return (
                _elf(file) if magic == b"\x7fELF" else _pe(file) if magic[:2] == b"MZ" else Header()
            )
    except (OSError, ValueError, KeyError, OverflowError, struct.error):
        return Header()


def _elf(file: BufferedReader) -> Header:
    word_size, machine, table, count = _unpack(file, 4, "<B13xH12xQ16xH")
    if word_size != 2:
        return Header(machine=0)  # 32-bit, which no interpreter that runs CUDA can load
    segments = [_unpack(file, table + 56 * index, "<I4xQQ8xQ") for index in range(count)]
    loads = [
        (address, size, offset) for kind, offset, address, size in segments if kind == _PT_LOAD
    ]
    if max(offset + size for _, size, offset in loads) > file.seek(0, 2):
        return Header(machine, is_cut=True)
    offset, size = {kind: (offset, size) for kind, offset, _, size in segments}[_PT_DYNAMIC]
    file.seek(offset)
    entries = list(struct.iter_unpack("<QQ", file.read(min(size, _LONGEST_TABLE))))
    values = dict(entries)
    strings = _file_offset(values[_DT_STRTAB], loads)
    soname = _string(file, strings + values[_DT_SONAME]) if _DT_SONAME in values else ""
    return Header(
        machine,
        soname,
        tuple(_string(file, strings + at) for tag, at in entries if tag == _DT_NEEDED),
    )


def _pe(file: BufferedReader) -> Header:
    (start,) = _unpack(file, 0x3C, "<I")
    machine, count, optional_size, magic = _unpack(file, start + 4, "<HH12xH2xH")
    if magic != 0x20B:  # 32-bit
        return Header(machine)
    (imports,) = _unpack(file, start + 144, "<I")
    rows = [
        _unpack(file, start + 24 + optional_size + 40 * index, "<12xIII") for index in range(count)
    ]
    sections = [(address, size, offset) for address, size, offset in rows if size]
    if max(offset + size for _, size, offset in sections) > file.seek(0, 2):
        return Header(machine, is_cut=True)
    needed = []
    for entry in range(imports, imports + _LONGEST_TABLE, 20) if imports else ():
        (name,) = _unpack(file, _file_offset(entry, sections), "<12xI")
        if not name:
            break
        needed.append(_string(file, _file_offset(name, sections)))
    return Header(machine, needed=tuple(needed))


def _file_offset(address: int, mappings: list[tuple[int, int, int]]) -> int:
    for start, size, offset in mappings:
        if start <= address < start + size:
            return offset + address - start
    raise ValueError("the address lies outside the file")


def _unpack(file: BufferedReader, offset: int, layout: str) -> tuple[int, ...]:
    file.seek(offset)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _string(file: BufferedReader, offset: int) -> str:
    file.seek(offset)
    return file.read(_LONGEST_NAME).partition(b"\0")[0].decode(errors="replace")
