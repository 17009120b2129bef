"""Inflate with isal, which is twice as fast as zlib, on the platforms that have it."""

import gzip
import zipfile
import zlib
from collections.abc import Callable
from importlib.util import find_spec
from typing import IO, Any, cast

from .forward import BLOCK

HAS_ISAL = find_spec("isal") is not None  # it has no wheel for Windows on Arm

open_gzip: Callable[[IO[bytes]], Any] = gzip.open
INFLATE_ERROR: type[Exception] = zlib.error
if HAS_ISAL:
    from isal import igzip, igzip_lib

    open_gzip = igzip.open
    INFLATE_ERROR = cast(type[Exception], igzip_lib.IsalError)  # its stubs omit its base


class Inflating:
    """Reads a zip member through isal, since zipfile takes no other inflater than zlib.

    As in zipfile, the checksum is compared when the end is reached.
    """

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
        except INFLATE_ERROR as error:
            raise zipfile.BadZipFile(f"{self._entry.filename} does not inflate") from error
        if is_hungry and not (packed or piece or self._inflater.eof):
            raise EOFError
        return piece
