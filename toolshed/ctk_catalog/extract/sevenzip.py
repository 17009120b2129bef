"""Names in a .7z file, or in the archive behind a Windows installer's stub."""

import struct
import zlib
from typing import IO

import py7zr
from py7zr.archiveinfo import HeaderStreamsInfo
from py7zr.properties import PROPERTY

from .member import Unreadable, check_index, check_limits, clean
from .window import OnRead, window

_MAGIC = b"7z\xbc\xaf\x27\x1c"
_START = struct.Struct("<8xIQQ4x")  # the checksum of what follows it; the header's offset and size
_LONGEST_STUB = 16 * 2**20


def paths(file: IO[bytes], size: int, on_read: OnRead) -> list[str]:
    """py7zr cannot undo the filters that NVIDIA packs with, so names are all that an installer gives."""
    start, header_offset, header_size = _find_archive(file.read(_LONGEST_STUB))
    if (end := start + _START.size + header_offset + header_size) > size:
        raise Unreadable(f"is cut short: it has {size:,} bytes of {end:,}.", "Download it again.")
    check_index(header_size)
    try:
        file.seek(end - header_size)
        if file.read(1) == PROPERTY.ENCODED_HEADER:
            packing = HeaderStreamsInfo.retrieve(
                window(file, end - header_size + 1, header_size - 1, on_read)
            )
            check_index(sum(folder.get_unpack_size() for folder in packing.unpackinfo.folders))
        with py7zr.SevenZipFile(window(file, start, size - start, on_read)) as archive:
            check_limits(len(archive.files))
            return [clean(entry.filename) for entry in archive.files if not entry.is_directory]
    except Unreadable:
        raise
    except Exception as error:  # damage surfaces as nearly any exception
        raise Unreadable(
            f"is a damaged or encrypted 7z archive ({type(error).__name__}).", "Download it again."
        ) from error


def _find_archive(head: bytes) -> tuple[int, int, int]:
    """The stub's own code holds the signature too; the true one is followed by a matching checksum."""
    start = head.find(_MAGIC)
    while 0 <= start <= len(head) - _START.size:
        checksum, header_offset, header_size = _START.unpack_from(head, start)
        if zlib.crc32(head[start + 12 : start + _START.size]) == checksum:
            return start, header_offset, header_size
        start = head.find(_MAGIC, start + 1)
    raise Unreadable(
        "holds no 7z archive: it is cut short, or not a toolkit installer.",
        "Download the local installer.",
    )
