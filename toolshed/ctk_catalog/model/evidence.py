"""Evidence: what NVIDIA's files showed, for each release and platform."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from . import names
from .artifact import ArtifactFile
from .binary import Binary
from .package import Pin, component, package_named, redist_named
from .platform import Platform
from .release import UNDATED, Label, Release

Row = Binary | ArtifactFile


class Sighting(NamedTuple):
    """A file, and what it was shipped with."""

    label: Label | None  # None where the input did not tell
    row: Row


class RecordKey(NamedTuple):
    label: Label
    platform: Platform


class Authored(NamedTuple):
    """A value that a person had written before any evidence showed it.

    An empty value notes that the person had written the field itself, as an empty tuple.
    """

    library: str
    field: str
    value: str


@dataclass(frozen=True)
class Record:
    """The evidence for one release on one platform."""

    label: Label
    platform: Platform
    binaries: tuple[Binary, ...] = ()
    # Wheels and archives that could not be had, so the absence of their libraries proves nothing.
    unread: tuple[Pin, ...] = ()
    # The GPU targets that this release's nvrtc accepts, like "90" and "90a".
    targets: tuple[str, ...] = ()
    artifacts: tuple[ArtifactFile, ...] = ()
    # The rest is kept so that an input can be taken back.
    covered: tuple[Row, ...] = ()  # what another input's row stands for
    read_later: tuple[Pin, ...] = ()  # what was unread until a later input supplied it
    authored: tuple[Authored, ...] = ()

    @property
    def key(self) -> RecordKey:
        return RecordKey(self.label, self.platform)

    @property
    def rows(self) -> tuple[Row, ...]:
        return (*self.binaries, *self.artifacts)

    @property
    def all_rows(self) -> tuple[Row, ...]:
        return (*self.rows, *self.covered)

    def sightings(self) -> list[Sighting]:
        return [Sighting(self.label, row) for row in self.rows]

    def extended(self, new_rows: Iterable[Row], unread: Iterable[Pin] = ()) -> "Record":
        """Return this record with more rows. A library that it already has keeps its row."""
        rows = {_identity(row): row for row in self.all_rows}
        for row in sorted(new_rows, key=_row_order):
            known = rows.setdefault(_identity(row), row)
            if row.trusted:
                rows[_identity(row)] = known._replace(trusted=True)
        extended = self.with_rows(rows.values())
        still_unread = _not_supplied(_relevant(unread, extended.all_rows), extended.all_rows)
        return replace(extended, unread=_in_order({*extended.unread, *still_unread}))

    def joined(self, other: "Record") -> "Record":
        """Return one record with all that this and another of the same key have."""
        notes = replace(
            self,
            unread=(*self.unread, *other.unread, *other.read_later),
            targets=tuple(dict.fromkeys(self.targets + other.targets)),
            authored=tuple(sorted({*self.authored, *other.authored})),
        )
        return notes.extended(other.all_rows)

    def with_rows(self, rows: Iterable[Row]) -> "Record":
        """Return this record with these rows in place of all its own. Earlier ones cover later."""
        rows = list(rows)
        shown = sorted(_distinct(rows), key=_row_order)
        pins = _relevant((*self.unread, *self.read_later), rows)
        unread = _not_supplied(pins, rows)
        return replace(
            self,
            binaries=tuple(row for row in shown if isinstance(row, Binary)),
            artifacts=tuple(row for row in shown if isinstance(row, ArtifactFile)),
            covered=tuple(sorted(set(rows) - set(shown), key=_row_order)),
            unread=_in_order(unread),
            read_later=_in_order(pins - unread),
        )


class Evidence:
    """A set of records, which iterates oldest first. Of two with one key, the later given wins."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        by_key = {record.key: record for record in records}
        in_order = sorted(by_key, key=lambda key: (key.label.sort_key, key.platform))
        self._records = {key: by_key[key] for key in in_order}

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records.values())

    def __len__(self) -> int:
        return len(self._records)

    def get(self, label: Label, platform: Platform) -> Record | None:
        return self._records.get(RecordKey(label, platform))

    def dated(self) -> "Evidence":
        """Leave out the notes on inputs of no known release."""
        return Evidence(record for record in self if record.label != UNDATED)

    def scanned(self) -> "Evidence":
        """Leave out the records with no libraries: they say nothing of which ones shipped."""
        return Evidence(record for record in self if record.binaries)

    def labels(self) -> list[Label]:
        return list(dict.fromkeys(record.label for record in self))

    def releases(self) -> list[Release]:
        return [label for label in self.labels() if isinstance(label, Release)]

    def sightings(self) -> Iterator[Sighting]:
        for record in self:
            yield from record.sightings()

    def targets(self, release: Label) -> tuple[str, ...]:
        """Return the GPU targets of *release*, from whichever hosts recorded them."""
        targets: list[str] = []
        for platform in Platform:
            if record := self.get(release, platform):
                targets += record.targets
        return tuple(dict.fromkeys(targets))


def _relevant(pins: Iterable[Pin], rows: Sequence[Row]) -> set[Pin]:
    """What a mirror lacked is noted only while one of its archives is, so `forget` undoes it."""
    kept = set()
    for pin in pins:
        if pin.is_of_a_wheel or any(redist_named(row.source) for row in rows):
            kept.add(pin)
    return kept


def _not_supplied(pins: Iterable[Pin], rows: Sequence[Row]) -> set[Pin]:
    return {pin for pin in pins if not any(_supplies(row, pin) for row in rows)}


def _supplies(row: Row, pin: Pin) -> bool:
    """Only a wheel shows a wheel's folders, but any form of a component does for its archive."""
    if pin.is_of_a_wheel:
        return row.project == pin.project
    package = package_named(row.source)
    if package and component(package.project) == component(pin.project):
        return True
    return (names.stem(row.name) or "").lower().startswith(component(pin.project))


def _place(row: Row) -> tuple[str, str, str]:
    return names.canonical(row.name), row.layout, row.folder.lower()


def _identity(row: Row) -> tuple[object, ...]:
    """An input that is read again gives rows of the same identity, which add nothing."""
    symbols = (row.added_symbols, row.lacked_symbols) if isinstance(row, Binary) else ()
    return _place(row), row.needed, row.source, symbols


def _distinct(rows: Iterable[Row]) -> list[Row]:
    """Return the first row for each library in each folder, and for each set of links it had."""
    by_place: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        same_place = by_place[_place(row)]
        if all(other.needed != row.needed for other in same_place):
            same_place.append(row)
    kept: list[Row] = []
    for same_place in by_place.values():
        # A reading of the file itself supersedes a listing of its name.
        readings = [row for row in same_place if row.needed is not None]
        kept += readings or same_place
    return kept


def _row_order(row: Row) -> tuple[object, ...]:
    links = (row.needed is not None, row.needed or ())
    return row.name, row.layout, row.folder, row.source, row.file, links, row.turn


def _in_order(pins: Iterable[Pin]) -> tuple[Pin, ...]:
    return tuple(sorted(pins, key=str))
