"""What the cuda-toolkit distribution says of one release."""

from dataclasses import dataclass

from .package import Package, Pin
from .platform import Platform
from .release import Release


@dataclass(frozen=True)
class Toolkit:
    """One version of the cuda-toolkit distribution, which holds nothing but pins."""

    release: Release
    pins: dict[Platform, list[Pin]]

    def pins_of(self, project: str) -> set[Pin]:
        found = set()
        for pins in self.pins.values():
            found |= {pin for pin in pins if pin.project == project}
        return found

    def has_pinned(self, package: Package) -> bool:
        return any(pin.allows(package) for pin in self.pins_of(package.project))
