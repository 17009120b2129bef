"""Which CUDA majors a file may belong to, where its name does not settle that.

Evidence shows what a major ships, never what it lacks, and begins at some major. So a name is
ruled out for a major only where that major was seen to use another one.
"""

from __future__ import annotations

from ._platform import PLAIN_FOLDERS, above, listing, toolkit_folders, toolkit_root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from ._artifact import Entry
    from ._library import Catalog, Library, Majors
    from ._search import Candidate


def majors_of_copy(catalog: Catalog, copy: Candidate) -> Majors:
    """Return the majors that a copy may belong to, narrowed by one clue after another."""
    library = copy.library
    majors = majors_of_name(catalog, copy.name)
    linked = _majors_of_links(catalog, copy.header.needed)
    if linked:  # which is proof, and so outranks the name
        majors = _common(majors, linked) or linked
    wheel_folder = copy.wheel_folder()
    if wheel_folder and len(majors) != 1:
        site_packages = above(copy.folder, wheel_folder) or ""
        majors = _narrowed(majors, _majors_of_wheel(library, site_packages, wheel_folder))
    if not library.in_toolkit:
        return majors  # it may lie beside any toolkit, so its neighbours prove nothing
    for folders in _neighbourhoods(copy):
        if not majors or len(_common(majors, catalog.majors)) > 1:
            majors = _narrowed(majors, majors_in_folders(catalog, folders))
    # With no sign of an older toolkit, it is taken for one that the catalog knows.
    return _common(majors, catalog.majors) or majors


def majors_of_name(catalog: Catalog, file_name: str) -> Majors:
    """Return the majors that may ship a name, whether or not the catalog has that version."""
    name = catalog.known_name(file_name)
    if name is None:
        return _majors_of_unknown_name(catalog, file_name)
    library = catalog.owners[name]
    recorded = library.names[name]
    if not recorded or library.name_tells_major(name) or _is_numbered_by_major(library):
        return recorded
    scanned = _scanned_majors(library)
    possible = []
    for major in (*catalog.majors, *_older_majors(catalog)):
        # A major that shows nothing of this library may use the name that the nearest one does.
        distance = min(abs(major - each) for each in scanned)
        if any(abs(major - each) == distance for each in recorded):
            possible.append(major)
    return tuple(possible)


def stem(file_name: str) -> str:
    """Return the part of a SONAME or DLL name that all its versions share."""
    name = file_name.lower()
    if name.endswith(".dll"):
        return name.removesuffix(".dll").rstrip("0123456789._")
    return name.partition(".so")[0]


def is_older(library: Library, file_name: str) -> bool:
    """Tell whether *file_name* has a lower version than every name of *library*."""
    number = _version_number(file_name)
    known = [each for each in map(_version_number, library.names) if each is not None]
    return number is not None and bool(known) and number < min(known)


def _majors_of_unknown_name(catalog: Catalog, file_name: str) -> Majors:
    number = _version_number(file_name)
    library = _toolkit_stems(catalog).get(stem(file_name))
    if number is None or library is None:
        return ()
    if _is_numbered_by_major(library):
        return (number,)
    return _older_majors(catalog) if is_older(library, file_name) else ()


def _majors_of_links(catalog: Catalog, linked_names: list[str]) -> Majors:
    """Return the majors that all of *linked_names* allow. Of two that disagree, the older wins."""
    majors: Majors = ()
    for clue in sorted(majors_of_name(catalog, name) for name in linked_names):
        majors = _narrowed(majors, clue)
    return majors


def _majors_of_wheel(library: Library, site_packages: str, wheel_folder: str) -> Collection[int]:
    """Return the majors of a wheel, by its folder and by the project that is installed."""
    of_folder = set(library.wheel_folders[wheel_folder])
    installed = installed_majors(library, site_packages)
    # The wheel of a major that was never scanned, such as CUDA 11, may use the same folder.
    unscanned = installed - _scanned_majors(library)
    return installed & of_folder or unscanned or of_folder or installed


def installed_majors(entry: Entry, site_packages: str) -> set[int]:
    """Return the majors of the entry's projects that are installed, by their folders' names."""
    projects = {name.replace("-", "_"): major for major, name in entry.projects.items()}
    families = {name.removesuffix(f"_cu{major}") for name, major in projects.items()}
    majors = set()
    for folder in listing(site_packages):
        if not folder.endswith(".dist-info"):
            continue
        project = folder.partition("-")[0].lower()
        family, _, suffix = project.rpartition("_cu")
        if project in projects:
            majors.add(projects[project])
        elif family in families and suffix.isdecimal():
            majors.add(int(suffix))
    return majors


def _neighbourhoods(copy: Candidate) -> list[list[str]]:
    """Return the copy's own folder, and then the folders of its toolkit."""
    if not copy.folder:
        return []
    root = toolkit_root(copy.folder, copy.library.anchors)
    return [[copy.folder], toolkit_folders(root, PLAIN_FOLDERS) if root else []]


def majors_in_folders(catalog: Catalog, folders: list[str]) -> set[int]:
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


def _version_number(file_name: str) -> int | None:
    """Return the first number of a name's version: 11 for libx.so.11.0 and for x64_110.dll."""
    is_dll = file_name.lower().endswith(".dll")
    version = file_name.partition("_" if is_dll else ".so.")[2]
    digits = version.replace("_", ".").partition(".")[0]
    if not digits.isdecimal():
        return None
    # A DLL often runs the major and the minor together, as in 65 or 120. Four digits are a year.
    return int(digits) // 10 if is_dll and 50 <= int(digits) < 1000 else int(digits)


def _is_numbered_by_major(library: Library) -> bool:
    """Tell whether every name of the library that has evidence bears the number of its major."""
    matches = [each == (_version_number(name),) for name, each in library.names.items() if each]
    return bool(matches) and all(matches)


def _toolkit_stems(catalog: Catalog) -> dict[str, Library]:
    return {stem(name): library for name, library in catalog.owners.items() if library.in_toolkit}


def _scanned_majors(library: Library) -> set[int]:
    return set().union(*library.names.values())


def _older_majors(catalog: Catalog) -> Majors:
    return tuple(range(min(catalog.majors, default=0) - 1, 0, -1))


def _common(majors: Majors, others: Collection[int]) -> Majors:
    return tuple(major for major in majors if major in others)


def _narrowed(majors: Majors, clue: Iterable[int]) -> Majors:
    """Return those of *majors* that a clue allows. One that allows none of them is ignored."""
    allowed = tuple(sorted(clue, reverse=True))
    return _common(majors, allowed) or majors or allowed
