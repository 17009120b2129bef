"""A folder: an unpacked installer, an installed toolkit, site-packages, or plain libraries."""

import os
from collections.abc import Container, Iterator
from pathlib import Path

from . import site_packages, tree
from .member import Bundle


def bundles(path: Path, leave_out: Container[str] = ()) -> Iterator[Bundle]:
    if installed := site_packages.find(path):
        yield from site_packages.bundles(installed, own_name(path))
    else:
        yield Bundle(own_name(path), tree.members(path, leave_out=leave_out))


def is_environment(path: Path) -> bool:
    """Tell whether a folder holds installed packages, each of which is read by itself."""
    return path.is_dir() and site_packages.find(path) is not None


def own_name(path: Path) -> str:
    """Return the name of a file or folder, even if it was given as `.`."""
    return os.path.basename(os.path.abspath(path))
