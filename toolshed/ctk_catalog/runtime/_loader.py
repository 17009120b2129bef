"""Load the copy that wins, after its dependencies, and remember it."""

from __future__ import annotations

import _thread
import os
import sys

from ._layout import is_stub
from ._library_choice import LibraryChooser, majors_in_use
from ._places import (
    PATH_VARIABLE,
    THE_PROCESS,
    THE_SYSTEM,
    confining_root,
    installation_of,
    native,
    pinned_major,
)
from ._search import FOREIGN, STUB, Candidate, LoadFailure, Search
from ._types import LoadedDL, LoaderCatalog, LoaderEntry, warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ParamSpec, Protocol, TypeVar

    P = ParamSpec("P")
    R = TypeVar("R", covariant=True)

    class CachedFunction(Protocol[P, R]):
        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
        def cache_clear(self) -> None: ...


def cleared_by(forget: Callable[[], None]) -> Callable[[Callable[P, R]], CachedFunction[P, R]]:
    """Return a decorator that gives a public function its `cache_clear`."""

    def decorate(function: Any) -> Any:
        function.cache_clear = forget
        return function

    return decorate


class Loader:
    """The state behind load_nvidia_dynamic_lib: one load at a time, and each success remembered."""

    def __init__(self, catalog: LoaderCatalog) -> None:
        self.catalog = catalog
        # These three are by handle. No handle is ever closed, so none goes stale.
        self.copies: dict[int, Candidate] = {}
        self.results: dict[int, LoadedDL] = {}
        self.reasons: dict[int, str] = {}  # why each copy won
        self._answers: dict[object, LoadedDL] = {}  # by the call
        self.lock = _thread.RLock()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._after_fork)

    def load(self, name: str, cuda_major: int | None = None) -> LoadedDL:
        """Return the library, loaded, or raise an error that says why it cannot be."""
        pin, root = pinned_major(cuda_major), confining_root()
        call = (name, pin, root, self.catalog.serves_pathfinder_clients)
        loaded = self._answers.get(call)
        if loaded is None:
            with self.lock:
                loaded = self._answers[call] = self._load(name, pin, root)
        return loaded

    def _load(self, name: str, pin: int | None, root: str | None) -> LoadedDL:
        library = self.catalog.libraries.get(name)
        if library is None or not library.names or sys.platform not in ("linux", "win32"):
            from ._errors import not_offered

            raise not_offered(self.catalog, name)
        search = Search(self.catalog, library, root, {})
        loaded = _LoadRequest(self, pin, root).load(search)
        if loaded is None:
            from ._errors import load_error

            raise load_error(search, pin)
        return loaded

    def load_driver(self, driver: LoaderEntry) -> LoadedDL | None:
        """Return the driver library, loaded, or None if it cannot be."""
        return _LoadRequest(self, None, None).load(Search(self.catalog, driver, None, {}))

    def resident(self) -> dict[str, Candidate]:
        """Return the catalog's libraries that are in the process, by name, whoever loaded them."""
        found = {}
        for name, handle in native.handles(self.catalog.owners).items():
            if handle not in self.copies:
                library, path = self.catalog.owners[name], native.path_of(handle)
                self.copies[handle] = Candidate(self.catalog, library, name, path, THE_PROCESS)
                self.copies[handle].handle = handle
            found[name] = self.copies[handle]
        return found

    def forget(self) -> None:
        """Forget every result. The libraries stay in the process, where a load finds them."""
        with self.lock:
            for table in (self._answers, self.copies, self.results, self.reasons):
                table.clear()

    def _after_fork(self) -> None:
        if not self.lock.acquire(blocking=False):  # its holder does not exist in the child
            _forget_unfinished_imports()
        self.lock = _thread.RLock()


