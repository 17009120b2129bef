"""Which CUDA majors a file may belong to. One rule serves libraries and artifacts.

Evidence shows what a major ships, never what it lacks, and begins at some major. So a name is
ruled out for a major only where that major was seen to use another one.
"""

from __future__ import annotations

import os
import sys

from ._layout import (
    PLAIN_FOLDERS,
    above,
    below,
    conda_package,
    listing,
    toolkit_folders,
    toolkit_root,
    wheel_location,
    wheels_of_file,
)
from ._places import INSTALL_FOLDER, PROGRAM_FILES, ROOT_VARIABLE, SearchPlace, confining_toolkit
from ._types import LoaderCatalog, LoaderEntry, Majors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator

_VERSION_FILES = ("version.json", "builds/version.json", "CUDAToolkit/version.json")
_PLAUSIBLE_MAJORS = range(10, 30)  # as the number of a folder, which the 64 of x86_64 is not
if sys.platform == "win32":
    _LIBRARY_FOLDERS = PLAIN_FOLDERS
else:  # Debian's toolkit has /usr as its root
    _LIBRARY_FOLDERS = (*PLAIN_FOLDERS, f"lib/{os.uname().machine}-linux-gnu")


def majors_of_copy(
    catalog: LoaderCatalog,
    entry: LoaderEntry,
    name: str,
    linked_names: list[str],
    locations: Iterable[tuple[str, str]],
    place: SearchPlace,
) -> Majors:
    """Return the majors that a copy may belong to, narrowed by one clue after another.

    *locations* has the folder and file name under which it really lies, and those of its link.
    """
    majors = majors_of_name(catalog, name) if entry.is_library else ()
    linked: Majors = ()
    for of_link in sorted(majors_of_name(catalog, each) for each in linked_names):
        linked = _narrowed(linked, of_link)  # so of two that disagree, the older wins
    if linked:  # which is proof, and so outranks the name
        majors = _common(majors, linked) or linked
    clues = (clue for each in locations for clue in _clues(catalog, entry, *each, place))
    while len(majors) != 1 and (clue := next(clues, None)) is not None:
        majors = _narrowed(majors, clue)
    if entry.in_toolkit:  # with no sign of an older toolkit, it is taken for one that is known
        majors = _common(majors, catalog.majors) or majors
    return majors or place.majors


def _clues(
    catalog: LoaderCatalog, entry: LoaderEntry, folder: str, file: str, place: SearchPlace
) -> Iterator[Collection[int]]:
    """Yield the majors that each thing around a file allows, the most telling first."""
    if location := wheel_location(entry, folder):
        yield {wheel.major for wheel in wheels_of_file(catalog, entry, folder, file)}
        yield catalog.majors_of_wheel_folder(entry, location[1])
    if place.found_via in (INSTALL_FOLDER, PROGRAM_FILES):
        yield _of_numbered_folder(folder)
    if any(above(folder, bundled) for bundled in entry.bundled_folders):
        yield _of_libraries(catalog, [folder])
    if not entry.in_toolkit:
        return  # it may lie in any toolkit, so its neighbours prove nothing
    root = toolkit_root(folder, entry.anchors) or folder
    yield _declared_by(root)
    yield _of_libraries(catalog, [folder])
    yield _of_libraries(catalog, toolkit_folders(root, _LIBRARY_FOLDERS))
    runtime = catalog.runtime()
    if runtime and place.found_via == ROOT_VARIABLE:  # an unpacked installer has many small roots
        yield _declared_by(place.root)
        yield _of_libraries(catalog, confining_toolkit(runtime, place.root).folders)


def _of_numbered_folder(folder: str) -> set[int]:
    """Return the major of a folder like x_12 or 12.4, which may have a level like x64 below it."""
    for name in folder.split(os.sep)[-2:]:
        number = name.rpartition("_")[2].partition(".")[0]
        if number.isdecimal() and int(number) in _PLAUSIBLE_MAJORS:
            return {int(number)}
    return set()


