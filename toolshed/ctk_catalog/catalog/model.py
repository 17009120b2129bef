"""A catalog as plain data, whichever dialect it was written in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from .. import names

PACKAGINGS = ("ctk", "other", "driver")
NAME_FIELDS = {"linux": "linux_sonames", "windows": "windows_dlls"}
WHEEL_FOLDER_FIELDS = {"linux": "site_packages_linux", "windows": "site_packages_windows"}
ANCHOR_FIELDS = {"linux": "anchor_rel_dirs_linux", "windows": "anchor_rel_dirs_windows"}
# The fields that the tool adds to.
MERGED_FIELDS = (*NAME_FIELDS.values(), *WHEEL_FOLDER_FIELDS.values(), "dependencies")

# Where cuda-pathfinder keeps these fields from 1.10.1 on.
_NESTED_KEYWORDS = {
    "linux_sonames": ("linux", "sonames"),
    "windows_dlls": ("windows", "dlls"),
    "site_packages_linux": ("linux", "site_packages"),
    "site_packages_windows": ("windows", "site_packages"),
    "anchor_rel_dirs_linux": ("linux", "anchor_rel_dirs"),
    "anchor_rel_dirs_windows": ("windows", "anchor_rel_dirs"),
}


def keyword_path(field_name: str, is_nested: bool) -> tuple[str, ...]:
    return _NESTED_KEYWORDS.get(field_name, (field_name,)) if is_nested else (field_name,)


def folded(field_name: str, value: str) -> str:
    """*value* as its field compares it: Windows ignores letter case."""
    return value.lower() if "windows" in field_name else value


@dataclass(frozen=True)
class Descriptor:
    """One entry. docs/catalog.md explains the fields."""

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
    # The source text of each field that is not a literal, and so is neither read nor edited.
    opaque: Mapping[str, str] = field(default_factory=dict, compare=False)

    def values(self, field_name: str) -> tuple[str, ...]:
        values: tuple[str, ...] = getattr(self, field_name)
        return values


@dataclass(frozen=True)
class Catalog:
    descriptors: tuple[Descriptor, ...]
    left_out: Mapping[str, str] = field(default_factory=dict)  # pattern for a stem -> the reason
    is_peer: bool = False  # cuda-pathfinder's file, which has no evidence or generated/ of its own
    is_nested: bool = False
    keywords: tuple[str, ...] = ()  # of DescriptorSpec, in the order the file declares them
    defaults: Descriptor = Descriptor("", "")

    @cached_property
    def by_name(self) -> dict[str, Descriptor]:
        return {descriptor.name: descriptor for descriptor in self.descriptors}

    def stems(self, descriptor: Descriptor, system: str) -> set[str]:
        stems = {descriptor.name, *descriptor.file_stems}
        if (
            self.is_peer and descriptor.packaged_with == "driver"
        ):  # it has no file_stems to say that nvcuda is cuda
            stems.update(filter(None, map(names.stem, descriptor.values(NAME_FIELDS[system]))))
        return {stem.lower() for stem in stems} if system == "windows" else stems

    def owner(self, name: str) -> Descriptor | None:
        """The library that a SONAME or DLL name belongs to."""
        return self._owners.get((names.system_of(name), names.stem(name)))

    def reason_left_out(self, name: str) -> str | None:
        stem = (names.stem(name) or name).lower()
        return next(
            (
                reason
                for pattern, reason in self.left_out.items()
                if fnmatchcase(stem, pattern.lower())
            ),
            None,
        )

    @cached_property
    def _owners(self) -> dict[tuple[str, str | None], Descriptor]:
        return {
            (system, stem): descriptor
            for descriptor in self.descriptors
            for system in NAME_FIELDS
            for stem in self.stems(descriptor, system)
        }
