"""The ways in which catalog files differ. catalog/dialects.py has cuda-pathfinder's."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from .platform import Arch

KeywordPath = tuple[str, ...]


class Dialect(NamedTuple):
    """How one kind of catalog file is read and edited. The defaults are our own."""

    owner: str

    # Reading
    # The keywords that lead to each field that is not an argument of DescriptorSpec itself, in the
    # order to write them.
    nested_keywords: Mapping[str, KeywordPath] = MappingProxyType({})
    # A field may be a helper call or a constant, which is read if it can be, and never edited.
    allows_expressions: bool = False
    # Without `file_stems`, only its own names say that nvcuda.dll is `cuda`.
    has_file_stems: bool = True
    # The driver's nvvm70.dll counts as a name of nvvm.
    allows_numbered_stems: bool = False
    # What it calls each processor, if a library says which ones it has on Windows, and has its
    # folders apart for each.
    windows_arches: Mapping[Arch, str] = MappingProxyType({})

    # Editing
    # The class to call where a keyword on the way to a nested field is missing.
    constructors: Mapping[KeywordPath, str] = MappingProxyType({})
    # Otherwise each tuple keeps the direction that it has.
    is_always_newest_first: bool = True

    def keyword_path(self, field_name: str) -> KeywordPath:
        """Return the keywords that lead from a DescriptorSpec call to a field."""
        return self.nested_keywords.get(field_name, (field_name,))

    def keywords_below(self, path: KeywordPath) -> list[str]:
        """Return the keywords that the call at *path* takes, in the order to write them."""
        depth = len(path)
        return [each[depth] for each in self.nested_keywords.values() if each[:depth] == path]


OWN = Dialect("ctk-catalog")
