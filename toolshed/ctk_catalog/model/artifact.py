"""The toolkit's files other than shared libraries: headers, programs, static libraries, bitcode."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from .binary import Layout, project_of
from .entry import WHEEL_FOLDER_FIELDS, Entry
from .package import Package
from .platform import Platform, System

FILE_FIELDS = {System.LINUX: "linux_files", System.WINDOWS: "windows_files"}


class ArtifactKind(NamedTuple):
    """One kind of artifact: how its files are named, and where a toolkit usually keeps them."""

    usual_file: str  # on Linux, with {} for the artifact's name
    # A pattern for each system's files, whose group is the artifact's name.
    patterns: dict[System, str]
    anchors: dict[System, tuple[str, ...]]


# A new kind is one row here, and one finder in the runtime.
KINDS = {
    # A set of headers is known by one of them, its marker, which a person chooses.
    "header": ArtifactKind("{}.h", patterns={}, anchors=dict.fromkeys(System, ("include",))),
    "program": ArtifactKind(
        "{}",
        patterns={System.LINUX: r"([^.]+)", System.WINDOWS: r"(?i)(.+)\.(?:exe|bat)"},
        anchors={System.LINUX: ("bin",), System.WINDOWS: ("bin/x64", "bin/x86_64", "bin")},
    ),
    "static_lib": ArtifactKind(
        "lib{}.a",
        patterns={System.LINUX: r"lib(.+)\.a", System.WINDOWS: r"(?i)(.+)\.lib"},
        anchors={System.LINUX: ("lib64", "lib"), System.WINDOWS: ("lib/x64", "lib/arm64", "lib")},
    ),
    "bitcode": ArtifactKind(
        "lib{}.bc",
        patterns=dict.fromkeys(System, r"lib(.+?)(?:\.[0-9]+)*\.bc"),
        anchors=dict.fromkeys(System, ("lib",)),
    ),
}


@dataclass(frozen=True)
class Artifact(Entry):
    """One entry of ARTIFACT_CATALOG. docs/catalog.md explains the fields."""

    NAME_FIELDS = FILE_FIELDS
    MERGED_FIELDS = (*FILE_FIELDS.values(), *WHEEL_FOLDER_FIELDS.values())

    kind: str = ""
    linux_files: tuple[str, ...] = ()
    windows_files: tuple[str, ...] = ()
    site_packages_linux: tuple[str, ...] = ()
    site_packages_windows: tuple[str, ...] = ()
    anchor_rel_dirs_linux: tuple[str, ...] = ()
    anchor_rel_dirs_windows: tuple[str, ...] = ()
    root_env_vars: tuple[str, ...] = ()
    system_dirs_linux: tuple[str, ...] = ()
    system_dirs_windows: tuple[str, ...] = ()
    registry_keys_windows: tuple[str, ...] = ()
    library: str = ""
    conda_package: str = ""

    @property
    def key(self) -> str:
        return f"{self.name} ({self.kind})"

    def anchors(self, system: System) -> tuple[str, ...]:
        return super().anchors(system) or KINDS[self.kind].anchors[system]

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.linux_files + self.windows_files))


class ArtifactFile(NamedTuple):
    """The file of an artifact, as an input showed it. Only its path was looked at."""

    kind: str
    name: str  # the file's name, or a marker such as cuda/std/version
    folder: str
    layout: Layout
    platform: Platform
    source: str
    package: Package | None = None  # these two are as in Binary
    trusted: bool = False

    @property
    def file(self) -> str:
        return self.name

    @property
    def needed(self) -> None:
        """Like a listed library, it shows no links."""

    @property
    def system(self) -> System:
        return self.platform.system

    @property
    def identity(self) -> tuple[object, ...]:
        """As in Binary."""
        return self.name, self.folder, self.layout, self.platform

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}".removeprefix("/")

    @property
    def project(self) -> str | None:
        return project_of(self.package, self.layout)


def name_in(kind: str, file_name: str, system: System) -> str | None:
    """Return the name of the artifact that a file of that kind is named for, in lower case."""
    pattern = KINDS[kind].patterns.get(system)
    match = re.fullmatch(pattern, file_name) if pattern else None
    return match[1].lower() if match else None
