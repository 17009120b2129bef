"""Open any input, on any host, and yield its members.

A format is one row in FORMATS and one module here. The module has a function
`bundles(file: InputFile) -> Iterator[Bundle]`, and is imported only when an input needs it.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from ...model import names
from ..faults import Unreadable
from ..jobs import Advance, unwatched
from . import folder, listing
from .input_file import InputFile
from .member import Bundle, Member


@dataclass(frozen=True)
class Format:
    module: str
    magic: bytes  # a pattern for the file's first 512 bytes
    lists_names_only: bool = False


_LIBRARY = Format("library", magic=b"")  # told by its name, so that a damaged one is reported
_LISTING = Format("listing", magic=rb".", lists_names_only=True)  # text begins with anything
# The first row that matches wins.
FORMATS = (
    Format("zipped", magic=rb"PK"),
    Format("sevenzip", magic=rb"MZ|7z\xbc\xaf", lists_names_only=True),
    Format("makeself", magic=rb"#!"),
    Format("tar", magic=rb"\x1f\x8b|\xfd7zXZ|BZh|.{257}ustar"),
    _LISTING,
)


def recognise(path: Path) -> Format:
    """Return the format of a file."""
    with path.open("rb") as stream:
        start = stream.read(512)
    if not start:
        raise Unreadable("is empty.")
    if names.is_library_file(path.name):
        return _LIBRARY
    return next(each for each in FORMATS if re.match(each.magic, start, re.DOTALL))


def is_archive(path: Path) -> bool:
    """Tell whether a file begins like an archive or an installer."""
    return path.stat().st_size > 0 and recognise(path) not in (_LIBRARY, _LISTING)


def is_listing(path: Path) -> bool:
    """Tell whether a file is the output of `7z l`, whole or not."""
    with path.open("rb") as stream:
        return listing.looks_like_one(stream.read(listing.MOST_BYTES_ABOVE))


def bundles(
    path: Path, advance: Advance = unwatched, leave_out: Container[str] = ()
) -> Iterator[Bundle]:
    """Yield the members of a file or folder, in one bundle for each thing that it holds.

    *leave_out* has the full paths of what is not to be read in a folder.
    """
    if path.is_dir():
        yield from folder.bundles(path, leave_out)
        return
    module = import_module(f".{recognise(path).module}", __name__)
    with path.open("rb") as stream:
        yield from module.bundles(InputFile(path, stream, advance))


def members(path: Path) -> Iterator[Member]:
    """Yield the members of every bundle in a file or folder."""
    for bundle in bundles(path):
        yield from bundle.members
