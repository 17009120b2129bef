"""Load the files that a Linux library opens later by bare name, so that it will find them."""

from __future__ import annotations

import _ctypes
import os
import sys
from fnmatch import fnmatchcase

from ._headers import read_header
from ._library import Library
from ._linux import handles
from ._platform import listing

assert sys.platform != "win32"


def load_companions(library: Library, name: str, path: str) -> list[str]:
    """Load the companions beside *path*, and return a warning for each one that does not load.

    That is no error, since the program may never use the part of the library that needs it.
    """
    folder = os.path.dirname(os.path.realpath(path))
    waiting: dict[str, str] = {}  # one path for each SONAME
    for file in _companion_files(library, name, folder):
        companion = os.path.join(folder, file)
        waiting.setdefault(read_header(companion).soname or file, companion)
    for resident in handles(waiting):
        del waiting[resident]
    warnings: list[str] = []
    while waiting:
        _load_with_its_links(next(iter(waiting)), waiting, warnings)
    return [f"{path} is loaded, but its companion {warning}." for warning in warnings]


def _companion_files(library: Library, name: str, folder: str) -> list[str]:
    """Return the companions in *folder*, which may also hold those of the other versions."""
    files = []
    for file in listing(folder):
        if any(fnmatchcase(file, pattern) for pattern in library.companions):
            files.append(file)
    own = [file for file in files if _has_version_of(file, name)]
    if own:
        return own
    for other_name in library.names:
        files = [file for file in files if not _has_version_of(file, other_name)]
    return files


def _has_version_of(file: str, name: str) -> bool:
    return f".so.{name.partition('.so.')[2]}." in f"{file}."


def _load_with_its_links(soname: str, waiting: dict[str, str], warnings: list[str]) -> None:
    """Load one companion after those that it links, which dlopen may find elsewhere or nowhere."""
    path = waiting.pop(soname)
    header = read_header(path)
    for linked in header.needed:
        if linked in waiting:
            _load_with_its_links(linked, waiting, warnings)
    try:
        header.check_whole()
        _ctypes.dlopen(path, os.RTLD_NOW | os.RTLD_LOCAL)
    except OSError as error:
        warnings.append(f"{path} cannot be: {error}")
