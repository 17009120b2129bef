"""The GPU code in a binary's fatbin section. Only headers are read, and nothing is decompressed.

The section is a run of containers, one for each translation unit, and each is a run of entries.
NVIDIA does not document the format, so whatever is not known here is named and refused.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import IO, NamedTuple

from .. import limits
from ..containers.forward import BLOCK
from ..faults import UnknownFormat, Unreadable

_MAGIC = 0xBA55ED50
_VERSION = 1
_CONTAINER = struct.Struct("<IHHQ")  # magic, version, size of the header, size of the entries
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, size of the header and of the payload, GPU, flags
_USUAL_START = _CONTAINER.pack(_MAGIC, _VERSION, _CONTAINER.size, 0)[:8]
_PADDING_READ = 1024

_PTX, _CUBIN = 1, 2
TILE_IR = "Tile IR"
# As cuobjdump tells them. Only a linker reads the first three.
_OTHER_KINDS = {8: "LTO IR", 32: "an index", 64: "relocatable PTX", 128: TILE_IR}
_SUFFIX_FLAGS = 0x300000
_SUFFIXES = {0: "", 0x100000: "a", 0x200000: "f"}


class Image(NamedTuple):
    target: str  # like 90a
    is_ptx: bool


@dataclass
class GpuCode:
    # How many translation units have each set of images.
    units: Counter[frozenset[Image]] = field(default_factory=Counter)
    other_kinds: set[str] = field(default_factory=set)


class _Container(NamedTuple):
    end: int
    images: frozenset[Image]
    other_kinds: frozenset[str]


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._headers_read = 0
        self._scouted: dict[int, _Container] = {}  # by where they start

    def read(self, sections: Iterable[range]) -> GpuCode:
        """Return the code in those parts of the file."""
        code = GpuCode()
        for section in sections:
            for container in self._containers(section):
                code.other_kinds |= container.other_kinds
                if container.images:
                    code.units[container.images] += 1
        return code

    def scout(self, stop: int) -> None:
        """Read whatever looks like a container up to *stop*, going only forwards.

        That changes no result. It spares `read` from going back once the sections are known.
        """
        start = self._find_container(0, stop)
        while start < stop and self._headers_read < limits.MAX_ENTRIES:
            try:
                self._scouted[start] = self._container(start, stop)
                onwards = self._scouted[start].end
            except Unreadable:
                onwards = max(start + 1, self._file.tell() - BLOCK)
            start = self._find_container(onwards, stop)

    def _find_container(self, position: int, stop: int) -> int:
        """Return where the next one seems to start. They are aligned, so none spans two blocks."""
        if self._read(position, len(_USUAL_START)) == _USUAL_START:
            return position
        for block_start in range(position - position % BLOCK, stop, BLOCK):
            block = self._read(block_start, BLOCK)
            within = max(0, position - block_start)
            # Most blocks have none, which Python finds out a third faster from the right.
            if block.rfind(_USUAL_START, within) >= 0:
                return block_start + block.find(_USUAL_START, within)
        return stop

    def _containers(self, section: range) -> Iterator[_Container]:
        position = section.start
        while position < section.stop:
            container = self._scouted.get(position)
            if container is None or container.end > section.stop:
                position = self._after_padding(position, section.stop)
                if position == section.stop:
                    return
                container = self._container(position, section.stop)
            yield container
            position = container.end

    def _container(self, start: int, stop: int) -> _Container:
        magic, version, header_size, size = self._header(_CONTAINER, start, stop)
        if magic != _MAGIC:
            raise _damaged(start, f"it begins with {magic:#010x}, and not {_MAGIC:#010x}")
        if version != _VERSION:
            raise _unknown(start, f"version, {version}")
        end = start + header_size + size
        if header_size < _CONTAINER.size or end > stop:
            raise _damaged(start, "its sizes do not fit the section")
        return self._entries(start + header_size, end)

    def _entries(self, position: int, stop: int) -> _Container:
        images = set()
        other_kinds = set()
        while position < stop:
            kind, header_size, size, gpu, flags = self._header(_ENTRY, position, stop)
            end = position + header_size + size
            if header_size < _ENTRY.size or end > stop:
                raise _damaged(position, "its sizes do not fit its container")
            if kind in (_PTX, _CUBIN):
                _check_target(position, gpu, flags)
                images.add(_image(kind, gpu, flags & _SUFFIX_FLAGS))
            elif kind in _OTHER_KINDS:
                other_kinds.add(_OTHER_KINDS[kind])
            else:
                raise _unknown(position, f"kind, {kind}")
            position = end
        return _Container(stop, frozenset(images), frozenset(other_kinds))

    def _header(self, layout: struct.Struct, position: int, stop: int) -> tuple[int, ...]:
        self._headers_read += 1
        limits.check_entries("fatbin headers", self._headers_read)
        data = self._read(position, layout.size)
        if len(data) < layout.size or position + layout.size > stop:
            raise _damaged(position, "it is cut short")
        return layout.unpack(data)

    def _after_padding(self, start: int, stop: int) -> int:
        if self._read(start, 1) not in (b"\0", b""):
            return start
        for position in range(start, stop, _PADDING_READ):
            data = self._read(position, min(_PADDING_READ, stop - position))
            if rest := data.lstrip(b"\0"):
                return position + len(data) - len(rest)
        return stop

    def _read(self, position: int, size: int) -> bytes:
        self._file.seek(position)
        return self._file.read(size)


def _check_target(position: int, gpu: int, flags: int) -> None:
    if not 10 <= gpu <= 999:
        raise _unknown(position, f"architecture, {gpu}")
    if flags & _SUFFIX_FLAGS not in _SUFFIXES:
        raise _unknown(position, f"set of flags, {flags:#x}")


@cache  # a library has thousands of entries, and a dozen targets
def _image(kind: int, gpu: int, suffix_flags: int) -> Image:
    return Image(f"{gpu}{_SUFFIXES[suffix_flags]}", is_ptx=kind == _PTX)


def _damaged(position: int, cause: str) -> Unreadable:
    return Unreadable(f"the fatbin header at byte {position:,} is damaged: {cause}")


def _unknown(position: int, what: str) -> UnknownFormat:
    return UnknownFormat(f"the fatbin header at byte {position:,} has an unknown {what}")
