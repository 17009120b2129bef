"""Where a new name or folder goes in its tuple: by the release that shipped it."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise

from ..catalog.model import NAME_FIELDS, WHEEL_FOLDER_FIELDS, Catalog, folded
from ..releases import is_toolkit
from ..text import natural
from .facts import Fact, Key

_NUMBER = re.compile(r"[0-9]+")
_VERSION = re.compile(r"[0-9]+(?:\.[0-9]+)+")


def age(fact: Fact) -> tuple[object, ...]:
    """Sorts oldest first. What came with no release is the newest; among equals, the input's own version decides."""
    version = natural(match[0] if (match := _VERSION.search(fact.proof.source)) else "")
    # A separately packaged library is renamed by its own releases, whichever CUDA majors they are built for.
    is_separate_name = (
        fact.first and not is_toolkit(fact.first) and fact.field in NAME_FIELDS.values()
    )
    releases = (fact.first or (), fact.last or ())
    return (
        fact.first is None,
        version if is_separate_name else [],
        releases,
        version,
        natural(fact.value),
    )


class Order:
    def __init__(self, catalog: Catalog, history: Mapping[Key, Fact]) -> None:
        self._catalog, self._history = catalog, history
        self._file_direction = cache(self._direction_of_file)

    def merged(
        self, library: str, field: str, values: Sequence[str], new: Sequence[str]
    ) -> tuple[str, ...]:
        """*values*, unmoved, with each new one after the last that is known to be newer."""
        direction = 1
        if (
            self._catalog.is_peer
        ):  # it changed direction between releases, and not in every tuple at once
            direction = self._direction(library, field, values) or self._file_direction(
                field in NAME_FIELDS.values()
            )
        step = -1 if direction < 0 else 1
        merged = list(values[::step])
        for value in sorted(
            new, key=lambda value: age(self._history[Key(library, field, folded(field, value))])
        ):
            newer = (
                index
                for index, other in enumerate(merged, 1)
                if self._compare(library, field, other, value) > 0
            )
            merged.insert(max(newer, default=0), value)
        return tuple(merged[::step])

    def _compare(self, library: str, field: str, one: str, other: str) -> int:
        """1 if *one* is the newer, -1 if *other* is, 0 if nothing tells."""
        first, second = (
            self._history.get(Key(library, field, folded(field, value))) for value in (one, other)
        )
        if first and second:
            return 1 if age(first) > age(second) else -1
        # With no evidence for a name, its numbers still tell, but only against a name of the same pattern.
        if (second is None or second.first) and _NUMBER.sub("0", one) == _NUMBER.sub("0", other):
            return 1 if natural(one) > natural(other) else -1
        return 0

    def _direction(self, library: str, field: str, values: Sequence[str]) -> int:
        """Above zero for newest first."""
        return sum(self._compare(library, field, *pair) for pair in pairwise(values))

    def _direction_of_file(self, of_names: bool) -> int:
        fields = (NAME_FIELDS if of_names else WHEEL_FOLDER_FIELDS).values()
        tuples = (
            (each.name, field, each.values(field))
            for each in self._catalog.descriptors
            for field in fields
        )
        return sum(max(-1, min(1, self._direction(*each))) for each in tuples)
