"""Which copy of a library wins. Choosing loads nothing but, where majors compete, the driver.

The CUDA major is decided by a pin, then by what is already loaded, then by what the driver can
run, then by the order of the search, and only within one place by which is newest.
"""

from __future__ import annotations

import ctypes
import sys

from ._layout import files_in
from ._places import MAJOR_VARIABLE, SYSTEM, THE_SYSTEM, named_installations, native, toolkits_with
from ._search import Candidate, Search
from ._types import LoadedDL, LoaderEntry, Majors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator


def majors_in_use(search: Search, parents: tuple[Candidate, ...]) -> dict[int, str]:
    """Return the path of a library of each major that the process has, or is about to have."""
    paths: dict[int, str] = {}
    for copy in (*search.resident.values(), *parents):
        if copy.major:
            paths.setdefault(copy.major, copy.file)
    return paths


class LibraryChooser:
    """The pin of one call, and the means to ask the driver."""

    def __init__(
        self, pin: int | None, load_driver: Callable[[LoaderEntry], LoadedDL | None]
    ) -> None:
        self._pin = pin
        self._load_driver = load_driver
        self._driver_version: int | None = None  # like 12020, once it has been asked

    def choose(
        self, search: Search, parents: tuple[Candidate, ...] = (), may_mix: bool = True
    ) -> tuple[Candidate | None, str]:
        """Return the copy that wins, and what decided its major if the search's order did not.

        *parents* is the chain of libraries that wait for this one, the nearest last. If it
        *may_mix*, a copy of another major is better than none, unless there is a pin.
        """
        in_use = majors_in_use(search, parents)
        wanted = self._wanted_majors(tuple(in_use), parents[-1].majors if parents else ())
        first = search.first(wanted)
        if first is None:
            if may_mix and self._pin is None:
                first = next(filter(search.is_free, search.passed_over), None)
            return first, "there is no copy of the CUDA major that is in the process"
        if first.handle or search.entry.in_driver:
            return first, ""
        if self._pin is not None:
            return first, f"CUDA {self._pin} is pinned"
        if len(wanted) == 1:
            return first, f"{in_use[wanted[0]]} is of CUDA {wanted[0]}"
        return self._weigh_other_majors(search, first)

    def _wanted_majors(self, in_use: Majors, of_parent: Majors) -> Majors:
        if self._pin is not None:
            return (self._pin,)
        return tuple(major for major in in_use if major in of_parent) or of_parent or in_use

    def _weigh_other_majors(self, search: Search, first: Candidate) -> tuple[Candidate, str]:
        """Return the copy that wins where nothing has settled the major, and why if not *first*."""
        why = ""
        if first.place is THE_SYSTEM and not search.wanted:
            first, why = _in_an_earlier_toolkit(search, first)
        for older in _of_older_majors(search, first):
            if self._driver_runs(search, first):
                break
            if self._driver_runs(search, older):
                if older.place.warning:
                    older.warnings.append(older.place.warning)
                major, rest = divmod(self._driver_version or 0, 1000)
                return older, f"the driver runs CUDA only up to {major}.{rest // 10}"
        if first.place.found_via == SYSTEM and first.major and not search.wanted:
            self._warn_of_named_installation(search, first)
        return first, why

    def _warn_of_named_installation(self, search: Search, winner: Candidate) -> None:
        """Warn if a variable names another major than the system has, since that comes later."""
        copies = list(_again(search).copies(named_installations(search.entry)))
        copies = [copy for copy in copies if copy.place is copies[0].place]
        if not copies or copies[0].major is None or any(c.may_be(winner.majors) for c in copies):
            return
        named = copies[0]
        if named.majors < winner.majors or self._driver_runs(search, named):
            winner.warnings.append(
                f"Using {winner.path()} of CUDA {winner.major}, since the system's search "
                f"comes before {named.place.description}, which has CUDA {named.major}. To get "
                f"that, set {MAJOR_VARIABLE}={named.major} or pass cuda_major={named.major}."
            )

    def _driver_runs(self, search: Search, copy: Candidate) -> bool:
        """Tell whether the driver is new enough for *copy*, or does not say."""
        if self._driver_version is None:
            driver = _installed_driver(search)
            self._driver_version = self._ask(driver) if driver else 0
        return not self._driver_version or min(copy.majors) <= self._driver_version // 1000

    def _ask(self, driver: LoaderEntry) -> int:
        """Return the newest CUDA that the driver runs, or 0 if it does not tell.

        The function needs no initialised driver, so a process may still fork afterwards.
        """
        loaded = self._load_driver(driver)
        if loaded is None:
            return 0
        function = getattr(ctypes.CDLL(loaded.abs_path), driver.version_function, None)
        version = ctypes.c_int()
        return version.value if function and function(ctypes.byref(version)) == 0 else 0


def _in_an_earlier_toolkit(search: Search, first: Candidate) -> tuple[Candidate, str]:
    """Prefer the toolkit of another major's canary that comes earlier on the user's path.

    An HPC module lists only a toolkit's main folder, and some libraries lie outside that.
    """
    for name in search.entry.canaries:
        canary = search.catalog.libraries[name]
        found = next(Search(search.catalog, canary, None, {}).copies([THE_SYSTEM]), None)
        if found is None or first.may_be(found.majors) or not _comes_before(found, first):
            continue
        for copy in _again(search).copies(toolkits_with(canary, search.entry)):
            if copy.major == found.major and copy.name not in search.resident:
                return copy, f"the system's search has {found.file} first"
    return first, ""


def _comes_before(one: Candidate, other: Candidate) -> bool:
    """Tell whether Linux searches the folder of *one* earlier. Its cache comes last."""
    if sys.platform != "win32":
        for folder in native.folders_before_cache():
            if folder in (one.folder, other.folder):
                return folder != other.folder
    return False


def _of_older_majors(search: Search, first: Candidate) -> Iterator[Candidate]:
    """Yield the copies of a major before that of *first*, if there is a driver to prefer them."""
    major = min(first.majors, default=0)
    if major <= min(search.catalog.majors, default=major) or not _installed_driver(search):
        return
    library, again = search.entry, _again(search)
    for name in search.names:
        if library.name_tells_major(name) and library.names[name][0] >= major:
            again.names.remove(name)
    for copy in again.copies() if again.names else ():
        is_older = bool(copy.majors) and max(copy.majors) < major
        if is_older and copy.may_be(search.wanted) and again.is_free(copy):
            yield copy


def _again(search: Search) -> Search:
    """Return a search like this one, whose notes stay out of this one's messages."""
    again = Search(search.catalog, search.entry, search.root, search.resident)
    again.names, again.beside, again.failures = search.names[:], search.beside, search.failures
    return again


def _installed_driver(search: Search) -> LoaderEntry | None:
    """Return the driver library that tells its version, if there is a file of it. Load nothing."""
    for library in search.catalog.available:
        for name in library.names if library.version_function else ():
            if name in search.resident or native.system_has(library, name):
                return library
            if any(files_in(folder, [name]) for folder in library.system_folders):
                return library
    return None
