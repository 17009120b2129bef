"""Files near a search that look like the library, and why each cannot be used.

This only explains: nothing that it finds is loaded.
"""

from __future__ import annotations

import os
import sys

from ._headers import read_header
from ._library import Library
from ._majors import is_older, stem
from ._places import PATH_VARIABLE, THE_SYSTEM, Place
from ._platform import is_stub, listing, native, toolkit_root
from ._search import FOREIGN, STUB, Candidate, Search

OLDER = "is older than this catalog"


def strays(search: Search) -> dict[str, str]:
    """Return why each such file is of no use, by path. What the search saw itself comes first."""
    found = dict(search.unusable)
    seen = {os.path.realpath(path) for path in found}
    for path in _lookalikes(search.library, search.tried):
        real_path = os.path.realpath(path)
        if real_path in seen:
            continue
        why = _fault(search.library, path) or _out_of_reach(search.library, path)
        if why:
            seen.add(real_path)
            found[path] = why
    return found


def overlooked(search: Search, winner: Candidate) -> list[str]:
    """Return a warning for each such file in a folder that the user put before the *winner*."""
    chosen = []
    for place in search.tried:
        if place.found_via == PATH_VARIABLE and place is not winner.place:
            chosen.append(place)
    # A copy that was tried and did not load has a warning of its own.
    seen = {os.path.realpath(failure.candidate.path) for failure in search.failures}
    warnings = []
    for path in _lookalikes(search.library, chosen):
        why = _fault(search.library, path)
        if why and os.path.realpath(path) not in seen:
            seen.add(os.path.realpath(path))
            warnings.append(f"Using {winner.path}, since {path} {why}.")
    return warnings


def _lookalikes(library: Library, places: list[Place]) -> list[str]:
    """Return the files of the library's stem in those places, links included."""
    paths = []
    for place in places:
        if place is THE_SYSTEM:
            paths += native.system_files()
        for folder in place.folders:
            paths += [os.path.join(folder, name) for name in listing(folder)]
    stems = set(map(stem, library.names))
    alike = [path for path in dict.fromkeys(paths) if stem(os.path.basename(path)) in stems]
    # Of several links to one file, the one that bears its SONAME names it best.
    return sorted(alike, key=lambda path: os.path.basename(path) != read_header(path).soname)


def _fault(library: Library, path: str) -> str | None:
    folder, file = os.path.split(path)
    if os.path.islink(path) and not os.path.exists(path):
        return f"is a link to {os.readlink(path)}, which does not exist"
    if not os.path.isfile(path):
        return None
    if not os.access(path, os.R_OK):
        return "cannot be read by this user"
    header = read_header(path)
    if header.machine is None:
        return None
    if header.is_foreign:
        return FOREIGN
    if is_stub(path):
        return STUB
    name = header.soname or file
    if name.lower() not in map(str.lower, library.names):
        if is_older(library, name):
            return OLDER
        return f"is {name}, a version that this catalog does not know"
    if sys.platform == "win32":
        return None
    if not os.path.exists(os.path.join(folder, name)) and not file.endswith(".so"):
        return f"lacks its link {name}. `ldconfig -n {folder}` makes it"
    return None


def _out_of_reach(library: Library, path: str) -> str | None:
    """Explain a DLL of the right name that lies on PATH, if the system's search leaves it out."""
    folder, name = os.path.split(path)
    if sys.platform != "win32" or name.lower() not in map(str.lower, library.names):
        return None
    entries = os.environ.get("PATH", "").split(os.pathsep)
    is_on_path = folder in [os.path.normpath(entry.strip('"')) for entry in entries]
    if not is_on_path or native.system_has(library, name):
        return None
    if library.in_driver:
        return "is on PATH, but a driver DLL is never taken from there"
    root = toolkit_root(folder, library.anchors)
    variable = (*library.root_env_vars, "CUDA_PATH")[0]
    fix = f"Set {variable}={root}" if root else f"Pass {folder} to os.add_dll_directory"
    return f"is on PATH, but this process's search does not reach it. {fix}"
