"""The ways in which catalog files differ. catalog/dialects.py has cuda-pathfinder's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .platform import Arch, Platform

KeywordPath = tuple[str, ...]


class SideFile(NamedTuple):
    """A file beside the catalog that may hold the table of one kind of artifact."""

    kind: str
    path: str  # below the workspace's root
    variables: tuple[str, ...]  # the table is all of these that the file assigns
    takes_new_entries: bool = True


@dataclass(frozen=True)
class Dialect:
    """How one kind of catalog file is read, edited and reported. The defaults are our own."""

    owner: str

    # Reading
    # The keywords that lead to each field that is not an argument of DescriptorSpec itself, in the
    # order to write them.
    nested_keywords: Mapping[str, KeywordPath] = field(default_factory=dict)
    # A field may be a helper call or a constant, which is read if it can be, and never edited.
    allows_expressions: bool = False
    # Without `file_stems`, only its own names say that nvcuda.dll is `cuda`.
    has_file_stems: bool = True
    # The driver's nvvm70.dll counts as a name of nvvm.
    allows_numbered_stems: bool = False
    # What it calls each processor, if a library says which ones it has on Windows, and has its
    # folders apart for each.
    windows_arches: Mapping[Arch, str] = field(default_factory=dict)
    # Of the files for one kind, the first that exists counts.
    side_files: tuple[SideFile, ...] = ()

    # Editing
    # The class to call where a keyword on the way to a nested field is missing.
    constructors: Mapping[KeywordPath, str] = field(default_factory=dict)
    # Otherwise each tuple keeps the direction that it has.
    is_always_newest_first: bool = True
    # A load fails without them, so a person decides whether a linked library is to be one.
    requires_dependencies: bool = False
    # Evidence, LEFT_OUT and generated/ belong to the file. Otherwise the tool's own stand in.
    has_workspace: bool = True

    # Reporting
    advice_for_new_library: str = "Add each, or give its reason in LEFT_OUT."

    def keyword_path(self, field_name: str) -> KeywordPath:
        """Return the keywords that lead from a DescriptorSpec call to a field."""
        return self.nested_keywords.get(field_name, (field_name,))

    def keywords_below(self, path: KeywordPath) -> list[str]:
        """Return the keywords that the call at *path* takes, in the order to write them."""
        depth = len(path)
        return [each[depth] for each in self.nested_keywords.values() if each[:depth] == path]

    def on(self, platform: Platform, folder_field: str) -> str:
        """Return the field that holds, for *platform*, what *folder_field* does for its system."""
        is_apart = self.windows_arches and platform is Platform.WINDOWS_AARCH64
        return f"{folder_field}_arm64" if is_apart else folder_field


OWN = Dialect("ctk-catalog")
