"""Which releases had which version of each component, as the readings of packages tell."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ..text import natural
from . import names
from .binary import Binary
from .package import Package, Pin, component
from .reading import Reading, Row
from .release import Release

_FILE_VERSION = re.compile(r".*\.so\.([0-9]+(?:\.[0-9]+){2,})")


class LowerBound(NamedTuple):
    """Proof that a component's version came after some release."""

    version: str
    first_seen: Release
    older_in: Release  # a release before that, which still had only older versions


def version_of(row: Row, package: Package | None) -> str | None:
    """Return the version of a library's component. It is the same in every wrapper."""
    if package:
        return package.version
    match = _FILE_VERSION.fullmatch(row.file)
    return match[1] if match else None


class Components:
    """It learns only from readings whose release was stated, so no date rests on another."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self._readings = readings

    def releases_of(self, rows: Sequence[Row], package: Package | None) -> set[Release]:
        """Return the releases known to have shipped all of an input's files, as they are."""
        if package is None:
            matches = [self.releases_with(row, None) for row in rows if isinstance(row, Binary)]
            return set.intersection(*matches) if matches else set()
        found = {release for pin, release in self._pins[package.project] if pin.allows(package)}
        # A package is one component, so any of its files dates them all.
        return found.union(*(self.releases_with(row, package) for row in rows))

    def releases_with(self, row: Row, package: Package | None) -> set[Release]:
        """Return the recorded releases that have this very version of the library's component."""
        version = version_of(row, package)
        return self._versions[_stem(row)].get(version, set()) if version else set()

    def lower_bound(self, row: Row, package: Package | None, claimed: Release) -> LowerBound | None:
        """Return the proof that the library is newer than *claimed*, if the evidence has one.

        A match alone is no proof, since a release that was never read may have had it too.
        """
        version = version_of(row, package)
        releases = self.releases_with(row, package)
        others = [each for each in releases if each != claimed]
        if version is None or not others or min(others) < claimed:
            return None
        first_seen = min(others)
        versions: dict[Release, list[str]] = defaultdict(list)
        for known, releases in self._versions[_stem(row)].items():
            for release in releases:
                if claimed <= release < first_seen:
                    versions[release].append(known)
        for release in sorted(versions):
            if all(natural(each) < natural(version) for each in versions[release]):
                return LowerBound(version, first_seen, release)
        return None

    def has_name(self, row: Row, major: int) -> bool:
        """Tell whether a release of that major is known to ship the library's name."""
        name = names.canonical(row.name)
        for reading in self._readings:
            is_of_the_major = reading.label and reading.label.major == major
            if is_of_the_major and any(names.canonical(each.name) == name for each in reading.rows):
                return True
        return False

    def is_part_of(self, row: Row, pin: Pin, major: int) -> bool:
        """Tell whether a file is one of those that the pin's component is known by."""
        name = component(pin.project)
        if known := self._files.get((name, major)):
            return (type(row), _stem(row)) in known
        return _stem(row).startswith(name)

    def _packages(self) -> Iterator[tuple[Package, Release, Reading]]:
        for reading in self._readings:
            if reading.origin.package and isinstance(reading.label, Release):
                yield reading.origin.package, reading.label, reading

    @cached_property
    def _versions(self) -> dict[str, dict[str, set[Release]]]:
        """The releases of each version, by stem. What a person overruled proves nothing."""
        versions: dict[str, dict[str, set[Release]]] = defaultdict(lambda: defaultdict(set))
        for package, release, reading in self._packages():
            for row in reading.rows:
                if not row.trusted:
                    versions[_stem(row)][package.version].add(release)
        return versions

    @cached_property
    def _pins(self) -> dict[str, list[tuple[Pin, Release]]]:
        pins = defaultdict(list)
        for reading in self._readings:
            if isinstance(reading.label, Release):
                for pin in reading.pins:
                    pins[pin.project].append((pin, reading.label))
        return pins

    @cached_property
    def _files(self) -> dict[tuple[str, int], set[tuple[type, str]]]:
        """Each component's libraries in a major, or its artifacts if it has no library."""
        files: dict[tuple[str, int], set[tuple[type, str]]] = defaultdict(set)
        for package, release, reading in self._packages():
            own = files[component(package.project), release.major]
            for row in reading.libraries or reading.artifacts:
                own.add((type(row), _stem(row)))
        return files


def _stem(row: Row) -> str:
    return (names.stem(row.name) or row.name).lower()
