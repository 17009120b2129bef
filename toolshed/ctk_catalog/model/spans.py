"""Runs of releases that had something. A release that was not read for it ends no run."""

from collections.abc import Collection, Container, Sequence, Set
from dataclasses import dataclass
from itertools import groupby

from .evidence import Record
from .package import component
from .release import Label, Release


@dataclass(frozen=True)
class Coverage:
    """What was read of one release on one platform, by component."""

    read: frozenset[str]
    unread: frozenset[str]
    is_whole: bool  # all but *unread* was read, since a toolkit or the release's pins were

    @classmethod
    def of(cls, record: Record) -> "Coverage":
        packages = [reading.origin.package for reading in record.readings]
        return cls(
            read=frozenset(component(package.project) for package in packages if package),
            unread=frozenset(component(pin.project) for pin in record.unread),
            is_whole=None in packages or any(reading.pins for reading in record.readings),
        )

    def would_show(self, components: Set[str]) -> bool:
        """Tell whether a file that comes in these components would have been seen."""
        if not self.unread.isdisjoint(components):
            return False
        return self.is_whole or not self.read.isdisjoint(components)


@dataclass(frozen=True)
class Span:
    """A run of releases of one major."""

    first: Release
    last: Release
    is_oldest: bool  # no earlier release is known to lack it
    is_open: bool  # nor any later one
    unread: tuple[Release, ...] = ()  # those in it or next to it of which nothing is known

    def __str__(self) -> str:
        # An open span names no end, so that a bump changes only the rows of what it renames.
        if self.is_open:
            return f"since {self.first}"
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"


def spans(
    having: Container[Label], releases: Sequence[Release], unread: Collection[Release] = ()
) -> list[Span]:
    """Return the runs of *releases*, which are oldest first, that lie in *having*."""
    found = []
    for may_have, group in groupby(releases, lambda each: each in having or each in unread):
        run = list(group)
        seen = [each for each in run if each in having] if may_have else []
        if seen:
            is_oldest, is_open = run[0] == releases[0], run[-1] == releases[-1]
            # Before the oldest release that was read for it, nothing is known in any case.
            start = run.index(seen[0]) if is_oldest else 0
            unknown = tuple(each for each in run[start:] if each not in having)
            found.append(Span(seen[0], seen[-1], is_oldest, is_open, unknown))
    return found
