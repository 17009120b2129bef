"""A zip file: a wheel, or a Windows redist archive."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from ...model.binary import Layout
from ...model.scan import Skipped
from ...text import decode
from .. import limits, wheels
from ..faults import DOWNLOAD_AGAIN, Unreadable
from .input_file import InputFile
from .member import Bundle, Member, clean, spooled

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,  # how zipfile reports encryption and unknown methods
    ValueError,
    OverflowError,
)


def bundles(file: InputFile) -> Iterator[Bundle]:
    with _naming_damage(), zipfile.ZipFile(file.window()) as archive:
        limits.check_count(len(archive.infolist()))
        for entry in archive.infolist():
            limits.check_member(entry.filename, entry.file_size)
        metadata = _wheel_metadata(archive)
        if metadata is None:
            layout = Layout.WHEEL if file.name.endswith(".whl") else Layout.TOOLKIT
            yield Bundle(file.name, _members(archive), layout)
        elif wheels.is_nvidias(metadata):
            yield Bundle(file.name, _members(archive), Layout.WHEEL, wheel_metadata=metadata)
        else:
            skipped = Skipped(file.name, "it is another project's wheel", may_be_an_input=True)
            yield Bundle(file.name, skipped=(skipped,))


def _wheel_metadata(archive: zipfile.ZipFile) -> str | None:
    for name in archive.namelist():
        if _METADATA.fullmatch(name):
            with archive.open(name) as stream:
                return decode(stream.read(limits.MAX_METADATA_BYTES))
    return None


def _members(archive: zipfile.ZipFile) -> Iterator[Member]:
    for entry in archive.infolist():
        if not entry.filename.endswith("/"):
            yield Member(clean(entry.filename), partial(_open, archive, entry))


@contextmanager
def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with _naming_damage(), spooled(partial(archive.open, entry)) as file:
        yield file


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = str(error) or "it ends early"
        raise Unreadable(f"is a cut or damaged zip file: {cause}.", DOWNLOAD_AGAIN) from error
