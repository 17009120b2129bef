"""What all entries of a catalog have in common, whether for a library or another artifact."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from .platform import System

PACKAGINGS = ("ctk", "other", "driver")
WHEEL_FOLDER_FIELDS = {System.LINUX: "site_packages_linux", System.WINDOWS: "site_packages_windows"}
ANCHOR_FIELDS = {System.LINUX: "anchor_rel_dirs_linux", System.WINDOWS: "anchor_rel_dirs_windows"}


class Expression(NamedTuple):
    """A field that is a helper call or a constant. It is never edited."""

    line: int
    # Its source, where reading that does not tell the field's values. They are then left empty.
    unread: str = ""


@dataclass(frozen=True)
class Entry:
    NAME_FIELDS: ClassVar[Mapping[System, str]]  # where its file names are
    MERGED_FIELDS: ClassVar[tuple[str, ...]]  # those that the tool adds to

    name: str
    packaged_with: str
    line: int = field(default=0, compare=False, kw_only=True)
    last_line: int = field(default=0, compare=False, kw_only=True)
    # The keywords that the file gives it.
    written: frozenset[str] = field(default=frozenset(), compare=False, kw_only=True)
    expressions: Mapping[str, Expression] = field(default_factory=dict, compare=False, kw_only=True)

    @property
    def key(self) -> str:
        """The name that tells it from every other entry, which a report shows."""
        return self.name

    @property
    def in_toolkit(self) -> bool:
        return self.packaged_with == "ctk"

    @property
    def is_separate(self) -> bool:
        return self.packaged_with == "other"

    @property
    def in_driver(self) -> bool:
        return self.packaged_with == "driver"

    def is_read(self, *field_names: str) -> bool:
        """Tell whether the values of these fields are known without running the file."""
        expressions = filter(None, map(self.expressions.get, field_names))
        return not any(expression.unread for expression in expressions)

    def has_own_expression(self, field_name: str) -> bool:
        """Tell whether the field is a helper call or a constant in the entry, not in a default."""
        expression = self.expressions.get(field_name)
        return expression is not None and self.line <= expression.line <= self.last_line

    def anchors(self, system: System) -> tuple[str, ...]:
        """Return its folders below a toolkit's root."""
        return self.values(ANCHOR_FIELDS[system])

    def values(self, field_name: str) -> tuple[str, ...]:
        values: tuple[str, ...] = getattr(self, field_name)
        return values
