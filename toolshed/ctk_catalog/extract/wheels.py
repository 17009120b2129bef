"""What a wheel's metadata says: whose it is, and which wheels a toolkit release pins."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..model.package import Package, Pin, wheel_named
from ..model.platform import Platform
from ..model.release import Release
from .faults import Unreadable

if TYPE_CHECKING:
    from packaging.markers import Marker

_BY_NVIDIA = re.compile(
    r"^(name: *nvidia|(author|maintainer)(-email)?:.*nvidia)", re.IGNORECASE | re.MULTILINE
)


@dataclass(frozen=True)
class Toolkit:
    """One version of the cuda-toolkit distribution, which holds nothing but pins."""

    release: Release
    pins: dict[Platform, list[Pin]]

    @classmethod
    def parse(cls, metadata: str) -> "Toolkit":
        from packaging.requirements import InvalidRequirement, Requirement

        release = Release.in_name("".join(_fields(metadata, "Version")))
        if release is None:
            raise Unreadable("has cuda-toolkit metadata that names no release.")
        try:
            requirements = [Requirement(line) for line in _fields(metadata, "Requires-Dist")]
        except InvalidRequirement as error:
            raise Unreadable("has cuda-toolkit metadata whose pins do not parse.") from error
        extras = ["", *_fields(metadata, "Provides-Extra")]
        pins: dict[Platform, set[Pin]] = defaultdict(set)
        for requirement in requirements:
            # Where a range is allowed, the release's own version is its lower bound.
            bounds = [each for each in requirement.specifier if each.operator in ("==", ">=")]
            for platform in Platform:
                if _applies(requirement.marker, platform, extras):
                    pins[platform].update(Pin(requirement.name, each.version) for each in bounds)
        return cls(release, {each: sorted(pins[each], key=str) for each in Platform if pins[each]})

    def has_pinned(self, package: Package) -> bool:
        for pins in self.pins.values():
            if any(pin.allows(package) for pin in pins):
                return True
        return False


def releases_that_pin(source: str, toolkits: Iterable[Toolkit]) -> tuple[Release, ...]:
    """Return the releases to which the wheel or .dist-info folder of that name belongs."""
    package = wheel_named(source)
    if package is None:
        return ()
    return tuple(sorted({each.release for each in toolkits if each.has_pinned(package)}))


def is_nvidias(metadata: str) -> bool:
    """Other projects' wheels carry private copies, whose folders are no places to search."""
    headers = metadata.partition("\n\n")[0]
    return _BY_NVIDIA.search(headers) is not None


def _applies(marker: "Marker | None", platform: Platform, extras: list[str]) -> bool:
    # Markers from before Windows on Arm say only "win32".
    if platform is Platform.WINDOWS_AARCH64 and "ARM64" not in str(marker):
        return False
    if marker is None:
        return True
    return any(marker.evaluate({**platform.marker_environment, "extra": each}) for each in extras)


def _fields(metadata: str, name: str) -> list[str]:
    return [value.strip() for value in re.findall(rf"^{name}:(.*)", metadata, re.MULTILINE)]
