"""From the paths on a command line to packages of binaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import Error
from ..extract import containers, jobs
from ..extract.containers.member import Member, open_file
from ..extract.faults import Skip, Unreadable, naming
from ..extract.wildcards import expand
from ..model.catalog import Catalog
from ..model.scan import Skipped
from .package import Built, Package, untagged_cuda_names, without_hash
from .reading import Archive, Folder, Input, contents_of

_WHAT_TO_PASS = "Pass a wheel, an ELF or PE file, or a folder."


@dataclass(frozen=True)
class Found:
    packages: list[Package]
    skipped: list[Skipped]
    without_binaries: list[Path]  # whole inputs

    def linked_names(self) -> set[str]:
        """Return the names of all that the binaries link, as they were before any bundling."""
        linked: set[str] = set()
        for package in self.packages:
            for binary in package.binaries:
                linked.update(map(without_hash, binary.contents.needed))
        return linked

    def untagged_cuda_names(self) -> set[str]:
        symbols: set[str] = set()
        for package in self.packages:
            for binary in package.binaries:
                symbols.update(untagged_cuda_names(binary.contents))
        return symbols


def read(arguments: Sequence[str], catalog: Catalog) -> Found:
    """Read every input. One that is missing or damaged fails them all."""
    paths = _distinct_paths(arguments)
    loose = Package()
    folders: list[Folder] = []
    archives: list[Archive] = []
    empty = []
    for path in paths:
        prefix = f"{path.as_posix()}/" if len(paths) > 1 else ""
        with naming(path):
            if path.is_dir():
                folders.append(Folder(path, prefix, catalog))
                wheels = folders[-1].read()
                archives += wheels
                if not (wheels or folders[-1].binaries):
                    empty.append(path)
            elif binary := _single(path, catalog):
                loose.binaries.append(binary)
            else:
                archives.append(Archive(path, prefix, catalog))
    _read_side_by_side(archives)
    empty += [archive.path for archive in archives if not archive.binaries]
    found = _gathered(loose, [*folders, *archives], empty)
    # A wheel of pure Python is in order. Anything else without a binary is the wrong path.
    is_a_wheel = any(package.metadata for package in found.packages)
    is_pure = is_a_wheel and not any(each.is_damaged for each in found.skipped)
    if not (is_pure or any(package.binaries for package in found.packages)):
        examples = [f"Skipped: {each.path} ({each.reason})." for each in found.skipped[:3]]
        raise Error(f"{paths[0]} holds no binary to audit.", *examples, _WHAT_TO_PASS)
    return found


def _distinct_paths(arguments: Sequence[str]) -> list[Path]:
    paths: dict[Path, Path] = {}
    for argument in arguments:
        for path in expand(argument):
            paths.setdefault(path.resolve(), path)
    return list(paths.values())


def _single(path: Path, catalog: Catalog) -> Built | None:
    """Read a file that was given by itself. Return None if it is an archive."""
    if not path.is_file():
        raise Unreadable("is not a regular file.", _WHAT_TO_PASS)
    member = Member(path.name, partial(open_file, str(path)))
    try:
        contents = contents_of(member, catalog, is_alone=True)
    except Skip as skip:
        raise Unreadable(f"cannot be audited: it is {skip}.", _WHAT_TO_PASS) from skip
    if contents:
        return Built(path.as_posix(), path.as_posix(), contents)
    if containers.recognise(path).lists_names_only:
        raise Unreadable("is no binary, and no archive that can be unpacked.", _WHAT_TO_PASS)
    return None


def _read_side_by_side(archives: list[Archive]) -> None:
    shares = []
    for archive in archives:
        shares += [archive.read] * archive.workers
    if shares:
        jobs.run(shares, "Reading")


def _gathered(loose: Package, inputs: list[Input], empty: list[Path]) -> Found:
    found = Found([loose], [], empty)
    for each in inputs:
        found.packages.extend(each.packages())
        found.skipped.extend(sorted(each.skipped))
    return found
