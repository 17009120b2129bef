"""A folder: an unpacked installer, an installed toolkit, an environment, or plain libraries."""

import os
from collections.abc import Container, Iterator
from pathlib import Path

from . import conda_folder, site_packages, tree
from .member import Bundle


def bundles(path: Path, leave_out: Container[str] = ()) -> Iterator[Bundle]:
    name = own_name(path)
    if root := conda_folder.find_environment(path):
        yield from conda_folder.environment(root, name)
    elif conda_folder.is_package(path):
        yield conda_folder.package(path, name)
    elif installed := site_packages.find(path):
        yield from site_packages.bundles(installed, name)
    else:
        yield Bundle(name, tree.members(path, leave_out=leave_out))


def is_environment(path: Path) -> bool:
    """Tell whether a folder is read by the metadata of its packages, and not by its files."""
    if not path.is_dir():
        return False
    is_condas = conda_folder.find_environment(path) or conda_folder.is_package(path)
    return bool(is_condas or site_packages.find(path))


def own_name(path: Path) -> str:
    """Return the name of a file or folder, even if it was given as `.`."""
    return os.path.basename(os.path.abspath(path))
