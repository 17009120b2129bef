"""Members of a tar stream, in one forward pass: a redist archive, or the payload of a .run."""

import bz2
import io
import lzma
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, cast

from isal import igzip, isal_zlib

from .. import names
from .member import CHUNK, MAX_METADATA_BYTES, Member, Unreadable, check_limits, clean, spooled

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
}
_BAD_STREAM = cast(type[Exception], isal_zlib.error)  # its stubs do not say that it is one
_DAMAGE = (
    tarfile.TarError,
    lzma.LZMAError,
    _BAD_STREAM,
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    RecursionError,
)


def members(payload: io.BufferedReader) -> Iterator[Member]:
    start = payload.peek(8)
    decompress = next(
        (opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None
    )
    stream = decompress(payload) if decompress else payload
    with _naming_damage(), stream, tarfile.TarFile(fileobj=stream, tarinfo=_BoundedInfo) as archive:
        for count, entry in enumerate(archive, 1):
            check_limits(count, entry.name, entry.size)
            if entry.isreg():
                # pefile maps its file, so a DLL needs a real one.
                in_place = not decompress and names.system_of(entry.name) == "linux"
                yield Member(clean(entry.name), partial(_open, archive, entry, in_place))
        # tarfile takes a damaged header for the end. Reading on also makes the decompressor check its sum.
        padding = stream.read(CHUNK)
        if not padding or padding.strip(b"\0") or stream.read(1):
            raise tarfile.ReadError("it does not end as a tar archive does")


class _BoundedInfo(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_BoundedInfo":
        entry = super().frombuf(buf, encoding, errors)
        # tarfile reads long names and extended headers into memory, whatever size they claim.
        if entry.size < 0 or (entry.type in b"LKxgX" and entry.size > MAX_METADATA_BYTES):
            raise tarfile.ReadError(f"a header claims {entry.size:,} bytes")
        return entry


@contextmanager
def _open(archive: tarfile.TarFile, entry: tarfile.TarInfo, in_place: bool) -> Iterator[IO[bytes]]:
    def extract() -> IO[bytes]:
        return cast(IO[bytes], archive.extractfile(entry))

    with _naming_damage(), extract() if in_place else spooled(extract) as file:
        yield file


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if (
            isinstance(error, OSError) and error.errno
        ):  # gzip and bz2 report damage as an OSError with no number
            raise
        raise Unreadable(
            f"is cut short or damaged, or is not a plain, gzip, bzip2 or xz tar archive: {error}.",
            "Download it again.",
        ) from error
