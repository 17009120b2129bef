"""Which releases have all that a binary uses of the toolkit, and why the others do not."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from ..model.majors import MajorRange
from ..model.release import Release
from ..text import listed
from .libraries import KnownLibraries
from .links import Lack, Link, Use


class ReleaseNeeds:
    def __init__(self, links: Sequence[Link], libraries: KnownLibraries) -> None:
        self.links = [link for link in links if link.is_of_the_toolkit]
        self._releases = libraries.toolkits.releases if self.links else []

    @cached_property
    def majors(self) -> MajorRange:
        """The majors that all the links can belong to. What it opens counts as far as that fits."""
        majors = MajorRange()
        for link in self.links:  # those that it opens come last
            if link.use is not Use.OPENED or not (majors & link.majors).is_empty:
                majors &= link.majors
        return majors

    @cached_property
    def lowest_release(self) -> Release | None:
        """The first release that is known to have everything, if one can be told."""
        return next(filter(self.are_met_by, self._releases), None)

    def fit(self, major: int) -> bool:
        """Tell whether a CUDA major has the names of all the links."""
        fitting = [link for link in self.links if not (self.majors & link.majors).is_empty]
        return self.majors.has(major) and all(link.fits_major(major) for link in fitting)

    def are_met_by(self, release: Release) -> bool:
        """Tell whether a release is known to have everything."""
        return all(
            not link.unknown_symbols and link.lack_in(release) == Lack() for link in self.links
        )

    def problems(self) -> Iterator[str]:
        """Yield what is wrong whatever the release."""
        if self.majors.is_empty:
            linked = [link for link in self.links if link.use is Use.LINKED]
            old = min(linked, key=lambda link: link.majors.last)
            new = max(linked, key=lambda link: link.majors.first)
            both = f"{old.name} is of {old.majors}, and {new.name} of {new.majors}"
            yield f"it links two CUDA majors: {both}."

    def problems_with(self, release: Release) -> Iterator[str]:
        for link in self.links:
            if not link.is_bundled and (lack := link.lack_in(release)):
                yield f"CUDA {release} lacks {link.describe(lack)}."

    def doubts_about(self, release: Release) -> Iterator[str]:
        for link in self.links:
            if not link.is_bundled and link.lack_in(release) is None:
                cause = f"that library was not read on {link.platform}"
                if link.has_fallback and not link.fits_major(release.major):
                    cause = "it may open that library by a name without a version"
                yield (
                    f"Whether CUDA {release} has all that it needs of {link.name} is not known: "
                    f"{cause}."
                )

    def doubts(self) -> list[str]:
        """Return why no lowest release can be told, if none can."""
        if not self.links or self.lowest_release or self.majors.is_empty:
            return []
        reasons = [reason for link in self.links for reason in _why_no_release(link)]
        return reasons or ["No recorded release is known to have all that it imports."]

    def notes(self) -> Iterator[str]:
        """Yield what bounds the releases, below and above."""
        lowest = self.lowest_release
        if lowest is None:
            return
        fitting = [each for each in self._releases if self.majors.has(each.major)]
        if earlier := [each for each in fitting if each < lowest]:
            if lacking := self._lacking(earlier[-1]):
                yield f"It needs CUDA {lowest} for {lacking}."
            else:
                platform = self.links[0].platform
                yield f"CUDA {earlier[-1]} may do too, but was not read in full on {platform}."
        for release in fitting:
            if release > lowest and (lacking := self._lacking(release)):
                yield f"CUDA {release} no longer has {lacking}."
                return

    def _lacking(self, release: Release) -> str:
        found = []
        for link in self.links:
            if lack := link.lack_in(release):
                found.append(link.describe(lack))
        return "; ".join(found)


def _why_no_release(link: Link) -> Iterator[str]:
    if not any(map(link.library.is_recorded, link.recorded_names)):
        yield f"No recorded release has {link.original_name}."
    elif not link.library.symbols:
        yield f"The symbols of {link.original_name} are not recorded."
    else:
        if unseen := sorted(link.symbols - link.library.symbols):
            yield f"No recorded release has {listed(unseen)} in {link.original_name}."
        if link.unknown_symbols:
            unknown = listed(sorted(link.unknown_symbols))
            yield f"Whether any release has {unknown} in {link.original_name} is not known."
