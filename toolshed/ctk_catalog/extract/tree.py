"""Members of a folder: an unpacked installer, an installed toolkit, or any folder of libraries."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from .. import names
from . import decoys
from .member import Member, Skip, open_file
from .scan import BROKEN_LINK, VERSION_FILE


def members(root: Path, prefix: str = "") -> Iterator[Member]:
    """Each library once, however many links lead to it. Paths start at *root*, so no folder above it is a decoy."""
    real_root = root.resolve()
    followed = {real_root}
    pending = [(os.fspath(root), prefix)]
    while pending:
        folder, path = pending.pop()
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
            if not (
                is_folder
                or names.is_library_file(entry.name)
                or VERSION_FILE.fullmatch(path + entry.name)
            ):
                continue
            if is_folder and decoys.folder_reason(entry.name):
                yield Member(f"{path}{entry.name}/")
            elif not (is_folder or os.path.isfile(entry)):
                if names.is_library_file(entry.name):
                    yield Member(path + entry.name, _broken_link)
            elif entry.is_symlink() and not _leads_somewhere_new(entry.path, real_root, followed):
                continue
            elif is_folder:
                pending.append((entry.path, f"{path}{entry.name}/"))
            else:
                yield Member(path + entry.name, partial(open_file, entry.path))


def _leads_somewhere_new(link: str, root: Path, followed: set[Path]) -> bool:
    """Nix and Bazel build a toolkit from links to elsewhere; a link within the tree only repeats it."""
    target = os.readlink(link)
    if not os.path.dirname(target) and target != os.pardir:
        return False
    real = Path(link).resolve()
    if (
        real.is_relative_to(root)
        or root.is_relative_to(real)
        or (real in followed and real.is_dir())
    ):
        return False
    followed.add(real)
    return True


def _broken_link() -> IO[bytes]:
    raise Skip(BROKEN_LINK)
