"""The C symbols that a library exports."""

from collections.abc import Callable, Iterable, Iterator, Set
from functools import cached_property


class Symbols(Set[str]):
    """A set of names, which iterates in sorted order.

    A scan may see 100,000 names and need none, so *decode* is called when they are first asked for.
    It must not fail. Two sets with the same *fingerprint* have the same names.
    """

    def __init__(self, decode: Callable[[], Iterable[str]], fingerprint: str) -> None:
        self.fingerprint = fingerprint
        self._decode = decode

    @classmethod
    def _from_iterable(cls, names: Iterable[str]) -> frozenset[str]:  # type: ignore[override]
        return frozenset(names)  # the result of `-`, `&` and `|`

    def decoded(self) -> frozenset[str]:
        """Return the names without keeping them, for a caller that goes through many libraries."""
        return frozenset(self._decode())

    @cached_property
    def _names(self) -> frozenset[str]:
        return self.decoded()

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._names))

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"Symbols({list(self)})"
