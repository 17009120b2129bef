"""Which CUDA majors an artifact's file may belong to. Only what lies around it can tell."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator

from ._artifact import Artifact, Entry
from ._file_places import SYSTEM_FOLDER, runtime_of
from ._installations import confining_toolkit
from ._library import Catalog, Majors
from ._majors import installed_majors, majors_in_folders
from ._places import ROOT_VARIABLE, Place
from ._platform import (
    CONDA_FOLDER,
    PLAIN_FOLDERS,
    above,
    below,
    listing,
    toolkit_folders,
    toolkit_root,
)

_VERSION_FILES = ("version.json", "builds/version.json", "CUDAToolkit/version.json")
_CONDA_RECORD = re.compile(r"cuda-version-([0-9]+)\.")
_NUMBERED_FOLDER = re.compile(r"(?:.*_)?([0-9]+)(?:\.[0-9]+)?")  # like x_12, or 12.4
if sys.platform == "win32":
    _LIBRARY_FOLDERS = PLAIN_FOLDERS
else:  # Debian's toolkit has /usr as its root
    _LIBRARY_FOLDERS = (*PLAIN_FOLDERS, f"lib/{os.uname().machine}-linux-gnu")


def majors_of_file(
    catalog: Catalog, artifact: Artifact, place: Place, folders: Iterable[str]
) -> Majors:
    """Return the majors that the first clue allows, or none if there is no clue.

    *folders* are where the file really lies and, if a link led to it, where that lies.
    """
    for folder in dict.fromkeys(folders):
        for clue in _clues(catalog, artifact, place, folder):
            if clue:
                return tuple(sorted(clue, reverse=True))
    return ()


def _clues(
    catalog: Catalog, artifact: Artifact, place: Place, folder: str
) -> Iterator[Collection[int]]:
    for wheel_folder in artifact.wheel_folders:
        site_packages = above(folder, wheel_folder)
        if site_packages:
            yield _of_wheel(catalog, artifact, site_packages, wheel_folder)
    numbered = _NUMBERED_FOLDER.fullmatch(os.path.basename(folder))
    if numbered and place.found_via == SYSTEM_FOLDER:
        yield {int(numbered[1])}.intersection(catalog.majors)
    if not artifact.in_toolkit:
        return  # it may lie in any toolkit, so its neighbours prove nothing
    root = toolkit_root(folder, artifact.anchors) or folder
    yield _of_version_file(root)
    yield _of_conda(root)
    yield majors_in_folders(catalog, toolkit_folders(root, _LIBRARY_FOLDERS))
    runtime = runtime_of(catalog)
    if runtime and place.found_via == ROOT_VARIABLE:  # an unpacked installer has many small roots
        yield _of_version_file(place.root)
        yield majors_in_folders(catalog, confining_toolkit(runtime, place.root).folders)


def _of_wheel(
    catalog: Catalog, artifact: Artifact, site_packages: str, wheel_folder: str
) -> set[int]:
    """Return the majors of a wheel, by its folder and by the project that is installed."""
    of_folder = set(artifact.wheel_folders[wheel_folder])
    if not of_folder:
        for library in catalog.available:
            of_folder |= _of_package(library, wheel_folder)
    installed = installed_majors(artifact, site_packages)
    # The wheel of a major that was never scanned, such as CUDA 11, may use the same folder.
    return installed & of_folder or installed - set(catalog.majors) or of_folder


def _of_package(entry: Entry, wheel_folder: str) -> set[int]:
    """Return the majors of the entry's folders that begin with the same two as *wheel_folder*."""
    majors: set[int] = set()
    for folder, seen_with in entry.wheel_folders.items():
        if folder.split("/")[:2] == wheel_folder.split("/")[:2]:
            majors.update(seen_with)
    return majors


def _of_version_file(root: str) -> set[int]:
    for name in _VERSION_FILES:
        try:
            with open(below(root, name), "rb") as file:
                return {int(json.load(file)["cuda"]["version"].partition(".")[0])}
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            continue  # it is missing or another program's, and the libraries can still tell
    return set()


def _of_conda(root: str) -> set[int]:
    """Return the major that a conda environment's packages are held to."""
    prefix = above(root, CONDA_FOLDER) if CONDA_FOLDER else root
    records = listing(below(prefix, "conda-meta")) if prefix else []
    return {int(match[1]) for match in map(_CONDA_RECORD.match, records) if match}
