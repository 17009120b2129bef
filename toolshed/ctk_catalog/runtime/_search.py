"""The copies of a library, in the process and on disk, and what was seen on the way to them."""

from __future__ import annotations

import os

from ._headers import Header, read_header
from ._places import THE_PROCESS, THE_SYSTEM, Place, places
from ._platform import above, is_stub, native, real_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ._library import Catalog, Library, Majors

STUB = "is a link-time stub, which cannot run anything"
FOREIGN = "is built for another architecture"


class Candidate:
    """One copy of a library, with the CUDA majors that it may belong to."""

    def __init__(self, catalog: Catalog, name: str, path: str, place: Place) -> None:
        self.library = catalog.owners[name]
        self.name = name  # the SONAME or DLL name
        self.path = path  # or the bare name, where the system has a file that need not be read
        self.folder = os.path.dirname(path)
        self.place = place
        self.handle = 0  # until it is in the process
        self.is_newest_of_several = False  # in its place
        self.warnings: list[str] = []  # for when it is loaded
        self.header = read_header(path) if self.folder else Header()
        self.majors = self.library.names[name]
        if not self.library.name_tells_major(name):
            from ._majors import majors_of_copy

            self.majors = majors_of_copy(catalog, self)
        self.major = self.majors[0] if len(self.majors) == 1 else None

    def may_be(self, majors: Majors) -> bool:
        """Tell whether it may belong to one of *majors*. What is not known rules nothing out."""
        return not majors or not self.majors or not set(majors).isdisjoint(self.majors)

    def full_path(self) -> str:
        """Return its path even where the search left it a bare name, which may start a process."""
        return self.path if self.folder else native.locate(self.name)

    def standing(self) -> str:
        """Say how the order of the search came to this copy."""
        if self.place is THE_PROCESS:
            return "it was already in the process"
        if self.is_newest_of_several:
            return f"it is the newest in the first place that has one: {self.place.description}"
        return f"it is in the first place that has one: {self.place.description}"

    def wheel_folder(self) -> str | None:
        """Return which of the library's wheel folders it lies in, if any."""
        for relative in self.library.wheel_folders:
            if above(self.folder, relative):
                return relative
        return None


