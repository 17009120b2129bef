"""Choose a file of the right CUDA major, and load it after its dependencies."""

import _thread
import os
import sys

from . import _settings
from ._candidate import Candidate, in_process
from ._library import Catalog
from ._native import native
from ._results import DynamicLibNotFoundError, LoadedDL
from ._rules import is_stub
from ._search import Search
from ._warn import warn


class Loader:
    """The public entry: one load at a time, and each success remembered."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._answers: dict[tuple[str, int | None, str | None], LoadedDL] = {}
        self._by_handle: dict[int, LoadedDL] = {}
        self._new_lock()
        if sys.platform != "win32":
            os.register_at_fork(
                after_in_child=self._new_lock
            )  # the thread that held it does not exist there

    def load(self, name: str, cuda_major: int | None = None) -> LoadedDL:
        pin, root = _settings.pinned_major(cuda_major), _settings.confining_root()
        if answer := self._answers.get((name, pin, root)):
            return answer
        library = self.catalog.libraries.get(name)
        if library is None or not library.names or sys.platform not in ("linux", "win32"):
            from ._errors import not_offered

            raise not_offered(self.catalog, name)
        with self._lock:
            answer = _Request(self.catalog, self._by_handle, pin, root).load(
                Search(self.catalog, library, root)
            )
            return self._answers.setdefault((name, pin, root), answer)

    def _new_lock(self) -> None:
        self._lock = _thread.RLock()


class _Request:
    """One call's library and its dependencies."""

    def __init__(
        self, catalog: Catalog, by_handle: dict[int, LoadedDL], pin: int | None, root: str | None
    ) -> None:
        self._catalog = catalog
        self._by_handle = by_handle
        self._pin = pin
        self._root = root
        # A library of each CUDA major that the process has, or is about to have.
        self._witnesses = {
            each.major: each.path for each in in_process(catalog, catalog.available) if each.major
        }

    def load(
        self, search: Search, may_mix: bool = True, dependents: tuple[str, ...] = ()
    ) -> LoadedDL:
        majors = self._wanted_majors(search)
        candidate = search.first(majors)
        if candidate is None and may_mix and self._pin is None and search.passed_over:
            candidate = search.passed_over[0]
        if candidate is None:
            raise self._not_found(search)
        if loaded := self._by_handle.get(candidate.handle):
            return loaded
        self._note_major(candidate)
        handle, path = _open(
            candidate, self._load_dependencies(candidate, (*dependents, search.library.name))
        )
        if not candidate.folder and is_stub(path):
            search.reject_stub(path)
            raise self._not_found(search)
        loaded = LoadedDL(
            path, bool(candidate.handle), handle, candidate.found_via, candidate.major
        )
        return self._by_handle.setdefault(handle, loaded)

    def _load_dependencies(
        self, parent: Candidate, dependents: tuple[str, ...]
    ) -> dict[str, DynamicLibNotFoundError]:
        """Load those that can be found, and return why the others could not be, by the name that *parent* links.

        None is required here: a release may have stopped linking one, and the system may find it by RUNPATH.
        """
        linked = {
            owner.name: name
            for name in parent.header.needed
            if (owner := self._catalog.owner(name))
        }
        missing = {}
        for name in dict.fromkeys((*parent.library.dependencies, *linked)):
            library = self._catalog.libraries[name]
            if not library.names or name in dependents:
                continue
            search = Search(self._catalog, library, self._root, parent, linked.get(name, ""))
            try:
                self.load(search, may_mix=name in linked, dependents=dependents)
            except DynamicLibNotFoundError as error:
                if name not in linked:
                    continue
                missing[linked[name]] = error
                # Left to itself, the system would take a file that the pin or the root rules out.
                if not parent.handle and (search.root or search.passed_over):
                    from ._errors import not_loadable

                    raise not_loadable(parent, f"{linked[name]} is missing", missing) from None
        return missing

    def _wanted_majors(self, search: Search) -> tuple[int, ...]:
        major = search.parent.major if self._pin is None and search.parent else self._pin
        return tuple(self._witnesses) if major is None else (major,)

    def _note_major(self, candidate: Candidate) -> None:
        if candidate.major and candidate.major not in self._witnesses:
            for major, path in self._witnesses.items():
                warn(
                    f"Mixing CUDA majors: {candidate.path} is CUDA {candidate.major}, but {path} is CUDA {major}. "
                    f"Install the libraries of one major, or set {_settings.MAJOR_VARIABLE} before the first load."
                )
            self._witnesses[candidate.major] = candidate.path

    def _not_found(self, search: Search) -> DynamicLibNotFoundError:
        from ._errors import not_found

        return not_found(search, self._pin, max(self._wanted_majors(search), default=None))


def _open(candidate: Candidate, missing: dict[str, DynamicLibNotFoundError]) -> tuple[int, str]:
    try:
        if (
            candidate.header.is_cut and not candidate.handle
        ):  # dlopen would end the process with SIGBUS
            raise OSError("the file is cut short; install it again")
        handle = candidate.handle or native.load(candidate.library, candidate.path)
        path = candidate.path if candidate.folder else native.path_of(handle)
        native.prepare(candidate.library, candidate.name, path)
    except OSError as error:
        from ._errors import not_loadable

        raise not_loadable(candidate, str(error), missing) from None
    return handle, path
