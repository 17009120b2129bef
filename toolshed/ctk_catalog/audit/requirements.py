"""Whether a wheel's requirements allow a toolkit wheel that is too old for one of its binaries."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from ..model.evidence import RecordKey
from ..model.package import component, wheel_named
from ..model.release import Release
from .links import Lack, Link
from .metadata import Install
from .needs import what_is_lacking

_TOOLKIT = "cuda-toolkit"
_CUDA_11 = Release.parse("11.8.0")


class _Offer(NamedTuple):
    """The wheel in which a release has a library."""

    release: Release
    project: str
    version: Version


class Requirements:
    """What one way of installing a wheel allows of the library behind one link."""

    def __init__(
        self, install: Install, link: Link, is_meant_for: Callable[[Release], bool]
    ) -> None:
        """*is_meant_for* tells the releases with which the link's binary would be loaded."""
        self._install = install
        self._link = link
        self._is_meant_for = is_meant_for
        self._offers = list(_offers(link))
        # Each major has projects of its own, and pip installs them side by side.
        with_the_name = {each.project for each in self._offers if self._has_name(each)}
        if any(self._on(project) for project in with_the_name):
            self._offers = [each for each in self._offers if each.project in with_the_name]

    def problem(self) -> str | None:
        """Return a clause on the oldest wheel that is allowed and too old, if there is one."""
        for offer in self._offers:
            if self._is_meant_for(offer.release) and (version := self._allowed_up_to(offer)):
                lack = self._link.lack_in(offer.release)
                if lack and (later := self._first_to_supply(lack, offer)):
                    return (
                        f"{self._describe(offer)} allows {offer.project} {version}, which lacks "
                        f"{what_is_lacking(self._link, lack)}. "
                        f"Require {self._remedy(offer, later)}."
                    )
        return self._only_cuda_11()

    def _only_cuda_11(self) -> str | None:
        """The evidence begins with CUDA 12, so it has no offer for such a requirement."""
        if self._link.majors.has(_CUDA_11.major) or not self._is_meant_for(_CUDA_11):
            return None
        if not self._offers or any(self._allows(each, each.version) for each in self._offers):
            return None
        stale = self._on(re.sub(r"(-cu1[0-9])?$", "-cu11", self._offers[0].project, count=1))
        for requirement in self._on(_TOOLKIT):
            pins = [each for each in _pinned_versions([requirement]) if each.major == 11]
            if pins or requirement.specifier.contains(str(_CUDA_11)):
                stale.append(requirement)
        if not stale:
            return None
        return (
            f"the wheel's requirement {_without_marker(stale[0])} is for CUDA 11, which lacks "
            f"{self._link.original_name}. Require the wheels of {self._link.majors}."
        )

    def doubt(self) -> str | None:
        """Return a sentence if the library is required, but in no version that was read."""
        required = [each for each in self._offers if self._bearing_on(each)]
        for offer in required:
            if self._allows(offer, offer.version) and self._link.lack_in(offer.release) is not None:
                return None
        if not required:
            return None
        return (
            f"Whether {self._describe(required[0])} gives all that it needs of {self._link.name} "
            f"is not known: no such version was read on {self._link.platform}."
        )

    def _has_name(self, offer: _Offer) -> bool:
        key = RecordKey(offer.release, self._link.platform)
        return self._link.history.has_name(key, self._link.original_name)

    def _on(self, project: str) -> list[Requirement]:
        requirements = self._install.requirements
        return [each for each in requirements if canonicalize_name(each.name) == project]

    def _bearing_on(self, offer: _Offer) -> list[Requirement]:
        """Beside a direct requirement, cuda-toolkit counts only if its extras pin the wheel."""
        direct, toolkit = self._on(offer.project), self._on(_TOOLKIT)
        if not any(self._on(each.project) for each in self._offers):
            return toolkit
        pinning = {"all", component(offer.project)}
        return direct + [each for each in toolkit if pinning & set(map(str.lower, each.extras))]

    def _allows(self, offer: _Offer, version: Version) -> bool:
        requirements = self._bearing_on(offer)
        for requirement in requirements:
            is_toolkit = canonicalize_name(requirement.name) == _TOOLKIT
            candidate = str(offer.release) if is_toolkit else version
            if requirement.url or not requirement.specifier.contains(candidate, prereleases=True):
                return False
        return bool(requirements)

    def _allowed_up_to(self, offer: _Offer) -> Version | None:
        """Return the offer's version if it is allowed, or else an older one that is pinned.

        The evidence does not have every wheel, and what a version lacks, an older one lacks too.
        """
        recorded = {each.version for each in self._offers}
        pinned = set(_pinned_versions(self._on(offer.project))) - recorded
        for version in (offer.version, *sorted(pinned)):
            if version <= offer.version and self._allows(offer, version):
                return version
        return None

    def _first_to_supply(self, lack: Lack, old: _Offer) -> _Offer | None:
        """Return the first later wheel with the least missing, if it has any of what *old* lacks.

        Without one, the symbols were removed or never seen, and nothing says that *old* is too old.
        """
        best, fewest = None, float("inf") if lack.name else len(lack.symbols)
        for offer in self._offers:
            later = self._link.lack_in(offer.release) if offer.release > old.release else None
            if later is not None and not later.name and len(later.symbols) < fewest:
                best, fewest = offer, len(later.symbols)
        return best

    def _describe(self, offer: _Offer) -> str:
        named = " with ".join(map(_without_marker, self._bearing_on(offer)))
        extra = f" of the extra {self._install.extra}" if self._install.extra else ""
        return f"the wheel's requirement {named}{extra}"

    def _remedy(self, old: _Offer, later: _Offer) -> str:
        if self._on(old.project):
            return f"{later.project}>={later.version}"
        return f"{_TOOLKIT}>={later.release}"


def _offers(link: Link) -> Iterator[_Offer]:
    """Yield the wheels that have the library on the link's platform, oldest release first."""
    for (release, platform), rows in link.history.rows.items():
        if isinstance(release, Release) and platform is link.platform:
            wheels = {wheel_named(row.source) for row in rows}
            for wheel in sorted(filter(None, wheels)):
                with suppress(InvalidVersion):  # an installed wheel's folder may be named anyhow
                    yield _Offer(release, wheel.project, Version(wheel.version))


def _pinned_versions(requirements: Iterable[Requirement]) -> Iterator[Version]:
    for requirement in requirements:
        for clause in requirement.specifier:
            if clause.operator == "==":
                yield Version(clause.version.removesuffix(".*"))


def _without_marker(requirement: Requirement) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}{requirement.specifier}"
