"""A file that may be the library, and the CUDA major it belongs to."""

from __future__ import annotations

import os

from ._headers import read_header
from ._library import Catalog, Library, Majors
from ._native import native
from ._rules import PLAIN_FOLDERS, above, listing, toolkit_folders, toolkit_root

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

IN_PROCESS = "was-already-loaded-from-elsewhere"


class Candidate:
    def __init__(
        self,
        catalog: Catalog,
        library: Library,
        name: str,
        path: str,
        found_via: str,
        handle: int = 0,
    ) -> None:
        self.library = library
        self.name = name  # the SONAME or DLL name
        self.path = path  # or the bare name, where the system has the file and nothing in it matters beforehand
        self.found_via = found_via
        self.handle = handle  # if it is in the process
        self.folder = os.path.dirname(path)
        self.header = read_header(path if self.folder else "")
        self.majors = library.names[name]
        if library.is_ambiguous(name) and self.folder:
            self._narrow(self._clues(catalog))

    @property
    def major(self) -> int | None:
        return self.majors[0] if len(self.majors) == 1 else None

    def full_path(self) -> str:
        """For messages: this may start a process."""
        return self.path if self.folder else native.locate(self.name) or self.name

    def may_be(self, majors: Iterable[int]) -> bool:
        """False only if it is known to belong to none of some *majors*."""
        return not majors or not self.majors or any(major in self.majors for major in majors)

    def site_packages(self) -> tuple[str, Majors] | None:
        """If it lies in a wheel's folder: where that wheel is installed, and the folder's majors."""
        for relative, majors in self.library.wheel_folders.items():
            if root := above(self.folder, relative):
                return root, majors
        return None

    def _narrow(self, clues: Iterator[Iterable[int]]) -> None:
        for clue in map(set, clues):
            possible = self.majors or sorted(clue, reverse=True)
            self.majors = tuple(major for major in possible if major in clue) or self.majors
            if self.major:
                break

    def _clues(self, catalog: Catalog) -> Iterator[Iterable[int]]:
        """For a name that does not tell its major, the surest first."""
        if wheel := self.site_packages():
            yield wheel[1]
        yield from map(catalog.majors, self.header.needed)
        if wheel:  # cuDNN's wheels for 12 and 13 differ only in the project's name
            installed = {
                name.partition("-")[0].lower()
                for name in listing(wheel[0])
                if name.endswith(".dist-info")
            }
            yield (
                major
                for major, name in self.library.projects.items()
                if name.replace("-", "_") in installed
            )
        # A separately packaged library may lie beside any toolkit, so its neighbours prove nothing.
        if self.library.in_toolkit:
            yield _majors_in(catalog, [self.folder])
            if root := toolkit_root(self.folder, self.library.anchors):
                yield _majors_in(catalog, toolkit_folders(root, PLAIN_FOLDERS))


def in_process(catalog: Catalog, libraries: Iterable[Library]) -> list[Candidate]:
    owners = {name: library for library in libraries for name in library.names}
    return [
        Candidate(catalog, owners[name], name, native.path_of(handle), IN_PROCESS, handle)
        for name, handle in native.handles(list(owners)).items()
    ]


def _majors_in(catalog: Catalog, folders: list[str]) -> set[int]:
    """The majors of the toolkit libraries in *folders* whose names leave no doubt."""
    files = (file for folder in folders for file in listing(folder))
    majors = (
        catalog.majors(file)
        for file in files
        if (owner := catalog.owner(file)) and owner.in_toolkit
    )
    return {each[0] for each in majors if len(each) == 1}
