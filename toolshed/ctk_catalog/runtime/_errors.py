"""The wording of each failure. The cause and its fix come first, and then what was tried."""

from __future__ import annotations

import os
import sys

from . import _advice
from ._choice import MAJOR_VARIABLE
from ._library import Catalog, Library, Majors
from ._majors import majors_of_name, stem
from ._places import ROOT_VARIABLE, THE_PROCESS, THE_SYSTEM, WHEELS, Place
from ._platform import native, real_path
from ._results import (
    DynamicLibNotAvailableError,
    DynamicLibNotFoundError,
    DynamicLibUnknownError,
    printable,
)
from ._search import Candidate, Failure, Search
from ._strays import OLDER, strays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from ._artifact import Entry

_MOST_FOLDERS = 12  # a Bazel program has hundreds of entries in sys.path


def not_offered(catalog: Catalog, name: str) -> DynamicLibNotFoundError:
    """Return the error for a name that the catalog lacks, altogether or for this system."""
    if name in catalog.libraries:
        return DynamicLibNotAvailableError(f"{name} is not available on {sys.platform}.")
    advice = suggestion(name, catalog.libraries, catalog.owners)
    return DynamicLibUnknownError(f"Unknown library {name!r}. {advice}")


def suggestion(name: str, known: Iterable[str], owners: dict[str, Library]) -> str:
    """Return a sentence with the nearest of the *known* names, or else with them all.

    *owners* has the library of each file name, since that may be what was typed.
    """
    from difflib import get_close_matches

    names = list(dict.fromkeys(known))
    by_spelling = {file.lower(): library.name for file, library in owners.items()}
    by_spelling |= {each.lower(): each for each in reversed(names)}
    nearest = get_close_matches(str(name).lower(), by_spelling, n=1)
    if nearest:
        return f"Did you mean {by_spelling[nearest[0]]!r}?"
    return f"Known: {', '.join(names) or 'none'}."


def explain(search: Search, pin: int | None) -> DynamicLibNotFoundError:
    """Return the error for a search that loaded nothing."""
    holder = _holder_of_the_name(search)
    if search.failures:
        kind, lines = "not-loadable", _not_loadable(search, pin)
    elif search.library.in_driver:
        kind, lines = "no-driver", _no_driver(search)
    elif holder:
        kind, lines = "name-clash", _name_clash(search, holder)
    else:
        kind, lines = "not-found", _not_found(search, pin)
    if search.lacks_only_the_driver():
        kind = "no-driver"
    return DynamicLibNotFoundError("\n".join(map(printable, lines)), kind=kind)


def mix_warning(catalog: Catalog, candidate: Candidate, other_major: int, other_path: str) -> str:
    """Return the warning for a copy of another major than one that is in the process."""
    return (
        f"Mixing CUDA majors: {candidate.full_path()} is {in_words(catalog, candidate.majors)}, "
        f"but {other_path} is CUDA {other_major}. "
        f"Install the libraries of one major, or set {MAJOR_VARIABLE} before the first load."
    )


def _not_found(search: Search, pin: int | None) -> list[str]:
    catalog, library = search.catalog, search.library
    wanted = library.name if pin is None else f"{library.name} of CUDA {pin}"
    remarks = strays(search)
    older = [path for path, why in remarks.items() if why == OLDER]
    advice = _advice.how_to_install(catalog, library, search.root, search.wanted)
    if older and not search.passed_over:
        del remarks[older[0]]
        known = f"which knows {_either(list(library.names))}"
        cause = f"{wanted} was found only as {older[0]}. That {OLDER}, {known}."
        return [cause, advice, *sentences(remarks), *_places_tried(search)]
    cause = f"{wanted} was not found."
    if search.passed_over:
        majors = set().union(*(copy.majors for copy in search.passed_over))
        other = in_words(catalog, tuple(sorted(majors, reverse=True)))
        cause = f"{wanted} was not found, only that of {other}."
    details = [*sentences(remarks), *_found_instead(search, search.passed_over)]
    # A remark is a cause, and the fix belongs beside it.
    if remarks:
        return [cause, *details, advice, *_places_tried(search)]
    return [cause, *details, *_places_tried(search), advice]


def _holder_of_the_name(search: Search) -> Candidate | None:
    """Return the loaded copy of another major that bears the name that the wanted one has too."""
    for copy in search.passed_over:
        if copy.handle and set(search.wanted) & set(majors_of_name(search.catalog, copy.name)):
            return copy
    return None


def _name_clash(search: Search, holder: Candidate) -> list[str]:
    major = max(search.wanted)
    lines = [
        f"{search.library.name} of CUDA {major} cannot be loaded, since {holder.path} of "
        f"{in_words(search.catalog, holder.majors)} is already loaded under the same name.",
        f"A process holds one library of a name. Change the loading order, so that CUDA {major}'s "
        f"comes first, or pin it from the start: {MAJOR_VARIABLE}={major} or cuda_major={major}.",
    ]
    others = [copy for copy in search.passed_over if copy.path != holder.path]
    return [*lines, *sentences(search.unusable), *_found_instead(search, others)]


def _no_driver(search: Search) -> list[str]:
    return [
        f"The NVIDIA driver's {_either(search.names)} was not found.",
        *sentences(strays(search)),
        "It comes with the NVIDIA driver; no wheel or toolkit has it.",
        *_advice.for_driver(search.library, is_broken=False),
        *_places_tried(search),
    ]


