"""A folder: an unpacked installer, an installed toolkit, an environment, or plain libraries."""

import logging
import os
from collections.abc import Container, Iterator
from pathlib import Path

from . import conda_folder, site_packages, tree
from .member import Bundle

log = logging.getLogger(__name__)


def bundles(path: Path, leave_out: Container[str] = ()) -> Iterator[Bundle]:
    name = own_name(path)
    if root := conda_folder.find_environment(path):
        log.info("Reading %s as a conda environment.", root)
        yield from conda_folder.environment(root, name)
    elif conda_folder.is_package(path):
        log.info("Reading %s as an unpacked conda package.", path)
        yield conda_folder.package(path, name)
    elif installed := site_packages.find(path):
        log.info("Reading the wheels that are installed in %s.", installed)
        yield from site_packages.bundles(installed, name)
    else:
        log.info("Reading the files in %s.", path)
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
