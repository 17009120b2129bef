"""The copies of an artifact, and what was seen on the way to them. One search serves every kind."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from ._artifact import HEADER, Artifact
from ._file_faults import fault
from ._file_majors import majors_of_file
from ._file_places import places
from ._file_results import LocatedHeaderDir
from ._installations import INFERRED, installation_of
from ._library import Catalog, Majors
from ._places import IN_PROCESS, SYSTEM, WHEELS, Place
from ._platform import NESTED_ROOTS, below
from ._search import Candidate


@dataclass
class File:
    """One copy of an artifact."""

    path: str  # with its links resolved; for a set of headers, their folder
    name: str  # as the catalog spells it
    place: Place
    found_via: str
    majors: Majors

    @property
    def major(self) -> int | None:
        return self.majors[0] if len(self.majors) == 1 else None

    def may_be(self, majors: Majors) -> bool:
        """Tell whether it may belong to one of *majors*. What is not known rules nothing out."""
        return not majors or not self.majors or not set(majors).isdisjoint(self.majors)

    @cached_property
    def as_header_directory(self) -> LocatedHeaderDir:
        return LocatedHeaderDir(self.path, self.found_via)


class Home(Place):
    """The installation of a library that an artifact should agree with."""

    def __init__(self, copy: Candidate, artifact: Artifact) -> None:
        place = installation_of(copy, artifact)
        super().__init__(place.found_via, place.description, place.folders, place.root)
        self.copy = copy


class FileSearch:
    """One artifact's search, and all that a message will need to say about it."""

    def __init__(self, catalog: Catalog, artifact: Artifact, root: str | None) -> None:
        self.catalog = catalog
        self.artifact = artifact
        self.root = root if artifact.in_toolkit else None
        self.wanted: Majors = ()
        self.tried: list[Place] = []
        self.passed_over: list[File] = []  # since they are of another CUDA major
        self.unusable: dict[str, str] = {}  # why, by path

    def first(self, wanted: Majors, homes: Iterable[Home]) -> File | None:
        """Return the first copy that may be of a *wanted* major, or of any if none is given."""
        self.wanted = wanted
        for file in self.files(homes):
            if file.may_be(wanted):
                return file
            self.passed_over.append(file)
        return None

    def files(self, homes: Iterable[Home] = ()) -> Iterator[File]:
        """Yield each usable copy once, however many places and links lead to it."""
        seen = set()
        for place in places(self.catalog, self.artifact, self.root, homes):
            self.tried.append(place)
            for file in self._files_in(place):
                if file.path not in seen:
                    seen.add(file.path)
                    yield file

    def _files_in(self, place: Place) -> Iterator[File]:
        folders = list(filter(os.path.isdir, place.folders))
        if self.artifact.in_toolkit:
            # conda's own include folder may have another version than its toolkit, in targets/.
            folders.sort(key=_is_nested, reverse=True)
        for folder in folders:
            for name in self.artifact.files:
                file = self._file(place, folder, name)
                if file:
                    yield file

    def _file(self, place: Place, folder: str, name: str) -> File | None:
        """Return the copy that has that name in *folder*, if there is one and it can be used."""
        artifact, path = self.artifact, below(folder, name)
        if not os.path.isfile(path):
            return None
        relative = folder.removeprefix(place.root) if place.root else os.path.basename(folder)
        why = fault(artifact.kind, path, relative)
        if why:
            self.unusable[path] = why
            return None
        if artifact.kind == HEADER:
            real_path = real_folder = os.path.realpath(folder)
        else:
            real_path = os.path.realpath(path)
            real_folder = os.path.dirname(real_path)
        majors = majors_of_file(self.catalog, artifact, place, [real_folder, folder])
        if isinstance(place, Home):
            found_via = self._step_to(place, real_path)
            return File(real_path, name, place, found_via, majors or place.copy.majors)
        # A folder on PATH may hold a mere wrapper, which would otherwise meet every pin.
        if not majors and artifact.in_toolkit and place.found_via == INFERRED:
            self.unusable[path] = "lies in no toolkit whose CUDA major can be told"
            return None
        return File(real_path, name, place, place.found_via, majors)

    def _step_to(self, home: Home, path: str) -> str:
        """Return the found_via of a file in *home*. Two steps that find a library find no file."""
        if home.found_via not in (IN_PROCESS, SYSTEM):
            return home.found_via
        if home.copy.wheel_folder():
            return WHEELS
        for file in FileSearch(self.catalog, self.artifact, None).files():
            if file.path == path:
                return file.found_via
        return INFERRED


def _is_nested(folder: str) -> bool:
    return any(f"/{nested}/" in folder for nested in NESTED_ROOTS)
