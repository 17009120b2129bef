"""Which symbols a library exported, in each release and on each platform where it was read."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from .evidence import RecordKey

Readings = frozenset[RecordKey]


@dataclass(frozen=True)
class Exports:
    """The symbols of one library. Where it was not read, nothing is known of them."""

    read: Readings = frozenset()
    # The symbols by the readings that have them. Thousands of symbols share a few dozen sets.
    groups: Mapping[Readings, frozenset[str]] = field(default_factory=dict)

    def symbols(self) -> set[str]:
        return set().union(*self.groups.values())

    def symbols_in(self, key: RecordKey) -> set[str]:
        return set().union(*(names for having, names in self.groups.items() if key in having))

    def readings_with(self, symbol: str) -> Readings:
        for having, names in self.groups.items():
            if symbol in names:
                return having
        return frozenset()

    def with_symbols(self, keys: Readings, symbols: frozenset[str]) -> "Exports":
        """Return the exports with *symbols* added to each of these readings."""
        groups = [(keys, symbols - self.symbols())]
        for having, names in self.groups.items():
            groups += [(having | keys, names & symbols), (having, names - symbols)]
        return _of(self.read | keys, groups)

    def joined(self, other: "Exports") -> "Exports":
        """Return the exports with all of the other's readings too."""
        exports = Exports(self.read | other.read, self.groups)
        for having, names in other.groups.items():
            exports = exports.with_symbols(having, names)
        return exports

    def without_symbols(self, key: RecordKey, symbols: Collection[str]) -> "Exports":
        groups = []
        for having, names in self.groups.items():
            groups += [(having - {key}, names.intersection(symbols))]
            groups += [(having, names.difference(symbols))]
        return _of(self.read, groups)

    def only_where(self, is_kept: Callable[[RecordKey], bool]) -> "Exports":
        """Return the exports without the other readings, and without what only those had."""
        read = frozenset(filter(is_kept, self.read))
        return _of(read, [(having & read, names) for having, names in self.groups.items()])


def _of(read: Readings, groups: Iterable[tuple[Readings, frozenset[str]]]) -> Exports:
    merged: dict[Readings, frozenset[str]] = defaultdict(frozenset)
    for having, names in groups:
        if having and names:
            merged[having] |= names
    return Exports(read, dict(merged))
