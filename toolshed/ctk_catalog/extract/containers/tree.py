"""Walk a folder for its files, without entering decoys."""

import os
from collections.abc import Container, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from ...model import names
from ...model.scan import BROKEN_LINK
from .. import decoys, limits
from ..faults import Skip
from .member import Member, open_file


def members(
    root: Path, prefix: str = "", leave_out: Container[str] = (), enters_decoys: bool = False
) -> Iterator[Member]:
    """Yield each file once, however many links lead to it.

    Paths start at *root*, after *prefix*, so that no folder above it can count as a decoy.
    *leave_out* has the full paths of files and folders that are read as inputs of their own.
    """
    links = Links(root)
    pending = [(os.fspath(root), prefix)]
    while pending:
        folder, folder_path = pending.pop()
        limits.check_depth(folder_path.count("/"))
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            path = folder_path + entry.name
            if entry.path.removeprefix(os.curdir + os.sep) in leave_out:
                continue
            if is_folder(entry):
                if not enters_decoys and decoys.folder_reason(entry.name):
                    yield Member(f"{path}/")
                elif links.is_worth_following(entry):
                    pending.append((entry.path, f"{path}/"))
            elif names.is_library_file(entry.name) and not _is_file(entry):
                yield Member(path, _broken_link)
            elif _is_file(entry) and links.is_worth_following(entry):
                yield Member(path, partial(open_file, entry.path))


def is_folder(entry: os.DirEntry[str]) -> bool:
    # DirEntry.is_dir needs no system call, but raises for a link that loops.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _is_file(entry: os.DirEntry[str]) -> bool:
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()


class Links:
    """The links below a folder, of which only those to elsewhere are followed.

    Nix and Bazel build a toolkit from links to elsewhere. A link within it only repeats.
    """

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._followed = {self._root}

    def is_worth_following(self, entry: os.DirEntry[str] | Path) -> bool:
        if not entry.is_symlink():
            return True
        target = os.readlink(entry)
        if not os.path.dirname(target) and target != os.pardir:
            return False  # a neighbour, as in libcudart.so -> libcudart.so.13
        real = Path(entry).resolve()
        if real.is_relative_to(self._root) or self._root.is_relative_to(real):
            return False
        if real in self._followed and real.is_dir():
            return False
        self._followed.add(real)
        return True


def _broken_link() -> IO[bytes]:
    raise Skip(BROKEN_LINK)
