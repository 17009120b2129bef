"""Members of a zip file: a wheel, or a Windows redist archive."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from .member import Member, Unreadable, check_limits, clean, spooled

# RuntimeError is how zipfile reports encryption and unknown methods.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
)


@contextmanager
def opened(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            for count, entry in enumerate(archive.infolist(), 1):
                check_limits(count, entry.filename, entry.file_size)
            yield archive
    except _DAMAGE as error:
        raise Unreadable(
            f"is a cut or damaged zip file: {str(error) or 'it ends early'}.", "Download it again."
        ) from error


def members(archive: zipfile.ZipFile) -> Iterator[Member]:
    for entry in archive.infolist():
        if not entry.filename.endswith("/"):
            yield Member(clean(entry.filename), partial(spooled, partial(archive.open, entry)))
