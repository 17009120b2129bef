"""A catalog as plain data, whichever dialect it was written in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from . import names
from .dialect import OWN, Dialect
from .platform import System

PACKAGINGS = ("ctk", "other", "driver")

NAME_FIELDS = {System.LINUX: "linux_sonames", System.WINDOWS: "windows_dlls"}
WHEEL_FOLDER_FIELDS = {System.LINUX: "site_packages_linux", System.WINDOWS: "site_packages_windows"}
ANCHOR_FIELDS = {System.LINUX: "anchor_rel_dirs_linux", System.WINDOWS: "anchor_rel_dirs_windows"}
# The fields that the tool adds to.
MERGED_FIELDS = (*NAME_FIELDS.values(), *WHEEL_FOLDER_FIELDS.values(), "dependencies")


def folded(field_name: str, value: str) -> str:
    """Return *value* as its field compares it: Windows ignores letter case."""
    return value.lower() if "windows" in field_name else value


@dataclass(frozen=True)
class Descriptor:
    """One library's entry. docs/catalog.md explains the fields."""

    name: str
    packaged_with: str
    file_stems: tuple[str, ...] = ()
    linux_sonames: tuple[str, ...] = ()
    windows_dlls: tuple[str, ...] = ()
    site_packages_linux: tuple[str, ...] = ()
    site_packages_windows: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    optional_dependencies: tuple[str, ...] = ()  # cuda-pathfinder's only: all of ours are optional
    anchor_rel_dirs_linux: tuple[str, ...] = ()
    anchor_rel_dirs_windows: tuple[str, ...] = ()
    root_env_vars: tuple[str, ...] = ()
    companions_linux: tuple[str, ...] = ()
    ctk_root_canary_anchor_libnames: tuple[str, ...] = ()
    requires_add_dll_directory: bool = False
    requires_rtld_deepbind: bool = False
    line: int = field(default=0, compare=False)
    written: frozenset[str] = field(default=frozenset(), compare=False)  # the keywords in the file
    # The source text of each field that is not a literal, and so is neither read nor edited.
    opaque: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def in_toolkit(self) -> bool:
        return self.packaged_with == "ctk"

    @property
    def is_separate(self) -> bool:
        return self.packaged_with == "other"

    @property
    def in_driver(self) -> bool:
        return self.packaged_with == "driver"

    def values(self, field_name: str) -> tuple[str, ...]:
        values: tuple[str, ...] = getattr(self, field_name)
        return values


@dataclass(frozen=True)
class Catalog:
    descriptors: tuple[Descriptor, ...]
    left_out: Mapping[str, str] = field(default_factory=dict)  # the reason, by pattern for a stem
    dialect: Dialect = OWN
    keywords: tuple[str, ...] = ()  # of DescriptorSpec, in the order that the file declares them
    defaults: Descriptor = Descriptor("", "")

    @cached_property
    def by_name(self) -> dict[str, Descriptor]:
        return {descriptor.name: descriptor for descriptor in self.descriptors}

    def stems(self, descriptor: Descriptor, system: System) -> set[str]:
        """Return the stems that the library's files have on *system*."""
        stems = {descriptor.name, *descriptor.file_stems}
        if descriptor.in_driver and not self.dialect.has_file_stems:
            for name in descriptor.values(NAME_FIELDS[system]):
                stems.add(names.stem(name) or descriptor.name)
        if system is System.WINDOWS:
            return {stem.lower() for stem in stems}
        return stems

    def owner(self, name: str) -> Descriptor | None:
        """Return the library that a SONAME or DLL name belongs to."""
        return self._owners.get((names.system_of(name), names.stem(name)))

    def reason_left_out(self, name: str) -> str | None:
        """Return why a SONAME or DLL name has no descriptor, if the catalog says why."""
        stem = (names.stem(name) or name).lower()
        for pattern, reason in self.left_out.items():
            if fnmatchcase(stem, pattern.lower()):
                return reason
        return None

    @cached_property
    def _owners(self) -> dict[tuple[System, str | None], Descriptor]:
        owners: dict[tuple[System, str | None], Descriptor] = {}
        for descriptor in self.descriptors:
            for system in System:
                for stem in self.stems(descriptor, system):
                    owners[system, stem] = descriptor
        return owners
