"""An ELF file's sections. They are unpacked here, since an object file may have many thousands."""

import struct
from typing import NamedTuple

from .. import limits
from ..faults import Unreadable
from .elf_file import ElfFile
from .exports import name_at

_HEADER = struct.Struct("<II16xQQI20x")
_NO_BITS = 8
_IN_FIRST_HEADER = 0xFFFF


class _Header(NamedTuple):
    name: int
    kind: int
    offset: int
    size: int
    link: int


class Section(NamedTuple):
    name: str
    place: range | None  # None where its bytes are not in the file


def read(elf: ElfFile, *names: str) -> list[Section] | None:
    """Return the sections that have one of those names, or None if the headers were stripped."""
    if not (elf.header.e_shoff and elf.header.e_shstrndx):
        return None
    # Numbers too large for the file's header stand in that of the first section.
    (first,) = _headers(elf, 1)
    headers = _headers(elf, elf.header.e_shnum or first.size)
    index = first.link if elf.header.e_shstrndx == _IN_FIRST_HEADER else elf.header.e_shstrndx
    if index >= len(headers):
        raise Unreadable("its sections have no names")
    strings = elf.read("table of section names", headers[index].offset, headers[index].size)
    terminated = tuple(f"{name}\0".encode() for name in names)
    sections = []
    for header in headers:
        if strings.startswith(terminated, header.name):
            sections.append(Section(name_at(strings, header.name), _place(elf, header)))
    return sections


def _headers(elf: ElfFile, count: int) -> list[_Header]:
    limits.check_entries("sections", count)
    table = elf.read("section table", elf.header.e_shoff, count * _HEADER.size)
    return [_Header(*fields) for fields in _HEADER.iter_unpack(table)]


def _place(elf: ElfFile, header: _Header) -> range | None:
    if header.kind == _NO_BITS:
        return None
    elf.refuse_if_cut(header.offset + header.size)
    return range(header.offset, header.offset + header.size)
