"""Copies of another CUDA major than the first one found, where nothing has settled the major."""

from __future__ import annotations

import sys

from ._choice import MAJOR_VARIABLE
from ._installations import NAMED_STEPS, toolkits_with
from ._places import SYSTEM, THE_SYSTEM
from ._search import Search

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ._library import Library
    from ._results import LoadedDL
    from ._search import Candidate


class Rivals:
    """A look past the first copy of one search."""

    def __init__(
        self,
        search: Search,
        driver: Library | None,
        load_driver: Callable[[Library], LoadedDL | None],
    ) -> None:
        self._search = search
        self._driver = driver
        self._load_driver = load_driver
        self._version: int | None = None

    def contest(self, first: Candidate) -> tuple[Candidate, str]:
        """Return the copy that wins, and the reason if that is not the *first*."""
        why = ""
        if first.place is THE_SYSTEM and not self._search.wanted and sys.platform == "linux":
            first, why = self._in_an_earlier_toolkit(first)
        if self._driver and first.majors:
            for rival in self._older_copies(min(first.majors)):
                if self._driver_may_run(first):
                    break
                if self._driver_may_run(rival):
                    if rival.place.warning:
                        rival.warnings.append(rival.place.warning)
                    return rival, f"the driver runs CUDA only up to {self._release()}"
        if first.place.found_via == SYSTEM and first.major and not self._search.wanted:
            self._warn_of_named_installation(first)
        return first, why

    def _in_an_earlier_toolkit(self, first: Candidate) -> tuple[Candidate, str]:
        """Prefer the toolkit of another major's canary that comes earlier on the user's path.

        An HPC module lists only a toolkit's main folder, and some libraries lie outside that.
        """
        search = self._second_search()
        for name in search.library.canaries:
            canary = search.catalog.libraries[name]
            found = next(Search(search.catalog, canary, None).candidates([THE_SYSTEM]), None)
            if found is None or first.may_be(found.majors) or not _comes_before(found, first):
                continue
            for copy in search.candidates(toolkits_with(canary, search.library)):
                if copy.major == found.major and search.is_free(copy):
                    return copy, f"the system's search has {found.path} first"
        return first, ""

    def _older_copies(self, major: int) -> Iterator[Candidate]:
        """Yield the copies that are known to be of a major before *major*."""
        search = self._second_search()
        library = search.library
        for name in search.names[:]:
            if library.name_tells_major(name) and library.names[name][0] >= major:
                search.names.remove(name)
        if not search.names or major <= min(search.catalog.majors, default=major):
            return
        for copy in search.candidates():
            is_older = bool(copy.majors) and max(copy.majors) < major
            if is_older and copy.may_be(self._search.wanted) and search.is_free(copy):
                yield copy

    def _warn_of_named_installation(self, winner: Candidate) -> None:
        """Warn if a variable names another major than the system has, since that comes later."""
        search = self._second_search()
        for step in NAMED_STEPS:
            copies = list(search.candidates(step(search.catalog, search.library)))
            if not copies:
                continue
            named = copies[0]
            if any(copy.may_be(winner.majors) for copy in copies) or named.major is None:
                return
            if named.majors > winner.majors and not self._driver_may_run(named):
                return
            winner.warnings.append(
                f"Using {winner.full_path()} of CUDA {winner.major}, since the system's search "
                f"comes before {named.place.description}, which has CUDA {named.major}. To get "
                f"that, set {MAJOR_VARIABLE}={named.major} or pass cuda_major={named.major}."
            )
            return

    def _second_search(self) -> Search:
        """Return a search like the first, whose notes stay out of the first one's messages."""
        first = self._search
        search = Search(first.catalog, first.library, first.root)
        search.names = first.names[:]
        search.beside, search.resident = first.beside, first.resident
        search.failures = first.failures
        return search

    def _driver_may_run(self, copy: Candidate) -> bool:
        """Tell whether the driver is new enough for *copy*, or does not say."""
        if self._version is None:
            self._version = self._ask_driver()
        return not self._version or min(copy.majors) <= self._version // 1000

    def _ask_driver(self) -> int:
        """Return the newest CUDA that the driver runs, like 12020, or 0 if it does not tell.

        The function needs no initialised driver, so a process may still fork afterwards.
        """
        loaded = self._driver and self._load_driver(self._driver)
        if self._driver is None or not loaded:
            return 0
        import ctypes

        driver = ctypes.CDLL(loaded.abs_path, handle=loaded._handle_uint)
        function = getattr(driver, self._driver.version_function, None)
        version = ctypes.c_int()
        if function is None or function(ctypes.byref(version)) != 0:
            return 0
        return version.value

    def _release(self) -> str:
        major, rest = divmod(self._version or 0, 1000)
        return f"{major}.{rest // 10}"


def _comes_before(one: Candidate, other: Candidate) -> bool:
    """Tell whether the system searches the folder of *one* earlier. Its cache comes last."""
    from ._linker import folders_before_cache

    for folder in folders_before_cache():
        if folder in (one.folder, other.folder):
            return folder != other.folder
    return False
