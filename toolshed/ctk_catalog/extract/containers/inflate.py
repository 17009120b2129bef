"""Inflate a zip member with isal, twice as fast as zipfile, which takes no other inflater."""

import zipfile
from typing import IO, cast

from isal import igzip_lib

from .forward import BLOCK

ISAL_ERROR = cast(type[Exception], igzip_lib.IsalError)  # its stubs do not say that it is one


class Inflating:
    """As in zipfile, the checksum is compared when the end is reached."""

    def __init__(self, packed: IO[bytes], entry: zipfile.ZipInfo) -> None:
        self._packed = packed
        self._entry = entry
        # This form is bare deflate, of which isal computes gzip's checksum, and zip's is the same.
        self._inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP_NO_HDR)

    def read(self, size: int) -> bytes:
        piece = b""
        while not (piece or self._inflater.eof):
            piece = self._next_piece(size)
        if self._inflater.eof and self._inflater.crc != self._entry.CRC:
            raise zipfile.BadZipFile(f"Bad CRC-32 for file {self._entry.filename!r}")
        return piece

    def close(self) -> None:
        self._packed.close()

    def _next_piece(self, size: int) -> bytes:
        is_hungry = self._inflater.needs_input
        packed = self._packed.read(BLOCK) if is_hungry else b""
        try:
            piece = self._inflater.decompress(packed, size)
        except ISAL_ERROR as error:
            raise zipfile.BadZipFile(f"{self._entry.filename} does not inflate") from error
        if is_hungry and not (packed or piece or self._inflater.eof):
            raise EOFError
        return piece
