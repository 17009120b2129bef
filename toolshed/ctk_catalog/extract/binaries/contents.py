"""What anyone's ELF or PE file takes from libraries, and the GPU code that it embeds."""

from collections.abc import Set
from typing import NamedTuple

from ...model.platform import Platform
from .fatbin import GpuCode


class Import(NamedTuple):
    """A symbol that a binary cannot do without. A weak one is none."""

    name: str  # `#12` for an ordinal
    library: str | None  # None for an ELF symbol without a version tag, which any library may give


class Contents(NamedTuple):
    platform: Platform
    gpu_code: GpuCode | None  # None where it cannot be found, for want of section headers
    needed: tuple[str, ...] = ()
    imports: tuple[Import, ...] = ()
    exports: Set[str] = frozenset()  # empty where they were not asked for
