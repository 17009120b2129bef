"""What reading one input gave."""

from dataclasses import dataclass
from typing import NamedTuple

from .binary import Binary
from .package import Pin
from .platform import Platform
from .release import Release

EMPTY = "an empty file"
BROKEN_LINK = "a broken link"
NOT_A_BINARY = "not an ELF or PE file"
MALFORMED_NAME = "not a well-formed library name"


class Skipped(NamedTuple):
    """A file or folder that was not taken for a library of the toolkit."""

    path: str
    reason: str

    @property
    def is_damaged(self) -> bool:
        """Installers do hold such files. Whether one is a harm depends on whose name it has."""
        return self.reason in (EMPTY, BROKEN_LINK, NOT_A_BINARY)


@dataclass(frozen=True)
class Scan:
    source: str  # the input's name, without its folder
    binaries: tuple[Binary, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    # Several where one wheel serves several releases, and none where it cannot be told.
    releases: tuple[Release, ...] = ()
    path: str = ""  # as the user gave it; empty for a wheel that was downloaded and is gone


class Missing(NamedTuple):
    """A pinned wheel that could not be downloaded."""

    release: Release
    platform: Platform
    pin: Pin
    reason: str
