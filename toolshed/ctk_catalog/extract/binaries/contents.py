"""What an ELF or PE file takes from libraries, and the GPU code that it embeds."""

from collections.abc import Set
from typing import NamedTuple

from ...model.platform import Platform
from .fatbin import GpuCode


class Import(NamedTuple):
    """A symbol that a binary takes from another."""

    name: str  # `#12` for an ordinal
    library: str | None  # None for an ELF symbol without a version tag, which any library may give
    is_weak: bool = False  # the binary loads without it


class Contents(NamedTuple):
    platform: Platform
    gpu_code: GpuCode | None  # None where it cannot be found, for want of section headers
    needed: tuple[str, ...] = ()
    imports: tuple[Import, ...] = ()
    exports: Set[str] = frozenset()  # empty where they were not asked for
    soname: str | None = None
    rpath: tuple[str, ...] = ()  # the folders of DT_RPATH as written, with $ORIGIN in them
    runpath: tuple[str, ...] | None = None  # the same for DT_RUNPATH; even an empty one voids rpath
    delay_loaded: tuple[str, ...] = ()  # the DLLs in `needed` that load only when first called
