"""Recognise an input by its first bytes, on any host, and scan it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from .. import names, releases
from ..errors import Error
from . import listing, tree, wheels, zipped
from .jobs import Advance
from .member import Member, Unreadable, open_file
from .scan import Scan, scan
from .window import window

_TAR = re.compile(rb"\x1f\x8b|\xfd7zXZ|BZh|.{257}ustar", re.DOTALL)


def read(path: Path, advance: Advance = lambda fraction: None) -> list[Scan]:
    """One scan, or one for each archive in a listing or wheel in site-packages, with the release its contents give."""
    with naming(path):
        if path.is_dir():
            scans = _folder(path)
        else:
            with path.open("rb") as file:
                scans = _file(path, file, advance)
    return [replace(each, path=str(path)) for each in scans]


def toolkit(wheel: Path) -> wheels.Toolkit:
    with naming(wheel), wheel.open("rb") as file, zipped.opened(file) as archive:
        return wheels.Toolkit.parse(wheels.metadata(archive) or "")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the input's name at the start of what went wrong with it."""
    try:
        yield
    except Unreadable as error:
        raise Error(f"{path} {error.args[0]}", *error.args[1:]) from error
    except OSError as error:
        raise Error(
            f"{error.filename or path} cannot be read: {error.strerror or error}."
        ) from error


def own_name(path: Path) -> str:
    return os.path.basename(os.path.abspath(path))


def _folder(path: Path) -> list[Scan]:
    if (site_packages := wheels.site_packages(path)) is None:
        return [scan(own_name(path), tree.members(path))]
    toolkits = wheels.installed_toolkits(site_packages)
    return [
        replace(
            scan(owner or own_name(path), members, in_wheel=True),
            releases=tuple(
                toolkit.release for toolkit in toolkits if owner and toolkit.has_pinned(owner)
            ),
        )
        for owner, members in wheels.installed(site_packages)
    ]


def _file(path: Path, file: IO[bytes], advance: Advance) -> list[Scan]:
    name, size = path.name, path.stat().st_size

    def on_read(count: int) -> None:
        advance(count / size)

    start = file.read(512)
    file.seek(0)
    if not start:
        raise Unreadable("is empty.")
    if names.is_library_file(name):
        return [scan(name, [Member(name, partial(open_file, str(path)))])]
    if start.startswith(b"PK"):
        return [_zip(name, window(file, 0, size, on_read))]
    if start.startswith((b"MZ", b"7z\xbc\xaf")):
        from . import sevenzip

        return [_listed(name, sevenzip.paths(file, size, on_read), name)]
    if start.startswith(b"#!"):
        from . import makeself

        return [scan(name, makeself.members(file, size, on_read))]
    if _TAR.match(start):
        from . import tar

        return [scan(name, tar.members(window(file, 0, size, on_read)))]
    archives = list(listing.archives(file))
    # Where one file lists several releases, its own name can speak for none of them.
    several = len({releases.in_name(archive) for archive, _ in archives} - {None}) > 1
    return [_listed(archive if several else name, paths, archive) for archive, paths in archives]


def _zip(name: str, file: IO[bytes]) -> Scan:
    with zipped.opened(file) as archive:
        metadata = wheels.metadata(archive)
        if metadata is not None and not wheels.is_nvidias(metadata):
            return Scan(name, (), (), ((name, "another project's wheel"),))
        return scan(
            name, zipped.members(archive), in_wheel=metadata is not None or name.endswith(".whl")
        )


def _listed(source: str, paths: list[str], archive_name: str) -> Scan:
    is_wheel = archive_name.endswith(".whl") or any(path.startswith("nvidia/") for path in paths)
    return scan(source, map(Member, paths), in_wheel=is_wheel, archive_name=archive_name)
