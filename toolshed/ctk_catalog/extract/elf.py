"""Read a shared object's SONAME, architecture and link dependencies."""

import io
import re
import struct
from functools import cache
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.enums import ENUM_D_TAG_COMMON as TAGS
from elftools.elf.structs import ELFStructs

from . import decoys
from .member import Header, Skip, Unreadable

MAGIC = b"\x7fELF"
_ARCHES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
_SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread|util|gcc_s|stdc\+\+)|ld-linux.*)\.so[.0-9]*")
_DYNAMIC_ENTRY = struct.Struct("<qQ")
_MOST_DYNAMIC_ENTRIES = 4096
_LONGEST_STRING = 1024


def read(file: IO[bytes]) -> Header:
    """Go by the segments, as the dynamic linker does: section headers may have been stripped."""
    size = file.seek(0, io.SEEK_END)
    try:
        arch, segments = _program(file, size)
        entries = _dynamic_entries(file, segments)
        strings = _file_offset(dict(entries).get(TAGS["DT_STRTAB"]), segments)
        sonames, needed = (
            [_string(file, strings + value, size) for tag, value in entries if tag == TAGS[wanted]]
            for wanted in ("DT_SONAME", "DT_NEEDED")
        )
    except ELFError as error:
        raise Unreadable("its headers are cut short") from error
    return Header(
        next(iter(sonames), None),
        arch,
        tuple(n for n in needed if not _SYSTEM_LIBRARY.fullmatch(n)),
    )


@cache
def _structs() -> ELFStructs:
    # ELFFile would build these again for each file, which is most of its 2 ms.
    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


def _program(file: IO[bytes], size: int) -> tuple[str, list[Any]]:
    header = struct_parse(_structs().Elf_Ehdr, file, 0)
    width, byte_order = header.e_ident.EI_CLASS, header.e_ident.EI_DATA
    if width not in ("ELFCLASS32", "ELFCLASS64") or byte_order not in (
        "ELFDATA2LSB",
        "ELFDATA2MSB",
    ):
        raise Unreadable("its ELF header is not valid")
    if width == "ELFCLASS32":
        raise Skip(decoys.THIRTY_TWO_BIT)
    if byte_order == "ELFDATA2MSB" or header.e_machine not in _ARCHES:
        raise Skip(decoys.OTHER_ARCH)
    tables = (
        header.e_phoff + header.e_phnum * header.e_phentsize,
        header.e_shoff + header.e_shnum * header.e_shentsize,
    )
    if max(tables) > size:
        raise Unreadable(f"it has {size:,} bytes of at least {max(tables):,}")
    offsets = (header.e_phoff + index * header.e_phentsize for index in range(header.e_phnum))
    segments = [struct_parse(_structs().Elf_Phdr, file, offset) for offset in offsets]
    end = max(
        (segment.p_offset + segment.p_filesz for segment in segments if segment.p_filesz), default=0
    )
    if end > size:
        raise Unreadable(f"it has {size:,} bytes of at least {end:,}")
    return _ARCHES[header.e_machine], segments


def _dynamic_entries(file: IO[bytes], segments: list[Any]) -> list[tuple[int, int]]:
    dynamic = next((segment for segment in segments if segment.p_type == "PT_DYNAMIC"), None)
    if dynamic is None:
        raise Unreadable("it has no dynamic segment")
    if not dynamic.p_filesz:
        raise Skip("debug information only")
    file.seek(dynamic.p_offset)
    count = min(dynamic.p_filesz // _DYNAMIC_ENTRY.size, _MOST_DYNAMIC_ENTRIES)
    entries: list[tuple[int, int]] = []
    for tag, value in _DYNAMIC_ENTRY.iter_unpack(file.read(count * _DYNAMIC_ENTRY.size)):
        if tag == TAGS["DT_NULL"]:
            return entries
        entries.append((tag, value))
    raise Unreadable("its dynamic segment has no end")


def _file_offset(address: int | None, segments: list[Any]) -> int:
    for segment in segments:
        if (
            segment.p_type == "PT_LOAD"
            and address is not None
            and 0 <= address - segment.p_vaddr < segment.p_filesz
        ):
            return int(address - segment.p_vaddr + segment.p_offset)
    raise Unreadable("it has no string table")


def _string(file: IO[bytes], offset: int, size: int) -> str:
    file.seek(min(offset, size))
    text, terminator, _ = file.read(_LONGEST_STRING).partition(b"\0")
    if not (text and terminator):
        raise Unreadable("a name lies outside its string table")
    return text.decode(errors="replace")