def _declared_by(root: str) -> set[int]:
    """Return the major in a toolkit's version file, or the one that conda holds its packages to."""
    for path in filter(os.path.isfile, [below(root, name) for name in _VERSION_FILES]):
        import json

        try:
            with open(path, "rb") as file:
                return {int(json.load(file)["cuda"]["version"].partition(".")[0])}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            continue  # it is another program's, and the libraries can still tell
    package = conda_package(root, "cuda-version")
    major = package.version.partition(".")[0] if package else ""
    return {int(major)} if major.isdecimal() else set()


def _of_libraries(catalog: LoaderCatalog, folders: list[str]) -> set[int]:
    """Return the majors of the toolkit libraries in *folders* whose names leave no doubt."""
    stems = _toolkit_stems(catalog)
    certain: set[int] = set()
    likely: set[int] = set()  # unless the toolkit is older than the catalog
    for folder in folders:
        for file in listing(folder):
            majors = majors_of_name(catalog, file) if stem(file) in stems else ()
            recorded = _common(majors, catalog.majors)
            if len(majors) == 1:
                certain.update(majors)
            elif len(recorded) == 1:
                likely.update(recorded)
    return certain or likely


def majors_of_name(catalog: LoaderCatalog, file_name: str) -> Majors:
    """Return the majors that may ship a name, whether or not the catalog has that version."""
    older_majors = tuple(range(min(catalog.majors, default=0) - 1, 0, -1))
    name = catalog.known_name(file_name)
    if name is None:
        number = _version_number(file_name)
        library = _toolkit_stems(catalog).get(stem(file_name))
        if number is None or library is None:
            return ()
        if _is_numbered_by_major(library):
            return (number,)
        return older_majors if is_older(file_name, library.names) else ()
    library = catalog.owners[name]
    if name not in library.major_ranges or library.name_tells_major(name):
        return library.names[name]
    first, last = library.major_ranges[name]
    return tuple(major for major in (*catalog.majors, *older_majors) if first <= major <= last)


def stem(file_name: str) -> str:
    """Return the part of a SONAME or DLL name that all its versions share."""
    name = file_name.lower()
    if name.endswith(".dll"):
        return name.removesuffix(".dll").rstrip("0123456789._")
    return name.partition(".so")[0]


def is_older(file_name: str, names: Iterable[str]) -> bool:
    """Tell whether *file_name* has a lower version than each of *names*."""
    number = _version_number(file_name)
    known = [each for each in map(_version_number, names) if each is not None]
    return number is not None and bool(known) and number < min(known)


def _version_number(file_name: str) -> int | None:
    """Return the first number of a name's version: 11 for libx.so.11.0 and for x64_110.dll."""
    is_dll = file_name.lower().endswith(".dll")
    version = file_name.partition("_" if is_dll else ".so.")[2]
    digits = version.replace("_", ".").partition(".")[0]
    if not digits.isdecimal():
        return None
    # A DLL often runs the major and the minor together, as in 65 or 120. Four digits are a year.
    return int(digits) // 10 if is_dll and 50 <= int(digits) < 1000 else int(digits)


def _is_numbered_by_major(library: LoaderEntry) -> bool:
    """Tell whether every name of the library that has evidence bears the number of its major."""
    matches = [each == (_version_number(name),) for name, each in library.names.items() if each]
    return bool(matches) and all(matches)


def _toolkit_stems(catalog: LoaderCatalog) -> dict[str, LoaderEntry]:
    return {stem(name): library for name, library in catalog.owners.items() if library.in_toolkit}


def _common(majors: Majors, others: Collection[int]) -> Majors:
    return tuple(major for major in majors if major in others)


def _narrowed(majors: Majors, clue: Iterable[int]) -> Majors:
    """Return those of *majors* that a clue allows. One that allows none of them is ignored."""
    allowed = tuple(sorted(clue, reverse=True))
    return _common(majors, allowed) or majors or allowed