class Process:
    """The catalog's libraries that are in this process, whoever loaded them."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._by_handle: dict[int, Candidate] = {}  # no handle is ever closed, so none goes stale

    def copies(self) -> dict[str, Candidate]:
        """Return those that are loaded now, by SONAME or DLL name."""
        copies = {}
        for name, handle in native.handles(self._catalog.owners).items():
            if handle not in self._by_handle:
                self.add(
                    Candidate(self._catalog, name, native.path_of(handle), THE_PROCESS), handle
                )
            copies[name] = self._by_handle[handle]
        return copies

    def forget(self) -> None:
        """Forget where each was found, so that all count as loaded from elsewhere."""
        self._by_handle.clear()

    def add(self, candidate: Candidate, handle: int) -> None:
        """Note that *candidate* is now in the process."""
        candidate.handle = handle
        self._by_handle.setdefault(handle, candidate)


class Failure:
    """A copy that was chosen and did not load."""

    def __init__(self, candidate: Candidate, reason: str, missing: dict[str, Search]) -> None:
        self.candidate = candidate
        self.reason = reason
        self.missing = missing  # the search for each name that it links and that did not load

    def lacks_only_the_driver(self) -> bool:
        """Tell whether every library that it misses is the driver, or misses only the driver."""
        return bool(self.missing) and all(map(Search.lacks_only_the_driver, self.missing.values()))


class Search:
    """One library's search, and all that an error will need to say about it."""

    def __init__(self, catalog: Catalog, library: Library, root: str | None) -> None:
        self.catalog = catalog
        self.library = library
        self.root = root if library.in_toolkit else None
        self.names = list(library.names)  # the ones that will do
        self.beside: Place | None = None  # the installation of the library that needs this one
        # What is in the process, by name. It holds one library of a name, so these stay.
        self.resident: dict[str, Candidate] = {}
        self.wanted: Majors = ()
        self.tried: list[Place] = []
        self.passed_over: list[Candidate] = []  # since they are of another CUDA major
        self.unusable: dict[str, str] = {}  # why, by path
        self.failures: list[Failure] = []
        self.warnings: list[str] = []

    def first(self, wanted: Majors) -> Candidate | None:
        """Return the first copy that may be of a *wanted* major, or of any if none is given."""
        self.wanted, self.tried, self.passed_over = wanted, [], []
        for candidate in self.candidates():
            if not candidate.may_be(wanted):
                self.passed_over.append(candidate)
            elif self.is_free(candidate):
                return candidate
        return None

    def is_free(self, candidate: Candidate) -> bool:
        """Tell whether no other file holds the candidate's name in the process."""
        resident = self.resident.get(candidate.name)
        if resident is None or resident is candidate:
            return True
        if resident.path != candidate.path:
            why = f"cannot be loaded, since the process already has {resident.path}"
            self.unusable[candidate.path] = why
        return False

    def lacks_only_the_driver(self) -> bool:
        """Tell whether the search came to nothing only because there is no driver."""
        if self.failures:
            return self.failures[0].lacks_only_the_driver()
        return self.library.in_driver

    def has_ruled_out_a_copy(self) -> bool:
        """Tell whether the system, left to find the library itself, might take a wrong file.

        That is one that the pin or the root rules out, or one so damaged as to end the process.
        """
        is_damaged = any(failure.candidate.header.is_cut for failure in self.failures)
        return bool(self.root or self.passed_over or is_damaged)

    def candidates(self, among: Iterable[Place] | None = None) -> Iterator[Candidate]:
        """Yield the usable copies in every place of the search, or in those given."""
        if among is None:
            among = places(self.catalog, self.library, self.root, self.beside)
        for place in among:
            self.tried.append(place)
            if place.warning:
                self.warnings.append(place.warning)
            for copies in self._copies(place):
                usable = sorted(filter(self._is_usable, copies), key=self._newest_first)
                for candidate in usable:
                    candidate.is_newest_of_several = candidate.majors > usable[-1].majors
                    yield self._resident_in_place_of(candidate) if self.root else candidate

    def _copies(self, place: Place) -> Iterator[list[Candidate]]:
        """Yield the copies in *place* together; those of the system, a folder at a time."""
        if place is THE_PROCESS:
            yield [self.resident[name] for name in self.names if name in self.resident]
        elif place is THE_SYSTEM:
            library = self.library
            names = [name for name in self.names if name not in self.resident]
            is_plain = not library.dependencies and all(map(library.name_tells_major, names))
            for files in native.system_copies(library, names, needs_path=not is_plain):
                yield [Candidate(self.catalog, name, path, place) for name, path in files.items()]
        else:
            copies = []
            for folder in filter(os.path.isdir, place.folders):
                for name, path in self._files_in(folder).items():
                    copies.append(Candidate(self.catalog, name, path, place))
            yield copies

    def _files_in(self, folder: str) -> dict[str, str]:
        """Return the path of each name that *folder* has."""
        files = {}
        for name in self.names:
            path = os.path.join(folder, name)
            if os.path.isfile(path):
                files[name] = path
        stem, is_versioned, _ = self.names[0].partition(".so.")
        if files or not is_versioned:
            return files
        # A wheel cannot hold links, and may keep the library under its unversioned name alone.
        path = os.path.join(folder, f"{stem}.so")
        soname = read_header(path).soname
        return {soname: path} if soname in self.names else {}

    def _is_usable(self, candidate: Candidate) -> bool:
        if candidate.header.is_foreign:
            self.unusable[candidate.path] = FOREIGN
            return False
        if candidate.folder and is_stub(candidate.path):
            self.unusable[candidate.path] = STUB
            return False
        for failure in self.failures:
            if _is_same_file(failure.candidate, candidate):
                return False
        return True

    def _newest_first(self, candidate: Candidate) -> tuple[int, int]:
        return self.names.index(candidate.name), -max(candidate.majors, default=0)

    def _resident_in_place_of(self, candidate: Candidate) -> Candidate:
        resident = self.resident.get(candidate.name)
        if resident and not _is_same_file(resident, candidate):
            self.warnings.append(
                f"{resident.path} is already in the process, "
                f"so it is used in place of {candidate.path}."
            )
        return resident or candidate


def _is_same_file(one: Candidate, other: Candidate) -> bool:
    return one.name == other.name and real_path(one.full_path()) == real_path(other.full_path())
