"""The structure of an ELF file: its segments, and the tables that its dynamic segment names."""

import io
import struct
from functools import cached_property, lru_cache
from typing import IO, NamedTuple

# ELFFile, pyelftools' public class, builds its parsers again for each file, which is most of its
# 2 ms. So its structures are used directly, and pyproject.toml bounds its version.
from elftools.construct import ConstructError
from elftools.elf.enums import ENUM_D_TAG_COMMON as TAGS
from elftools.elf.enums import ENUM_P_TYPE_BASE as SEGMENT_TYPES
from elftools.elf.structs import ELFStructs

from ...model.platform import Arch
from .. import decoys, limits
from ..faults import Skip, Unreadable

_ARCHES = {"EM_X86_64": Arch.X86_64, "EM_AARCH64": Arch.AARCH64}
# Plain numbers are unpacked here, since pyelftools would take most of a scan's time for them.
_HEADER = struct.Struct("<20s12xQQ6xHHHHH")
_SEGMENT = struct.Struct("<IIQQ8xQ16x")
_DYNAMIC_ENTRY = struct.Struct("<qQ")
_LAST_TAG = TAGS["DT_NULL"]
_MOST_DYNAMIC_ENTRIES = 4096
_LONGEST_NAME = 1024


class FileHeader(NamedTuple):
    identification: bytes  # up to e_machine
    e_phoff: int
    e_shoff: int
    e_phentsize: int
    e_phnum: int
    e_shentsize: int
    e_shnum: int
    e_shstrndx: int


class Segment(NamedTuple):
    p_type: int
    p_flags: int
    p_offset: int
    p_vaddr: int
    p_filesz: int


class ElfFile:
    """An ELF file, read by its segments as the dynamic linker does: sections may be stripped.

    A table is read only when it is asked for. Ask in the file's order, which spares a compressed
    member another pass.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        self.header = header = self._read_header()
        self.arch = _arch(header.identification)
        end_of_segment_table = header.e_phoff + header.e_phnum * header.e_phentsize
        end_of_section_table = header.e_shoff + header.e_shnum * header.e_shentsize
        self.refuse_if_cut(max(end_of_segment_table, end_of_section_table))
        # Reaching these may inflate a whole library. Python 3.11's cached_property has one lock
        # for all instances, which would stop every other worker meanwhile.
        self._dynamic: dict[int, list[int]] | None = None
        self._strings: bytes | None = None

    def segments(self, kind: str) -> list[Segment]:
        """Return each segment of that type, such as PT_LOAD."""
        number = SEGMENT_TYPES[kind]
        return [Segment._make(row) for row in self._segment_table if row[0] == number]

    def values(self, tag: str) -> list[int]:
        """Return the value of each dynamic entry with that tag, such as DT_NEEDED."""
        if self._dynamic is None:
            self._dynamic = self._read_dynamic()
        return self._dynamic.get(TAGS[tag], [])

    def names(self, tag: str) -> list[str]:
        """Return the string that each dynamic entry with that tag points to."""
        found = []
        for offset in self.values(tag):
            strings = self.strings
            end = strings.find(b"\0", offset, offset + _LONGEST_NAME)
            if end <= offset:
                raise Unreadable("a name lies outside its string table")
            found.append(strings[offset:end].decode(errors="replace"))
        return found

    @property
    def strings(self) -> bytes:
        if self._strings is None:
            addresses, sizes = self.values("DT_STRTAB"), self.values("DT_STRSZ")
            if not (addresses and sizes):
                raise Unreadable("it has no string table")
            self._strings = self.table("string table", addresses[0], sizes[0])
        return self._strings

    def table(self, title: str, address: int, size: int) -> bytes:
        """Return the bytes that are loaded at an address."""
        return self.read(title, self._file_offset(address), size)

    def read(self, title: str, offset: int | None, size: int) -> bytes:
        """Return the bytes at an offset in the file."""
        if offset is None or offset + size > self._size:
            raise Unreadable(f"its {title} lies outside the file")
        limits.check_table(title, size)
        self._file.seek(offset)
        return self._file.read(size)

    def _file_offset(self, address: int) -> int | None:
        for kind, _, offset, start, size in self._segment_table:
            if 0 <= address - start < size and kind == SEGMENT_TYPES["PT_LOAD"]:
                return address - start + offset
        return None

    def _read_dynamic(self) -> dict[int, list[int]]:
        segment = next(iter(self.segments("PT_DYNAMIC")), None)
        if segment is None:
            raise Unreadable("it has no dynamic segment")
        if not segment.p_filesz:
            raise Skip("debug information only")
        count = min(segment.p_filesz // _DYNAMIC_ENTRY.size, _MOST_DYNAMIC_ENTRIES)
        self._file.seek(segment.p_offset)
        values: dict[int, list[int]] = {}
        for tag, value in _DYNAMIC_ENTRY.iter_unpack(self._file.read(count * _DYNAMIC_ENTRY.size)):
            if tag == _LAST_TAG:
                return values
            values.setdefault(tag, []).append(value)
        raise Unreadable("its dynamic segment has no end")

    def _read_header(self) -> FileHeader:
        self._file.seek(0)
        data = self._file.read(_HEADER.size)
        if len(data) < _HEADER.size:
            raise Unreadable("its headers are cut short")
        return FileHeader._make(_HEADER.unpack(data))

    @cached_property
    def _segment_table(self) -> list[tuple[int, ...]]:
        """The fields of each `Segment`."""
        count, step = self.header.e_phnum, self.header.e_phentsize
        size = (count - 1) * step + _SEGMENT.size if count else 0
        table = self.read("table of segments", self.header.e_phoff, size)
        rows = [_SEGMENT.unpack_from(table, index * step) for index in range(count)]
        ends = [offset + size for _, _, offset, _, size in rows if size]
        self.refuse_if_cut(max(ends, default=0))
        return rows

    def refuse_if_cut(self, end: int) -> None:
        if end > self._size:
            raise Unreadable(f"it has {self._size:,} bytes of at least {end:,}")


@lru_cache(maxsize=64)  # all the libraries of one platform begin alike
def _arch(identification: bytes) -> Arch:
    """Return the processor that the first bytes of an ELF file name, or skip or refuse the file."""
    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    invalid = Unreadable("its ELF header is not valid")
    try:
        header = structs.Elf_Ehdr.parse(identification.ljust(_HEADER.size, b"\0"))
    except ConstructError as error:
        raise invalid from error
    width, byte_order = header.e_ident.EI_CLASS, header.e_ident.EI_DATA
    if width == "ELFCLASSNONE" or byte_order == "ELFDATANONE":
        raise invalid
    if width == "ELFCLASS32":
        raise Skip(decoys.THIRTY_TWO_BIT)
    if byte_order == "ELFDATA2MSB" or header.e_machine not in _ARCHES:
        raise Skip(decoys.OTHER_ARCH)
    return _ARCHES[header.e_machine]
