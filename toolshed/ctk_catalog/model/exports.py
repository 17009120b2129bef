"""Which symbols a library exported, in each release and on each platform where it was read."""

from collections import defaultdict
from collections.abc import Iterable

from .builds import Build
from .evidence import RecordKey

Readings = frozenset[RecordKey]


class Exports:
    """The symbols of one library. Where it was not read, nothing is known of them."""

    def __init__(self, builds: Iterable[Build]) -> None:
        self._keys: dict[frozenset[str], set[RecordKey]] = defaultdict(set)
        for build in builds:
            if build.labels and build.symbols is not None:
                self._keys[build.symbols] |= {
                    RecordKey(each, build.platform) for each in build.labels
                }
        self.read = Readings().union(*self._keys.values())

    def symbols(self) -> set[str]:
        return set().union(*self._keys)

    def readings_with(self, symbol: str) -> Readings:
        return Readings().union(*(keys for names, keys in self._keys.items() if symbol in names))
