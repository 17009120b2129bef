"""A .7z file, or the archive behind a Windows installer's stub.

py7zr cannot undo the filters that NVIDIA packs with, so names are all that an installer gives.
"""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import py7zr

# py7zr's public API cannot tell how large a packed list of members is without unpacking it.
# pyproject.toml bounds its version for the sake of these two names.
from py7zr.archiveinfo import HeaderStreamsInfo
from py7zr.properties import PROPERTY

from .. import limits
from ..faults import DOWNLOAD_AGAIN, Unreadable
from .input_file import InputFile
from .listing import listed
from .member import Bundle, clean

_MAGIC = b"7z\xbc\xaf\x27\x1c"
_START = struct.Struct("<8xIQQ4x")  # the checksum of what follows it; the index's offset and size
_LONGEST_STUB = 16 * 2**20


class _ArchiveOffsets(NamedTuple):
    """Where the archive and its index, the list of members, lie in the file."""

    start: int
    index_start: int
    index_size: int


def bundles(file: InputFile) -> Iterator[Bundle]:
    place = _find_archive(file.read(0, _LONGEST_STUB))
    end = place.index_start + place.index_size
    if end > file.size:
        raise Unreadable(f"is cut short: it has {file.size:,} bytes of {end:,}.", DOWNLOAD_AGAIN)
    try:
        paths = _paths(file, place)
    except Unreadable:
        raise
    except Exception as error:  # damage surfaces as nearly any exception
        cause = f"is a damaged or encrypted 7z archive ({type(error).__name__})."
        raise Unreadable(cause, DOWNLOAD_AGAIN) from error
    yield listed(file.name, file.name, paths)


def _paths(file: InputFile, place: _ArchiveOffsets) -> list[str]:
    limits.check_index(place.index_size)
    index = file.window(place.index_start, place.index_size)
    if index.read(1) == PROPERTY.ENCODED_HEADER:
        packing = HeaderStreamsInfo.retrieve(index)
        limits.check_index(sum(each.get_unpack_size() for each in packing.unpackinfo.folders))
    with py7zr.SevenZipFile(file.window(place.start)) as archive:
        limits.check_count(len(archive.files))
        return [clean(entry.filename) for entry in archive.files if not entry.is_directory]


def _find_archive(head: bytes) -> _ArchiveOffsets:
    """Return where the 7z archive lies behind an installer's stub.

    The stub's own code holds the signature too. The true one has a matching checksum.
    """
    start = head.find(_MAGIC)
    while 0 <= start <= len(head) - _START.size:
        checksum, index_offset, index_size = _START.unpack_from(head, start)
        if zlib.crc32(head[start + 12 : start + _START.size]) == checksum:
            return _ArchiveOffsets(start, start + _START.size + index_offset, index_size)
        start = head.find(_MAGIC, start + 1)
    raise Unreadable(
        "holds no 7z archive: it is cut short, or not a toolkit installer.",
        "Download the local installer.",
    )