class _LoadRequest:
    """One call's library and its dependencies."""

    def __init__(self, loader: Loader, pin: int | None, root: str | None) -> None:
        self._loader = loader
        self._catalog = loader.catalog
        self._root = root
        self._chooser = LibraryChooser(pin, loader.load_driver)
        self._warned: set[str] = set()

    def load(
        self, search: Search, parents: tuple[Candidate, ...] = (), may_mix: bool = True
    ) -> LoadedDL | None:
        """Load the best copy that does load. If none does, *search* holds what an error needs.

        *parents* is the chain of libraries that wait for this one, the nearest last.
        """
        while True:
            search.resident = self._loader.resident()
            candidate, why = self._chooser.choose(search, parents, may_mix)
            self._warn(search.warnings)
            if candidate is None:
                return None
            if candidate.handle in self._loader.results:
                return self._loader.results[candidate.handle]
            self._warn_of_mix(candidate, majors_in_use(search, parents))
            failure = self._open(candidate, parents)
            if failure is None:
                return self._finish(search, candidate, why)
            if candidate.header.is_foreign:  # a driver, which was tried in spite of that
                search.unusable[candidate.file] = FOREIGN
                continue
            search.failures.append(failure)
            # No other copy can make up for the driver, or stand in for the one toolkit's own.
            if search.root or failure.lacks_only_the_driver():
                return None

    def _open(self, candidate: Candidate, parents: tuple[Candidate, ...]) -> LoadFailure | None:
        """Bring the candidate into the process after its dependencies, or return why not."""
        missing = self._load_dependencies(candidate, parents)
        if candidate.handle:
            return None
        try:
            for name, search in missing.items():
                # The system, left to find it, might take a file that is ruled out or cut short.
                is_cut = any(failure.candidate.header.is_cut for failure in search.failures)
                if search.root or search.passed_over or is_cut:
                    raise OSError(f"{name} is {'unusable' if search.failures else 'missing'}")
            candidate.header.check_whole()
            candidate.handle = native.load(candidate.entry, candidate.file)
        except OSError as error:
            return LoadFailure(candidate, str(error), missing)
        if not candidate.folder:
            candidate.file = native.path_of(candidate.handle)
        self._loader.copies.setdefault(candidate.handle, candidate)
        return None

    def _load_dependencies(
        self, parent: Candidate, parents: tuple[Candidate, ...]
    ) -> dict[str, Search]:
        """Load those that can be found. Return the search for each linked name that cannot be.

        None is required here: a release may have stopped linking one, and the system may find it
        by RUNPATH.
        """
        linked = {}  # the name that the parent links, by library
        for name in filter(None, map(self._catalog.known_name, parent.header.needed)):
            linked[self._catalog.owners[name].name] = name
        parents = (*parents, parent)
        missing = {}
        for name in dict.fromkeys((*parent.entry.dependencies, *linked)):
            library = self._catalog.libraries[name]
            if not library.names or any(each.entry is library for each in parents):
                continue
            search = Search(self._catalog, library, self._root, {})
            if name in linked:
                search.names = [linked[name]]
            if parent.folder and not parent.handle:
                found_via = parent.place.found_via
                search.beside = [installation_of(parent.entry, parent.folder, found_via, library)]
            if not self.load(search, parents, may_mix=name in linked) and name in linked:
                missing[linked[name]] = search
        return missing

    def _finish(self, search: Search, candidate: Candidate, why: str) -> LoadedDL | None:
        """Make a candidate that is in the process ready for use, and remember it."""
        path, place, handle = candidate.file, candidate.place, candidate.handle
        if place is THE_SYSTEM and is_stub(path):  # it was only a name so far
            search.unusable[path] = STUB
            return None
        warnings = native.prepare(candidate.entry, candidate.name, path) + candidate.warnings
        if any(each.found_via == PATH_VARIABLE and each is not place for each in search.tried):
            from ._advice import unusable_chosen_files

            for file, fault in unusable_chosen_files(search, candidate).items():
                warnings.append(f"Using {path}, since {file} {fault}.")
        for failure in search.failures:
            cause = f"{failure.candidate.path()} cannot be loaded: {failure.reason}"
            warnings.append(f"Using {path}, since {cause}.")
        loaded = LoadedDL(path, place is THE_PROCESS, handle, place.found_via, candidate.major)
        self._loader.reasons.setdefault(handle, _reason(search, candidate, why))
        loaded = self._loader.results.setdefault(handle, loaded)
        self._warn(warnings)
        return loaded

    def _warn_of_mix(self, candidate: Candidate, in_use: dict[int, str]) -> None:
        if not candidate.may_be(tuple(in_use)):
            from ._errors import library_mix_warning

            self._warn([library_mix_warning(candidate, *each) for each in in_use.items()])

    def _warn(self, messages: list[str]) -> None:
        for message in messages:
            if message not in self._warned:
                self._warned.add(message)
                warn(message)


def _reason(search: Search, winner: Candidate, why_its_major: str) -> str:
    """Return why the copy won, for the report."""
    reasons = [why_its_major] if why_its_major else []
    reasons += [f"{failure.candidate.path()} cannot be loaded" for failure in search.failures]
    for copy in search.outdated:
        if search.names.index(copy.name) > search.names.index(winner.name):
            reasons.append(f"{copy.file} is of an older interface")
    if winner.place is THE_PROCESS:
        reasons.append("it was already in the process")
    else:
        newest = "the newest " if winner.is_newest_of_several else ""
        reasons.append(f"it is {newest}in the first place that has one: {winner.place.description}")
    return ", and ".join(dict.fromkeys(reasons))


def _forget_unfinished_imports() -> None:
    """Let this thread import anew whatever a thread that a fork left behind was importing.

    Python locks each module while it is imported, and does not release those locks in a child,
    where the next import of it would wait for ever. It offers no public way to release them, so on
    a Python that keeps them elsewhere this does nothing.
    """
    locks = getattr(sys.modules.get("_frozen_importlib"), "_module_locks", {})
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) == _thread.get_ident():
            continue
        locks.pop(name, None)
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if getattr(spec, "_initializing", False):
            del sys.modules[name]
