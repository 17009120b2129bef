"""What the finders return."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass
class LocatedHeaderDir:
    """The folder to give a compiler with -I. Its links are resolved."""

    abs_path: str | None
    found_via: str

    def __post_init__(self) -> None:
        self.abs_path = os.path.realpath(self.abs_path) if self.abs_path else None


@dataclass(frozen=True)
class LocatedStaticLib:
    """The file of a static library."""

    name: str
    abs_path: str
    filename: str
    found_via: str


@dataclass(frozen=True)
class LocatedBitcodeLib:
    """The file of a bitcode library."""

    name: str
    abs_path: str
    filename: str
    found_via: str
