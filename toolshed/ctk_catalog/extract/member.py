"""What every container yields, and the limits on it."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO, NamedTuple

# Bounds on the time and disk that a damaged or crafted archive can take.
MAX_MEMBERS = 100_000
MAX_MEMBER_BYTES = 4 * 2**30
MAX_INDEX_BYTES = 16 * 2**20
MAX_METADATA_BYTES = 4 * 2**20
CHUNK = 2**20


class Member(NamedTuple):
    path: str  # relative, with forward slashes; a folder that was not walked ends in one
    # Gives a seekable file, until the next member is asked for. None where the container lists names only.
    open: Callable[[], AbstractContextManager[IO[bytes]]] | None = None


class Header(NamedTuple):
    """What a library says about itself."""

    soname: str | None
    arch: str
    needed: tuple[str, ...]


class Skip(Exception):
    """This member is not a library to record; the argument is the reason."""


class Unreadable(Exception):
    """The input cannot be trusted. The arguments complete a sentence that begins with its name, then give the fix."""


def check_limits(count: int, name: str = "", size: int = 0) -> None:
    if count > MAX_MEMBERS:
        raise Unreadable(f"has more than {MAX_MEMBERS:,} members, which is the limit.")
    if size > MAX_MEMBER_BYTES:
        raise Unreadable(f"has a member, {name}, over the limit of {MAX_MEMBER_BYTES >> 30} GB.")


def check_index(size: int) -> None:
    """zipfile and py7zr parse an archive's whole list of members before they tell how many there are."""
    if size > MAX_INDEX_BYTES:
        raise Unreadable(f"has a list of members over the limit of {MAX_INDEX_BYTES >> 20} MB.")


def clean(path: str) -> str:
    """A member's path as the archive or listing spelt it, made relative and free of `..`."""
    return "/".join(
        part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")
    )


def open_file(path: str) -> IO[bytes]:
    return open(path, "rb")


@contextmanager
def spooled(open_stream: Callable[[], AbstractContextManager[IO[bytes]]]) -> Iterator[IO[bytes]]:
    """Inflate once, into a file with no name: the readers seek, and each seek back would inflate it all again."""
    with open_stream() as stream, tempfile.TemporaryFile() as spool:
        shutil.copyfileobj(stream, spool, CHUNK)
        spool.seek(0)
        yield spool
