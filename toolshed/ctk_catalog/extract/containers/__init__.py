"""Open any input, on any host, and yield its members.

A format is one row in FORMATS and one module here. The module has a function
`bundles(file: InputFile) -> Iterator[Bundle]`, and is imported only when an input needs it.
A kind of file that is only to be refused is one row in refusals.py.
"""

import logging
import re
from collections.abc import Container, Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ...model import names
from ...model.package import redist_named
from .. import decoys
from ..faults import UnknownFormat, Unreadable
from ..jobs import Advance, unwatched
from . import refusals, tree
from .input_file import InputFile
from .member import Bundle, Member

log = logging.getLogger(__name__)


class Format(NamedTuple):
    module: str
    title: str
    magic: bytes  # a pattern for the file's first 512 bytes
    lists_names_only: bool = False

    def fits(self, start: bytes) -> bool:
        return re.match(self.magic, start, re.DOTALL) is not None


_LIBRARY = Format(
    "library", "a library", magic=b""
)  # told by its name, so that a damaged one is reported
_LISTING = Format(
    "listing", "a listing", magic=rb".", lists_names_only=True
)  # text begins with anything
# The first row that matches wins.
FORMATS = (
    Format("conda", "a conda package", magic=rb"PK.{28}(metadata\.json|pkg-|info-)|BZh"),
    Format("zipped", "a wheel or zip file", magic=rb"PK"),
    Format("deb", "a deb", magic=rb"!<arch>\ndebian-binary"),
    Format(
        "sevenzip",
        "a Windows installer or 7z archive",
        magic=rb"MZ|7z\xbc\xaf",
        lists_names_only=True,
    ),
    Format("makeself", "a Linux installer", magic=rb"#!"),
    Format(
        "tar", "a tar archive", magic=rb"\x1f\x8b|\xfd7zXZ|\x28\xb5\x2f\xfd|P\*M\x18|.{257}ustar"
    ),
    _LISTING,
)


def recognise(path: Path) -> Format:
    """Return the format of a file, or raise an error that says what it is instead."""
    with path.open("rb") as stream:
        start = stream.read(512)
        stream.seek(max(0, path.stat().st_size - refusals.LAST_ZIP_RECORD))
        refusals.refuse_last_volume(stream.read(refusals.LAST_ZIP_RECORD))
    if not start:
        raise Unreadable("is empty.")
    refusals.refuse_known(start)
    if names.is_library_file(path.name):
        return _LIBRARY
    return next(each for each in FORMATS if each.fits(start))


def is_archive(path: Path) -> bool:
    """Tell whether a file begins like an archive or an installer."""
    try:
        return recognise(path) not in (_LIBRARY, _LISTING)
    except Unreadable as error:
        return isinstance(error, UnknownFormat)


def is_listing(path: Path) -> bool:
    """Tell whether a file is the output of `7z l`, whole or not."""
    from . import listing

    with path.open("rb") as stream:
        return listing.looks_like_one(stream.read(listing.MOST_BYTES_ABOVE))


def bundles(
    path: Path, advance: Advance = unwatched, leave_out: Container[str] = ()
) -> Iterator[Bundle]:
    """Yield the members of a file or folder, in one bundle for each thing that it holds.

    *leave_out* has the full paths of what is not to be read in a folder.
    """
    from . import folder

    name = folder.own_name(path)
    package = redist_named(name)
    if package and (reason := decoys.package_reason(package.project)):
        yield Bundle.skipping(name, reason)
        return
    if path.is_dir():
        yield from folder.bundles(path, leave_out)
        return
    yield from _bundles_in_file(path, advance)


def members(path: Path) -> Iterator[Member]:
    """Yield the members of every bundle in a file or folder."""
    for bundle in bundles(path):
        yield from bundle.members


def every_member(path: Path, advance: Advance = unwatched) -> Iterator[Member]:
    """Yield all that a file or folder holds, whoever made it, and decoys too."""
    if path.is_dir():
        yield from tree.members(path, enters_decoys=True)
        return
    for bundle in _bundles_in_file(path, advance):
        yield from bundle.members
        yield from bundle.set_aside


def _bundles_in_file(path: Path, advance: Advance) -> Iterator[Bundle]:
    form = recognise(path)
    log.info("Reading %s as %s.", path, form.title)
    module = import_module(f".{form.module}", __name__)
    with path.open("rb") as stream:
        yield from module.bundles(InputFile(path, stream, advance))
