"""A catalog as plain data, whichever dialect it was written in."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from . import names
from .artifact import KINDS, Artifact, ArtifactFile, name_in
from .binary import Binary
from .declined import Declined
from .dialect import OWN, Dialect
from .entry import WHEEL_FOLDER_FIELDS, Entry
from .platform import Arch, Platform, System
from .release import Release

if TYPE_CHECKING:
    from .side_table import SideTable

NAME_FIELDS = {System.LINUX: "linux_sonames", System.WINDOWS: "windows_dlls"}


def folded(field_name: str, value: str) -> str:
    """Return *value* as its field compares it: Windows ignores letter case."""
    return value.lower() if "windows" in field_name else value


@dataclass(frozen=True)
class Descriptor(Entry):
    """One library's entry. docs/catalog.md explains the fields."""

    NAME_FIELDS = NAME_FIELDS
    MERGED_FIELDS = (
        *NAME_FIELDS.values(),
        *WHEEL_FOLDER_FIELDS.values(),
        "dependencies",
        "windows_arches",
        "site_packages_windows_arm64",
    )

    file_stems: tuple[str, ...] = ()
    linux_sonames: tuple[str, ...] = ()
    windows_dlls: tuple[str, ...] = ()
    site_packages_linux: tuple[str, ...] = ()
    site_packages_windows: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    anchor_rel_dirs_linux: tuple[str, ...] = ()
    anchor_rel_dirs_windows: tuple[str, ...] = ()
    root_env_vars: tuple[str, ...] = ()
    companions_linux: tuple[str, ...] = ()
    ctk_root_canary_anchor_libnames: tuple[str, ...] = ()
    system_dirs_linux: tuple[str, ...] = ()
    system_dirs_windows: tuple[str, ...] = ()
    bundled_dirs_windows: tuple[str, ...] = ()
    toolkit_programs_linux: tuple[str, ...] = ()
    toolkit_roots_linux: tuple[str, ...] = ()
    cuda_version_function: str = ""
    requires_add_dll_directory: bool = False
    requires_rtld_deepbind: bool = False
    pathfinder_names: tuple[str, ...] = ()
    conda_package: str = ""
    # These are cuda-pathfinder's only. All our dependencies are optional, and no field of ours is
    # per processor. Where it has these, the Windows folders above are those of x86-64.
    optional_dependencies: tuple[str, ...] = ()
    windows_arches: tuple[str, ...] = ()
    site_packages_windows_arm64: tuple[str, ...] = ()
    anchor_rel_dirs_windows_arm64: tuple[str, ...] = ()


class Match(NamedTuple):
    """A path that is the file of an artifact."""

    artifact: Artifact
    name: str  # the end of the path that says so
    systems: tuple[System, ...]  # those on which the file would be named so