def _not_loadable(search: Search, pin: int | None) -> list[str]:
    """Explain the first copy that failed in full, and the later ones in a line each."""
    first, *later = search.failures
    library = search.library
    path = first.candidate.full_path()
    lines = [f"{library.name} was found at {path} but cannot be loaded: {first.reason}."]
    if library.in_driver:
        lines += _advice.for_driver(library, is_broken=True)
    elif first.missing:
        for name, dependency in first.missing.items():
            lines.append(f"It needs {name}:")
            lines += [f"  {line}" for line in str(explain(dependency, pin)).split("\n")]
    else:
        lines += _outdated_dependency(search, first) or ["Install it again, with all it needs."]
    for failure in later:
        lines.append(f"Nor can {failure.candidate.full_path()} be loaded: {failure.reason}.")
    return lines


def _outdated_dependency(search: Search, failure: Failure) -> list[str]:
    """Name the linked library in the process that lacks a symbol, if that is what went wrong."""
    copy, reason = failure.candidate, failure.reason
    names = filter(None, map(search.catalog.known_name, copy.header.needed))
    loaded = native.handles(names)
    suspects = {name: native.path_of(handle) for name, handle in loaded.items()}
    symbol = reason.partition("undefined symbol: ")[2].partition(",")[0]
    # The linker names the library where symbols have versions. Otherwise it has to be inferred.
    culprits = [name for name in suspects if name in reason.replace(copy.path, "")]
    if not culprits and (symbol or reason.startswith("error 127,")):
        culprits = _likely_culprits(suspects, symbol, copy.folder)
    if not culprits:
        return []
    library = search.catalog.owners[culprits[0]].name
    paths = _either([suspects[name] for name in culprits])
    return [
        f"{paths}, which is already in the process, is older than it needs and lacks "
        f"{symbol or 'one of its symbols'}.",
        f"Upgrade {library if len(culprits) == 1 else 'them'} to the release of "
        f"{copy.library.name}, or load {copy.library.name} before whatever loads the older copy.",
    ]


def _likely_culprits(suspects: dict[str, str], symbol: str, folder: str) -> list[str]:
    """Return the library that the symbol is named after, else those of another installation."""
    named = [name for name in suspects if stem(name).removeprefix("lib") in symbol.lower()]
    if named:
        return [max(named, key=lambda name: len(stem(name)))]
    nearness = {name: _shared_length(path, folder) for name, path in suspects.items()}
    return [name for name in suspects if nearness[name] == min(nearness.values())]


def _shared_length(path: str, folder: str) -> int:
    """Return the length of the folder that *path* and *folder* have in common."""
    try:
        return len(os.path.commonpath([path, folder]))
    except ValueError:  # they are on different drives
        return 0


def _found_instead(search: Search, copies: list[Candidate]) -> list[str]:
    """Return a line for each file, however many steps and links led to it."""
    lines: dict[str, str] = {}
    for copy in copies:
        path = copy.full_path()
        line = f"Found instead: {path} ({in_words(search.catalog, copy.majors)})"
        lines.setdefault(real_path(path), line)
    return list(lines.values())


def _places_tried(search: Search) -> list[str]:
    tried = [place for place in search.tried if place is not search.beside]
    return places_tried(search.library, search.names, tried)


def places_tried(entry: Entry, names: Iterable[str], tried: list[Place]) -> list[str]:
    """Return a heading, and a line for each step of the search."""
    steps: dict[str, list[Place]] = {}
    for place in tried:
        steps.setdefault(place.found_via, []).append(place)
    lines = [f"Looked for {_either(list(names))} in:"]
    for found_via, places in steps.items():
        if places[0] is THE_PROCESS:
            lines.append(f"  {THE_PROCESS.description}")
        elif found_via == ROOT_VARIABLE:
            lines.append(f"  {found_via}, and so nowhere else: {_where(entry, places)}")
        else:
            lines.append(f"  {found_via}: {_where(entry, places)}")
    return lines


def _where(entry: Entry, places: list[Place]) -> str:
    remarks, folders = [], []
    for place in places:
        if place is THE_SYSTEM:
            remarks.append(native.SYSTEM_SEARCH)
        elif not place.folders:
            remarks.append(place.description)
        else:
            folders += [place.root] if place.found_via == WHEELS else place.folders
    folders = list(dict.fromkeys(folders))
    listed = ", ".join(folders[:_MOST_FOLDERS])
    if len(folders) > _MOST_FOLDERS:
        listed += f" and {len(folders) - _MOST_FOLDERS} more"
    if listed and places[0].found_via == WHEELS:
        listed = f"{_either(list(entry.wheel_folders))} below {listed}"
    return "; ".join(filter(None, [*remarks, listed]))


def sentences(remarks: dict[str, str]) -> list[str]:
    """Return a line for each path. One that ends in a folder gets no full stop to be copied."""
    lines = [f"{path} {why}" for path, why in remarks.items()]
    return [line if "=" in line.rpartition(". ")[2] else f"{line}." for line in lines]


def in_words(catalog: Catalog, majors: Majors) -> str:
    """Return *majors* in words, with the run of those before the catalog's summed up."""
    if len(majors) < 2 or majors[-1] > 1:
        return f"CUDA {_either(list(map(str, majors)))}"
    named = [major for major in majors if major in catalog.majors] or [majors[0]]
    return f"CUDA {_either([*map(str, named), 'older'])}"


def _either(choices: list[str]) -> str:
    return " or ".join(choices)
