"""Tables of artifacts that lie in other files than the catalog, as cuda-pathfinder's do."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .place import Place
from .platform import Platform


@dataclass(frozen=True)
class Folders:
    """One tuple of wheel folders. Several platforms, or several entries, may share it."""

    values: tuple[str, ...]
    place: Place = field(compare=False)
    is_literal: bool = field(default=False, compare=False)
    # Where the tuple is made of constants: the name that the file has for each folder.
    constants: Mapping[str, str] = field(default_factory=dict, compare=False)
    last_line: int = field(default=0, compare=False)

    def can_take(self, folder: str) -> bool:
        return self.is_literal or folder in self.constants


@dataclass(frozen=True)
class SideEntry:
    name: str
    folders: Mapping[Platform, Folders]  # without the platforms that it is said not to ship on
    place: Place = field(compare=False)
    # A table may leave these out.
    file: str = field(default="", compare=False)  # its file's name, or a header's marker
    packaged_with: str = field(default="", compare=False)
    anchors: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class SideTable:
    """The artifacts of one kind."""

    kind: str
    entries: Mapping[str, SideEntry]  # by name, in lower case
    place: Place = field(compare=False)
    # The folders that a new entry starts with. None where only a person can write an entry.
    blank: Folders | None = field(default=None, compare=False)
    # Otherwise every entry ships on both systems.
    can_leave_out_a_system: bool = field(default=False, compare=False)
