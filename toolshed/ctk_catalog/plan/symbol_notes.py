"""Tell which input supplied which symbols, where several show one library in one record.

Only all of their symbols together are stored. Most inputs agree, so a row notes just how it differs
from the first: that is enough for `forget` to take back any one of them.
"""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from ..model.binary import ALL_SYMBOLS, Binary


class Note(NamedTuple):
    # It begins with ALL_SYMBOLS where the library was on record before its symbols were kept.
    added: tuple[str, ...] = ()
    lacked: tuple[str, ...] = ()

    @classmethod
    def on(cls, row: Binary) -> "Note":
        return cls(row.added_symbols, row.lacked_symbols)

    @property
    def is_beside_unread(self) -> bool:
        return self.added[:1] == ALL_SYMBOLS


def for_another(names: Set[str], stored: Set[str], earlier: Sequence[Note]) -> Note:
    """Return the note for one more reading, given what the *earlier* ones have stored."""
    first = _of_the_first(stored, earlier)
    mark = ALL_SYMBOLS if any(note.is_beside_unread for note in earlier) else ()
    return Note((*mark, *sorted(names - first)), tuple(sorted(first - names)))


def still_supplied(
    stored: Set[str], kept: Sequence[Note], dropped: Sequence[Note]
) -> set[str] | None:
    """Return the symbols of the *kept* rows, or None if no symbols were read with any of them."""
    first = _of_the_first(stored, [*kept, *dropped])
    if any(note.is_beside_unread for note in (*kept, *dropped)):
        kept = [note for note in kept if note.is_beside_unread]
    if not kept:
        return None
    supplied: set[str] = set()
    for note in kept:
        supplied |= first.difference(note.lacked).union(note.added)
    return supplied


def _of_the_first(stored: Set[str], notes: Iterable[Note]) -> set[str]:
    return set(stored).difference(*(note.added for note in notes))
