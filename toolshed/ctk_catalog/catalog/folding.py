"""Hide from libcst the entries that an edit leaves alone, since its time grows with each token."""

import re
from collections.abc import Sequence

from ..model.catalog import Catalog
from ..model.entry import Entry
from ..patterns import lazy_compile

_OPENING = lazy_compile(rb"\w+\(")
_MARK = b"#\x01folded "
_MARKED_LINE = lazy_compile(re.escape(_MARK) + rb"([0-9]+)(?:\r\n|\r|\n)")


class Folded:
    """A catalog's source, with a numbered comment in place of each such entry's arguments."""

    def __init__(self, source: bytes, old: Catalog, new: Catalog) -> None:
        self._hidden: list[bytes] = []
        lines = source.splitlines(keepends=True)
        # A new entry takes its style from the one before it, which must therefore stay in sight.
        can_fold = new.by_key.keys() == old.by_key.keys() and _MARK not in source
        if can_fold:
            self._fold(old.descriptors, new, lines)
            self._fold(old.artifacts, new, lines)
        self.source = b"".join(lines)

    def unfold(self, edited: bytes) -> bytes:
        if not self._hidden:
            return edited
        return _MARKED_LINE.sub(lambda mark: self._hidden[int(mark[1])], edited)

    def _fold(self, table: Sequence[Entry], new: Catalog, lines: list[bytes]) -> None:
        foldable = []
        for entry in table:
            if entry == new.by_key[entry.key] and _has_brackets_on_own_lines(entry, lines):
                foldable.append(entry)
        if foldable and len(foldable) == len(table):  # no place in this table matters
            self._hide(lines, table[0].line - 1, table[-1].last_line)
            return
        for entry in foldable:
            self._hide(lines, entry.line, entry.last_line - 1)

    def _hide(self, lines: list[bytes], start: int, stop: int) -> None:
        last = lines[stop - 1]
        line_end = last[len(last.rstrip(b"\r\n")) :]
        mark = _MARK + str(len(self._hidden)).encode() + line_end
        self._hidden.append(b"".join(lines[start:stop]))
        lines[start:stop] = [mark] + [b""] * (stop - start - 1)  # later lines keep their numbers


def _has_brackets_on_own_lines(entry: Entry, lines: list[bytes]) -> bool:
    first, last = lines[entry.line - 1].strip(), lines[entry.last_line - 1].strip()
    return _OPENING.fullmatch(first) is not None and last in (b")", b"),")
