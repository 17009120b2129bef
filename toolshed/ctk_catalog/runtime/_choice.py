"""Which copy wins. Choosing loads nothing but, where majors compete, the driver.

The CUDA major is decided by a pin, then by what is already loaded, then by what the driver can
run, then by the order of the search, and only within one place by which is newest.
"""

from __future__ import annotations

import os

from ._places import SYSTEM, setting
from ._platform import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ._library import Library, Majors
    from ._results import LoadedDL
    from ._search import Candidate, Search


MAJOR_VARIABLE = "CTK_LOADER_CUDA_MAJOR"


def pinned_major(argument: int | None) -> int | None:
    """Return the CUDA major that the caller's *argument* pins, or else the variable."""
    if argument is not None:
        if type(argument) is not int:
            raise TypeError(f"cuda_major is {argument!r}, but must be a whole number, like 12.")
        return argument
    text = setting(MAJOR_VARIABLE)
    if not text:
        return None
    if not text.isdecimal() or len(text) > 2:
        raise ValueError(f"{MAJOR_VARIABLE} is {text!r}, but must be a CUDA major alone, like 12.")
    return int(text)


def majors_in_use(search: Search, parents: tuple[Candidate, ...]) -> dict[int, str]:
    """Return the path of a library of each major that the process has, or is about to have."""
    paths: dict[int, str] = {}
    for copy in (*search.resident.values(), *parents):
        if copy.major:
            paths.setdefault(copy.major, copy.path)
    return paths


class Chooser:
    """The pin of one call, and the means to ask the driver."""

    def __init__(self, pin: int | None, load_driver: Callable[[Library], LoadedDL | None]) -> None:
        self.pin = pin
        self.load_driver = load_driver

    def choose(
        self, search: Search, parents: tuple[Candidate, ...] = (), may_mix: bool = True
    ) -> tuple[Candidate | None, str]:
        """Return the copy that wins, and what decided its major if the search's order did not.

        *parents* is the chain of libraries that wait for this one, the nearest last. If it
        *may_mix*, a copy of another major is better than none, unless there is a pin.
        """
        in_use = majors_in_use(search, parents)
        wanted = self._wanted_majors(tuple(in_use), parents[-1].majors if parents else ())
        winner = search.first(wanted)
        if winner is None:
            if may_mix and self.pin is None:
                winner = next(filter(search.is_free, search.passed_over), None)
            return winner, "there is no copy of the CUDA major that is in the process"
        if winner.handle or search.library.in_driver:
            return winner, ""
        if self.pin is not None:
            return winner, f"CUDA {self.pin} is pinned"
        if len(wanted) == 1:
            return winner, f"{in_use[wanted[0]]} is of CUDA {wanted[0]}"
        return self._contest(search, winner)

    def _wanted_majors(self, in_use: Majors, of_parent: Majors) -> Majors:
        if self.pin is not None:
            return (self.pin,)
        if of_parent:
            return tuple(major for major in in_use if major in of_parent) or of_parent
        return in_use

    def _contest(self, search: Search, first: Candidate) -> tuple[Candidate, str]:
        """Let the driver overrule the *first* copy, and warn if that hides a named toolkit."""
        may_hide_a_toolkit = first.place.found_via == SYSTEM
        may_be_too_new = min(first.majors, default=0) > min(search.catalog.majors, default=0)
        driver = _installed_driver(search) if may_hide_a_toolkit or may_be_too_new else None
        if driver is None and not may_hide_a_toolkit:
            return first, ""
        from ._rivals import Rivals

        return Rivals(search, driver, self.load_driver).contest(first)


def _installed_driver(search: Search) -> Library | None:
    """Return the driver library that tells its version, if there is a file of it. Load nothing."""
    for library in search.catalog.available:
        if not library.version_function:
            continue
        for name in library.names:
            if name in search.resident or native.system_has(library, name):
                return library
            for folder in library.system_folders:
                if os.path.isfile(os.path.join(folder, name)):
                    return library
    return None
