"""One shared library, as an input showed it."""

from enum import StrEnum
from typing import NamedTuple

from . import names
from .package import wheel_named
from .platform import Arch, Platform, System

# Stands for every symbol, where the library was on record without any.
ALL_SYMBOLS = ("*",)


class Layout(StrEnum):
    """What a file's folder is relative to."""

    WHEEL = "wheel"  # site-packages
    TOOLKIT = "toolkit"  # the root of an installed toolkit


class Binary(NamedTuple):
    name: str  # the SONAME or DLL name
    file: str
    folder: str
    layout: Layout
    arch: Arch
    # What it links, the system's own libraries aside. None where the input lists names only.
    needed: tuple[str, ...] | None
    source: str  # the name of the input
    # Counts the updates that recorded an input of this name, so that `forget` undoes the last.
    turn: int = 1
    trusted: bool = False  # a person filed it under a release that its contents contradict
    # How its symbols differ from those of the library's first row in its record, for `forget`.
    added_symbols: tuple[str, ...] = ()
    lacked_symbols: tuple[str, ...] = ()

    @property
    def system(self) -> System:
        return names.system_of(self.name)

    @property
    def platform(self) -> Platform:
        return Platform.of(self.system, self.arch)

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.file}".removeprefix("/")

    @property
    def was_read(self) -> bool:
        """Whether the file itself was read, and not only its name in a listing."""
        return self.needed is not None

    @property
    def project(self) -> str | None:
        """The name to give pip for the wheel that this came from."""
        return project_of(self.source, self.layout)


def project_of(source: str, layout: Layout) -> str | None:
    package = wheel_named(source) if layout is Layout.WHEEL else None
    return package.project if package else None
