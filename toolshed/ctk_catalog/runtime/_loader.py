"""Load the copy that wins, after its dependencies, and remember it."""

from __future__ import annotations

import _thread
import os
import sys

from ._choice import Chooser, majors_in_use, pinned_major
from ._places import (
    PATH_VARIABLE,
    THE_PROCESS,
    THE_SYSTEM,
    confining_root,
)
from ._platform import is_stub, native
from ._results import LoadedDL, warn
from ._search import STUB, Failure, Process, Search

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ParamSpec, Protocol, TypeVar

    from ._library import Catalog, Library
    from ._search import Candidate

    P = ParamSpec("P")
    R = TypeVar("R", covariant=True)

    class Cached(Protocol[P, R]):
        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
        def cache_clear(self) -> None: ...


def cleared_by(forget: Callable[[], None]) -> Callable[[Callable[P, R]], Cached[P, R]]:
    """Return a decorator that gives a public function its `cache_clear`."""

    def decorate(function: Any) -> Any:
        function.cache_clear = forget
        return function

    return decorate


class Loader:
    """The public entry: one load at a time, and each success remembered."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.process = Process(catalog)
        self.results: dict[int, LoadedDL] = {}  # by handle
        self.reasons: dict[int, str] = {}  # why each copy won, by handle
        self._answers: dict[tuple[str, int | None, str | None], LoadedDL] = {}
        self.lock = _thread.RLock()
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._after_fork)

    def load(self, name: str, cuda_major: int | None = None) -> LoadedDL:
        """Return the library, loaded, or raise an error that says why it cannot be."""
        pin, root = pinned_major(cuda_major), confining_root()
        call = (name, pin, root)
        loaded = self._answers.get(call)
        if loaded is None:
            with self.lock:
                loaded = self._answers[call] = self._load(name, pin, root)
        return loaded

    def load_driver(self, driver: Library) -> LoadedDL | None:
        """Return the driver library, loaded, or None if it cannot be."""
        return _Request(self, None, None).load(Search(self.catalog, driver, None))

    def forget(self) -> None:
        """Forget every result. The libraries stay in the process, where a load finds them."""
        with self.lock:
            self._answers.clear()
            self.results.clear()
            self.reasons.clear()
            self.process.forget()

    def _load(self, name: str, pin: int | None, root: str | None) -> LoadedDL:
        library = self.catalog.libraries.get(name)
        if library is None or not library.names or sys.platform not in ("linux", "win32"):
            from ._errors import not_offered

            raise not_offered(self.catalog, name)
        search = Search(self.catalog, library, root)
        loaded = _Request(self, pin, root).load(search)
        if loaded is None:
            from ._errors import explain

            raise explain(search, pin)
        return loaded

    def _after_fork(self) -> None:
        if not self.lock.acquire(blocking=False):  # its holder does not exist in the child
            from ._fork import forget_unfinished_imports

            forget_unfinished_imports()
        self.lock = _thread.RLock()


class _Request:
    """One call's library and its dependencies."""

    def __init__(self, loader: Loader, pin: int | None, root: str | None) -> None:
        self._loader = loader
        self._catalog = loader.catalog
        self._root = root
        self._chooser = Chooser(pin, loader.load_driver)
        self._warned: set[str] = set()

    def load(
        self, search: Search, parents: tuple[Candidate, ...] = (), may_mix: bool = True
    ) -> LoadedDL | None:
        """Load the best copy that does load. If none does, *search* holds what an error needs.

        *parents* is the chain of libraries that wait for this one, the nearest last.
        """
        while True:
            search.resident = self._loader.process.copies()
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
            search.failures.append(failure)
            # No other copy can make up for the driver, or stand in for the one toolkit's own.
            if search.root or failure.lacks_only_the_driver():
                return None

    def _open(self, candidate: Candidate, parents: tuple[Candidate, ...]) -> Failure | None:
        """Bring the candidate into the process after its dependencies, or return why not."""
        missing = self._load_dependencies(candidate, parents)
        if candidate.handle:
            return None
        try:
            for name, search in missing.items():
                if search.has_ruled_out_a_copy():
                    raise OSError(f"{name} is {'unusable' if search.failures else 'missing'}")
            candidate.header.check_whole()
            handle = native.load(candidate.library, candidate.path)
        except OSError as error:
            return Failure(candidate, str(error), missing)
        if not candidate.folder:
            candidate.path = native.path_of(handle)
            candidate.folder = os.path.dirname(candidate.path)
        self._loader.process.add(candidate, handle)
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
        for name in dict.fromkeys((*parent.library.dependencies, *linked)):
            library = self._catalog.libraries[name]
            if not library.names or any(each.library is library for each in parents):
                continue
            search = Search(self._catalog, library, self._root)
            if name in linked:
                search.names = [linked[name]]
            if parent.folder and not parent.handle:
                from ._installations import installation_of

                search.beside = installation_of(parent, library)
            if not self.load(search, parents, may_mix=name in linked) and name in linked:
                missing[linked[name]] = search
        return missing

    def _finish(self, search: Search, candidate: Candidate, why: str) -> LoadedDL | None:
        """Make a candidate that is in the process ready for use, and remember it."""
        if candidate.place is THE_SYSTEM and is_stub(candidate.path):  # it was only a name so far
            search.unusable[candidate.path] = STUB
            return None
        warnings = native.prepare(candidate.library, candidate.name, candidate.path)
        warnings += candidate.warnings
        if any(place.found_via == PATH_VARIABLE for place in search.tried):
            from ._strays import overlooked

            warnings += overlooked(search, candidate)
        reasons = [why] if why else []
        for failure in search.failures:
            path = failure.candidate.full_path()
            reasons.append(f"{path} cannot be loaded")
            warnings.append(f"Using {candidate.path}, since {reasons[-1]}: {failure.reason}.")
        reasons.append(candidate.standing())
        loaded = LoadedDL(
            abs_path=candidate.path,
            was_already_loaded_from_elsewhere=candidate.place is THE_PROCESS,
            _handle_uint=candidate.handle,
            found_via=candidate.place.found_via,
            cuda_major=candidate.major,
        )
        self._loader.reasons.setdefault(candidate.handle, ", and ".join(reasons))
        loaded = self._loader.results.setdefault(candidate.handle, loaded)
        self._warn(warnings)
        return loaded

    def _warn_of_mix(self, candidate: Candidate, in_use: dict[int, str]) -> None:
        if candidate.may_be(tuple(in_use)):
            return
        from ._errors import mix_warning

        for major, path in in_use.items():
            self._warn([mix_warning(self._catalog, candidate, major, path)])

    def _warn(self, messages: list[str]) -> None:
        for message in messages:
            if message not in self._warned:
                self._warned.add(message)
                warn(message)
