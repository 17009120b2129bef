"""What the cuda-toolkit distribution says of one release."""

from typing import NamedTuple

from ..text import natural
from .package import Package, Pin
from .platform import Platform
from .release import Release


class PinnedRelease(NamedTuple):
    """The packages of one release, as the cuda-toolkit distribution or a manifest pins them."""

    release: Release
    pins: dict[Platform, list[Pin]]
    ranged: frozenset[str] = frozenset()  # the projects whose pin is only a lower bound

    def pins_of(self, project: str) -> set[Pin]:
        found = set()
        for pins in self.pins.values():
            found |= {pin for pin in pins if pin.project == project}
        return found

    def lets_pip_take(self, package: Package) -> bool:
        """Tell whether a package is of a range's major, and later than its lower bound."""
        if package.project not in self.ranged:
            return False
        major = package.version.partition(".")[0]
        for pin in self.pins_of(package.project):
            is_later = natural(package.version) > natural(pin.version)
            if is_later and pin.version.startswith(f"{major}."):
                return True
        return False

    def has_pinned(self, package: Package) -> bool:
        return any(pin.allows(package) for pin in self.pins_of(package.project))