@dataclass(frozen=True)
class Catalog:
    descriptors: tuple[Descriptor, ...]
    left_out: Mapping[str, str] = field(default_factory=dict)  # the reason, by pattern for a stem
    declined: Declined = field(default_factory=Declined, compare=False)
    dialect: Dialect = OWN
    keywords: tuple[str, ...] = ()  # of DescriptorSpec, in the order that the file declares them
    defaults: Descriptor = Descriptor("", "")
    artifacts: tuple[Artifact, ...] = ()
    artifact_keywords: tuple[str, ...] = ()  # of ArtifactSpec; empty if the file has no such class
    side_tables: Mapping[str, "SideTable"] = field(default_factory=dict)  # by kind
    oldest_release: Release | None = None  # what only older ones show is not merged

    @property
    def entries(self) -> tuple[Entry, ...]:
        return (*self.descriptors, *self.artifacts)

    @cached_property
    def by_key(self) -> dict[str, Entry]:
        return {entry.key: entry for entry in self.entries}

    @cached_property
    def by_name(self) -> dict[str, Descriptor]:
        return {descriptor.name: descriptor for descriptor in self.descriptors}

    @property
    def is_own(self) -> bool:
        """Whether it is in our dialect, and not in one of cuda-pathfinder's."""
        return self.dialect is OWN

    @property
    def windows_arches(self) -> Mapping[Arch, str]:
        """What it calls each processor. Empty unless it has Windows folders apart for each."""
        return self.dialect.windows_arches

    @property
    def is_always_newest_first(self) -> bool:
        return self.dialect.is_always_newest_first

    def field_on(self, platform: Platform, folder_field: str) -> str:
        """Return the field that holds, for *platform*, what *folder_field* does for its system."""
        is_apart = self.windows_arches and platform is Platform.WINDOWS_AARCH64
        return f"{folder_field}_arm64" if is_apart else folder_field

    def spelling_of(self, field_name: str) -> str:
        """Return a field as the file spells it, such as `windows.dlls`."""
        return ".".join(self.dialect.keyword_path(field_name))

    def reaches(self, numbers: tuple[int, ...]) -> bool:
        """Tell whether a release, series or major lies at least partly within the lower limit."""
        return self.oldest_release is None or numbers >= self.oldest_release.numbers[: len(numbers)]

    def without_limit(self) -> "Catalog":
        return replace(self, oldest_release=None)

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

    def entry_of(self, row: Binary | ArtifactFile) -> Entry | None:
        """Return the library or the artifact that a row of a scan or of the evidence belongs to."""
        if isinstance(row, Binary):
            return self.owner(row.name)
        if row.kind == "header":
            return self._by_marker.get(row.name.lower())
        return self._by_kind_and_name.get((row.kind, name_in(row.kind, row.name, row.system)))

    def packagings(self, rows: Iterable[Binary | ArtifactFile]) -> set[str]:
        """Return the `packaged_with` of each entry that one of the rows belongs to."""
        return {entry.packaged_with for entry in map(self.entry_of, rows) if entry}

    def library_of(self, artifact: Artifact) -> str:
        """Return the name of the library that an artifact goes with, or else no text."""
        namesakes = [name for name in self.by_name if name.lower() == artifact.name.lower()]
        return artifact.library or next(iter(namesakes), "")

    def artifacts_at(self, path: str) -> Iterator[Match]:
        """Yield each artifact whose file a path names."""
        file_name = path.rpartition("/")[2]
        if not self._may_be_an_artifact.search(file_name):
            return
        for marker, artifact in self._by_marker.items():
            if f"/{path.lower()}".endswith(f"/{marker}"):
                spelt = next(each for each in artifact.files if each.lower() == marker)
                yield Match(artifact, spelt, tuple(System))
        for kind in KINDS:
            names_by_system = {system: name_in(kind, file_name, system) for system in System}
            for name in set(names_by_system.values()):
                if found := self._by_kind_and_name.get((kind, name)):
                    systems = tuple(each for each in System if names_by_system[each] == name)
                    yield Match(found, file_name, systems)

    def changed(self, fields_by_key: Mapping[str, Mapping[str, Any]]) -> "Catalog":
        """Return the catalog with new values for some fields of some entries."""

        def updated(entry: Any) -> Any:
            fields = fields_by_key.get(entry.key)
            return replace(entry, **fields) if fields else entry

        descriptors, artifacts = map(updated, self.descriptors), map(updated, self.artifacts)
        return replace(self, descriptors=tuple(descriptors), artifacts=tuple(artifacts))

    def reason_left_out(self, name: str) -> str | None:
        """Return why a SONAME or DLL name has no descriptor, if the catalog says why."""
        stem = (names.stem(name) or name).lower()
        for pattern, reason in self.left_out.items():
            if fnmatchcase(stem, pattern.lower()):
                return reason
        decline = self.declined.of(names.library_name(name))
        return decline.reason if decline else None

    @cached_property
    def _owners(self) -> dict[tuple[System, str | None], Descriptor]:
        owners: dict[tuple[System, str | None], Descriptor] = {}
        for descriptor in self.descriptors:
            for system in System:
                for stem in self.stems(descriptor, system):
                    owners[system, stem] = descriptor
        return owners

    @cached_property
    def _by_kind_and_name(self) -> dict[tuple[str, str | None], Artifact]:
        return {(artifact.kind, artifact.name.lower()): artifact for artifact in self.artifacts}

    @cached_property
    def _by_marker(self) -> dict[str, Artifact]:
        by_marker = {}
        for artifact in self.artifacts:
            if artifact.kind == "header":
                by_marker.update(dict.fromkeys(map(str.lower, artifact.files), artifact))
        return by_marker

    @cached_property
    def _may_be_an_artifact(self) -> re.Pattern[str]:
        """One quick test, since a toolkit has thousands of files and few of them match."""
        words = [marker.rpartition("/")[2] for marker in self._by_marker]
        words += [artifact.name for artifact in self.artifacts if artifact.kind != "header"]
        return re.compile("|".join(map(re.escape, words)) or "(?!)", re.IGNORECASE)
