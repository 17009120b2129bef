"""What a narrowed export cannot vouch for, as warnings."""

from collections.abc import Iterator

from ..view import View
from .data import Data, LibraryData
from .selection import Narrowing, Selection


def gaps(view: View, narrowing: Narrowing, selection: Selection, data: Data) -> Iterator[str]:
    if narrowing.majors:
        yield from _undated_names(selection, data)
    if narrowing.platforms:
        yield from _unread_platforms(view, narrowing, selection)
    if narrowing.libraries or narrowing.majors:
        yield from _libraries_without_a_name(narrowing, selection, data)


def artifacts_left_out(narrowing: Narrowing, selection: Selection) -> Iterator[str]:
    """Warn of what was asked for by name, for a format that has only libraries."""
    libraries = {library.name.lower() for library in selection.libraries}
    names = {each.name for each in selection.artifacts if each.name.lower() not in libraries}
    if narrowing.libraries and names:
        listed = ", ".join(sorted(names))
        yield f"Only JSON and your own templates have these, which are no libraries: {listed}."


def _undated_names(selection: Selection, data: Data) -> Iterator[str]:
    undated = []
    for library, exported in zip(selection.libraries, data["libraries"], strict=True):
        if library.packaged_with == "driver":
            continue  # one driver serves every major
        majors_by_name = library.linux.names | library.windows.names
        undated += [name for name in _names(exported) if not majors_by_name[name]]
    if undated:
        listed = ", ".join(undated)
        yield f"No evidence tells the CUDA major of these names, so they are kept: {listed}."


def _unread_platforms(view: View, narrowing: Narrowing, selection: Selection) -> Iterator[str]:
    for platform in selection.platforms:
        scanned = view.platforms[platform]
        read = scanned.toolkit_majors | scanned.separate_majors
        unread = [str(major) for major in selection.majors if major not in read]
        if not read:
            yield f"Nothing was read on {platform}, so all its names are unconfirmed."
        elif unread and narrowing.majors:
            yield f"Nothing of CUDA {', '.join(unread)} was read on {platform}."


def _libraries_without_a_name(
    narrowing: Narrowing, selection: Selection, data: Data
) -> Iterator[str]:
    systems = {platform.system for platform in selection.platforms}
    nameless = []
    for library, exported in zip(selection.libraries, data["libraries"], strict=True):
        is_catalogued = any(getattr(library, system).names for system in systems)
        if not _names(exported) and (is_catalogued or narrowing.libraries):
            nameless.append(library.name)
    if nameless:
        yield f"No name is known for these majors and platforms of: {', '.join(nameless)}."


def _names(library: LibraryData) -> list[str]:
    names = []
    for on in library["platforms"].values():
        names += on["names"]
    return list(dict.fromkeys(names))
