"""What can be wrong with an input or with one of its members."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import Error

DOWNLOAD_AGAIN = "Download it again."


class Skip(Exception):
    """This member is not a library to record. The argument is the reason."""


class Unreadable(Exception):
    """The input cannot be trusted.

    The first argument completes a sentence that begins with the input's name. A second is the fix.
    """


class UnknownFormat(Unreadable):
    """The input is whole for all we know, but of a kind that is not read."""


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put the input's name at the start of whatever goes wrong with it."""
    try:
        yield
    except Unreadable as error:
        raise Error(f"{path} {error.args[0]}", *error.args[1:]) from error
    except OSError as error:
        cause = error.strerror or error
        raise Error(f"{error.filename or path} cannot be read: {cause}.") from error
