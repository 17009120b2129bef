"""A listing that arrives through a pipe: `7z l cuda.exe | update-catalog --windows -`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..faults import Unreadable
from . import FORMATS, listing, refusals
from .member import Bundle

# The source of a listing that does not name its archive.
NAMELESS = "stdin"

_HOW = "Pipe a listing into it: `7z l cuda.exe | update-catalog --windows -`."


def bundles(pipe: Path | None) -> Iterator[Bundle]:
    """Read a named pipe, or else standard input."""
    if pipe:
        with pipe.open("rb") as stream:
            data = _read(stream)
    elif sys.stdin is None:
        raise Unreadable("is closed.", _HOW)
    else:
        data = _read(sys.stdin.buffer)
    yield from listing.parse(data, NAMELESS, is_named_by_its_archive=True)


def _read(stream: IO[bytes]) -> bytes:
    if stream.isatty():
        raise Unreadable("is a terminal.", _HOW)
    start = stream.read(512)
    if not start:
        raise Unreadable("is empty.", _HOW)
    refusals.refuse_known(start)
    if any(each.fits(start) for each in FORMATS if each.module != "listing"):
        raise Unreadable("holds an archive, and only a listing can be piped.", "Pass its path.")
    return start + stream.read(listing.MAX_BYTES)
