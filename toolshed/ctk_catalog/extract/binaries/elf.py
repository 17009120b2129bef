"""Read a shared object's SONAME, architecture and link dependencies."""

import io
import re
import struct
from functools import cache
from typing import IO, Any, NamedTuple

# ELFFile, pyelftools' public class, builds its parsers again for each file, which is most of its
# 2 ms. So its structures are used directly, and pyproject.toml bounds its version.
from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.enums import ENUM_D_TAG_COMMON as TAGS
from elftools.elf.structs import ELFStructs

from ...model.platform import Arch
from .. import decoys
from ..faults import Skip, Unreadable
from .header import Header

_ARCHES = {"EM_X86_64": Arch.X86_64, "EM_AARCH64": Arch.AARCH64}
_SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread|util|gcc_s|stdc\+\+)|ld-linux.*)\.so[.0-9]*")
_DYNAMIC_ENTRY = struct.Struct("<qQ")
_MOST_DYNAMIC_ENTRIES = 4096
_LONGEST_STRING = 1024


class _DynamicEntry(NamedTuple):
    tag: int
    value: int


def read(file: IO[bytes]) -> Header:
    """Go by the segments, as the dynamic linker does: section headers may have been stripped."""
    size = file.seek(0, io.SEEK_END)
    try:
        header = _file_header(file, size)
        segments = _segments(file, header, size)
    except ELFError as error:
        raise Unreadable("its headers are cut short") from error
    entries = _dynamic_entries(file, segments)
    string_table = _file_offset(dict(entries).get(TAGS["DT_STRTAB"]), segments)

    def strings(tag_name: str) -> list[str]:
        offsets = [entry.value for entry in entries if entry.tag == TAGS[tag_name]]
        return [_string(file, min(string_table + offset, size)) for offset in offsets]

    sonames = strings("DT_SONAME")
    needed = tuple(name for name in strings("DT_NEEDED") if not _SYSTEM_LIBRARY.fullmatch(name))
    return Header(sonames[0] if sonames else None, _ARCHES[header.e_machine], needed)


@cache
def _structs() -> ELFStructs:
    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


def _file_header(file: IO[bytes], size: int) -> Any:
    header = struct_parse(_structs().Elf_Ehdr, file, 0)
    width, byte_order = header.e_ident.EI_CLASS, header.e_ident.EI_DATA
    is_known_width = width in ("ELFCLASS32", "ELFCLASS64")
    if not is_known_width or byte_order not in ("ELFDATA2LSB", "ELFDATA2MSB"):
        raise Unreadable("its ELF header is not valid")
    if width == "ELFCLASS32":
        raise Skip(decoys.THIRTY_TWO_BIT)
    if byte_order == "ELFDATA2MSB" or header.e_machine not in _ARCHES:
        raise Skip(decoys.OTHER_ARCH)
    end_of_segment_table = header.e_phoff + header.e_phnum * header.e_phentsize
    end_of_section_table = header.e_shoff + header.e_shnum * header.e_shentsize
    _refuse_if_cut(size, max(end_of_segment_table, end_of_section_table))
    return header


def _segments(file: IO[bytes], header: Any, size: int) -> list[Any]:
    segments = []
    for index in range(header.e_phnum):
        offset = header.e_phoff + index * header.e_phentsize
        segments.append(struct_parse(_structs().Elf_Phdr, file, offset))
    ends = [segment.p_offset + segment.p_filesz for segment in segments if segment.p_filesz]
    _refuse_if_cut(size, max(ends, default=0))
    return segments


def _refuse_if_cut(size: int, end: int) -> None:
    if end > size:
        raise Unreadable(f"it has {size:,} bytes of at least {end:,}")


def _dynamic_entries(file: IO[bytes], segments: list[Any]) -> list[_DynamicEntry]:
    dynamic = next((segment for segment in segments if segment.p_type == "PT_DYNAMIC"), None)
    if dynamic is None:
        raise Unreadable("it has no dynamic segment")
    if not dynamic.p_filesz:
        raise Skip("debug information only")
    count = min(dynamic.p_filesz // _DYNAMIC_ENTRY.size, _MOST_DYNAMIC_ENTRIES)
    file.seek(dynamic.p_offset)
    entries: list[_DynamicEntry] = []
    for tag, value in _DYNAMIC_ENTRY.iter_unpack(file.read(count * _DYNAMIC_ENTRY.size)):
        if tag == TAGS["DT_NULL"]:
            return entries
        entries.append(_DynamicEntry(tag, value))
    raise Unreadable("its dynamic segment has no end")


def _file_offset(address: int | None, segments: list[Any]) -> int:
    if address is not None:
        for segment in segments:
            if segment.p_type == "PT_LOAD" and 0 <= address - segment.p_vaddr < segment.p_filesz:
                return int(address - segment.p_vaddr + segment.p_offset)
    raise Unreadable("it has no string table")


def _string(file: IO[bytes], offset: int) -> str:
    file.seek(offset)
    text, terminator, _ = file.read(_LONGEST_STRING).partition(b"\0")
    if not (text and terminator):
        raise Unreadable("a name lies outside its string table")
    return text.decode(errors="replace")
