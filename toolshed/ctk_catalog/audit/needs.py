"""Which releases have all that a binary imports, and why the others do not."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from ..model.release import Release
from .links import Lack, Link
from .majors import Majors

_MOST_NAMED = 20


def listed(items: Sequence[str], most: int = _MOST_NAMED) -> str:
    """Return the first few items, and the number of the rest."""
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def what_is_lacking(link: Link, lack: Lack) -> str:
    if not lack.name:
        return f"{listed(lack.symbols)} in {link.original_name}"
    if lack.symbols:
        return f"{link.original_name}, and {listed(lack.symbols)} under any name"
    return link.original_name


class Needs:
    def __init__(self, links: Sequence[Link], releases: Sequence[Release]) -> None:
        self.links = [link for link in links if link.is_of_the_toolkit]
        self._releases = releases

    @property
    def majors(self) -> Majors:
        """The majors that all the links can belong to."""
        majors = Majors()
        for link in self.links:
            majors &= link.majors
        return majors

    @cached_property
    def lowest_release(self) -> Release | None:
        """The first release that is known to have everything, if one can be told."""
        if not self.links or any(link.unknown_symbols for link in self.links):
            return None
        return next(filter(self._has_everything, self._releases), None)

    def problems(self) -> Iterator[str]:
        """Yield what is wrong whatever the release."""
        if self.majors.is_empty:
            old = min(self.links, key=lambda link: link.majors.last)
            new = max(self.links, key=lambda link: link.majors.first)
            both = f"{old.name} is of {old.majors}, and {new.name} of {new.majors}"
            yield f"it links two CUDA majors: {both}."
        for link in self.links:
            if missing := link.missing_from_copies():
                yield f"the bundled {link.name} lacks {listed(missing)}."

    def problems_with(self, release: Release) -> Iterator[str]:
        for link in self.links:
            if not link.is_bundled and (lack := link.lack_in(release)):
                yield f"CUDA {release} lacks {what_is_lacking(link, lack)}."

    def doubts_about(self, release: Release) -> Iterator[str]:
        for link in self.links:
            if not link.is_bundled and link.lack_in(release) is None:
                yield (
                    f"Whether CUDA {release} has all that it needs of {link.name} is not known: "
                    f"that library was not read on {link.platform}."
                )

    def notes(self) -> Iterator[str]:
        """Yield what bounds the releases, or why none can be told."""
        for link in self.links:
            if not link.is_linked:
                yield f"It imports from {link.name} without linking it."
        if self.lowest_release:
            yield from self._below(self.lowest_release)
            yield from self._above(self.lowest_release)
        elif self.links:
            reasons: list[str] = []
            for link in self.links:
                reasons += _why_no_release(link)
            yield from reasons or ["No recorded release is known to have all that it imports."]

    def _has_everything(self, release: Release) -> bool:
        return all(link.lack_in(release) == Lack() for link in self.links)

    def _lacking(self, release: Release) -> list[str]:
        found = []
        for link in self.links:
            if lack := link.lack_in(release):
                found.append(what_is_lacking(link, lack))
        return found

    def _below(self, lowest: Release) -> Iterator[str]:
        earlier = [each for each in self._releases if each < lowest and self.majors.has(each.major)]
        if not earlier:
            return
        if lacking := self._lacking(earlier[-1]):
            yield f"It needs CUDA {lowest} for {'; '.join(lacking)}."
        else:
            platform = self.links[0].platform
            yield f"CUDA {earlier[-1]} may do too, but was not read in full on {platform}."

    def _above(self, lowest: Release) -> Iterator[str]:
        later = [each for each in self._releases if each > lowest and self.majors.has(each.major)]
        for release in later:
            if lacking := self._lacking(release):
                yield f"CUDA {release} no longer has {'; '.join(lacking)}."
                return


def _why_no_release(link: Link) -> Iterator[str]:
    if not link.history.is_recorded(link.original_name):
        yield f"No recorded release has {link.original_name}."
    elif not link.history.exports.read:
        yield f"The symbols of {link.original_name} are not recorded."
    else:
        if unseen := [name for name, readings in link.readings.items() if not readings]:
            yield f"No recorded release has {listed(unseen)} in {link.original_name}."
        if link.unknown_symbols:
            unknown = listed(sorted(link.unknown_symbols))
            yield f"Whether any release has {unknown} in {link.original_name} is not known."
