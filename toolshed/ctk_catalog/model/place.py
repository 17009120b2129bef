"""A place in a source file, as a report names it."""

from typing import NamedTuple


class Place(NamedTuple):
    """Where something stands in a source file."""

    file: str  # below the workspace's root; empty for the catalog itself
    line: int
    column: int = 0

    def __str__(self) -> str:
        if self.file:
            return f"{self.file}:{self.line}"
        return f"line {self.line}" if self.line else "the new entry"
