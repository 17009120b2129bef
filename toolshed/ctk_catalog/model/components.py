"""Which releases had which version of each component, as the evidence's package names tell."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from ..text import natural
from . import names
from .evidence import Evidence, Row
from .package import Package, package_named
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
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    def releases_with(self, row: Row, package: Package | None) -> set[Release]:
        """Return the recorded releases that have this very version of the library's component."""
        version = version_of(row, package)
        found: set[Release] = set()
        if version is None:
            return found
        for source, releases in self._sources[_component(row)].items():
            # Looking for the text first spares parsing the name of every wheel on record.
            known = package_named(source) if version in source else None
            if known and known.version == version:
                found |= releases
        return found

    def lower_bound(self, row: Row, package: Package | None, claimed: Release) -> LowerBound | None:
        """Return the proof that the library is newer than *claimed*, if the evidence has one.

        A match alone is no proof, since a release that was never read may have had it too.
        """
        version = version_of(row, package)
        others = self.releases_with(row, package) - {claimed}
        if version is None or not others or min(others) < claimed:
            return None
        first_seen = min(others)
        versions: dict[Release, list[str]] = defaultdict(list)
        for source, releases in self._sources[_component(row)].items():
            if known := package_named(source):
                for release in releases:
                    versions[release].append(known.version)
        for release in sorted(versions):
            has_only_older = all(natural(each) < natural(version) for each in versions[release])
            if claimed <= release < first_seen and has_only_older:
                return LowerBound(version, first_seen, release)
        return None

    def has_name(self, row: Row, major: int) -> bool:
        """Tell whether a release of that major is known to ship the library's name."""
        name = names.canonical(row.name)
        for label, other in self._evidence.sightings():
            if label and label.major == major and names.canonical(other.name) == name:
                return True
        return False

    @cached_property
    def _sources(self) -> dict[str, dict[str, set[Release]]]:
        """The releases of each input, by component. What a person overruled proves nothing."""
        sources: dict[str, dict[str, set[Release]]] = defaultdict(lambda: defaultdict(set))
        for record in self._evidence:
            if isinstance(record.label, Release):
                for row in record.all_rows:
                    if not row.trusted:
                        sources[_component(row)][row.source].add(record.label)
        return sources


def _component(row: Row) -> str:
    return (names.stem(row.name) or row.name).lower()
