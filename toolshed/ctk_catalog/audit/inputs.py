"""From the paths on a command line to distributions of binaries."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..errors import Error
from ..extract import containers, jobs
from ..extract.containers.member import Member, open_file
from ..extract.faults import Skip, Unreadable, naming
from ..extract.wildcards import expand
from ..model.catalog import Catalog
from ..text import listed
from .distribution import BinaryFile, Distribution
from .reading import ArchiveInput, FolderInput, contents_of

_WHAT_TO_PASS = "Pass a wheel, an ELF or PE file, or a folder."
_MOST_NAMED = 3


def read(arguments: Sequence[str], catalog: Catalog) -> list[Distribution]:
    """Read every input. One that is missing or damaged fails them all."""
    paths = _distinct_paths(arguments)
    loose: list[BinaryFile] = []
    archives: list[ArchiveInput] = []
    found: list[Distribution] = []
    for path in paths:
        prefix = f"{path.as_posix()}/" if len(paths) > 1 else ""
        with naming(path):
            if path.is_dir():
                folder = FolderInput(path, prefix, catalog)
                wheels = folder.read()
                archives += wheels
                found += folder.distributions() or ([] if wheels else [Distribution(str(path))])
            elif binary := _single(path, catalog):
                loose.append(binary)
            else:
                archives.append(ArchiveInput(path, prefix, catalog))
    _read_side_by_side(archives)
    if loose:
        found.insert(0, Distribution(listed([each.file for each in loose], _MOST_NAMED), loose))
    for archive in archives:
        found += archive.distributions()
    _refuse_if_empty(found, paths[0])
    return found


def _refuse_if_empty(found: list[Distribution], path: Path) -> None:
    """Refuse a run that found no binary, which means a wrong path, unless it is a pure wheel."""
    skipped = sorted(each for distribution in found for each in distribution.skipped)
    is_pure = any(each.metadata for each in found) and not any(each.is_damaged for each in skipped)
    if not (is_pure or any(each.binaries for each in found)):
        examples = [f"Skipped: {each.path} ({each.reason})." for each in skipped[:_MOST_NAMED]]
        raise Error(f"{path} holds no binary to audit.", *examples, _WHAT_TO_PASS)


def _distinct_paths(arguments: Sequence[str]) -> list[Path]:
    paths: dict[Path, Path] = {}
    for argument in arguments:
        for path in expand(argument):
            paths.setdefault(path.resolve(), path)
    return list(paths.values())


def _single(path: Path, catalog: Catalog) -> BinaryFile | None:
    """Read a file that was given by itself. Return None if it is an archive."""
    if not path.is_file():
        raise Unreadable("is not a regular file.", _WHAT_TO_PASS)
    member = Member(path.name, partial(open_file, str(path)))
    try:
        contents = contents_of(member, catalog, is_alone=True)
    except Skip as skip:
        raise Unreadable(f"cannot be audited: it is {skip}.", _WHAT_TO_PASS) from skip
    if contents:
        return BinaryFile(path.as_posix(), path.as_posix(), contents)
    if containers.recognise(path).lists_names_only:
        raise Unreadable("is no binary, and no archive that can be unpacked.", _WHAT_TO_PASS)
    return None


def _read_side_by_side(archives: list[ArchiveInput]) -> None:
    shares = []
    for archive in archives:
        shares += [archive.read] * archive.workers
    if shares:
        jobs.run(shares, "Reading")
