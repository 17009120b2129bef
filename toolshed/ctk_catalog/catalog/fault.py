"""What an invariant yields, and the checks that several of them share."""

from typing import NamedTuple

from ..model.entry import Entry


class Fault(NamedTuple):
    entry: Entry
    cause: str


def is_relative(path: str) -> bool:
    """Tell whether *path* stays below where it starts, and has forward slashes."""
    if not path or "\\" in path or ".." in path.split("/"):
        return False
    has_drive = path[1:2] == ":"
    return not (has_drive or path.startswith("/"))
