"""Keep the recorded symbols in step with the evidence."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..model.binary import ALL_SYMBOLS, Binary
from ..model.catalog import Catalog
from ..model.evidence import Evidence, Record, RecordKey, Row, Sighting
from ..model.exports import Exports
from ..model.release import BuiltFor
from . import symbol_notes
from .filing import Filing
from .symbol_notes import Note

ByLibrary = Mapping[str, Exports]
# No C compiler makes any other name, and a file of symbols could not hold one with a space.
_PLAIN_NAME = re.compile(r"[!-~]+")


class _Place(NamedTuple):
    """One library in one record."""

    library: str
    key: RecordKey


class Recorded(NamedTuple):
    changed: dict[str, Exports]
    seen: list[Sighting]  # with a note on each row that differs from another of its place
    adding: set[str]  # the inputs that add symbols to a library that is already on record


def recorded(
    catalog: Catalog, evidence: Evidence, stored: ByLibrary, filings: Sequence[Filing]
) -> Recorded:
    """Add the symbols of every catalogued library that was read and has a release."""
    sightings: list[tuple[Sighting, _Place | None]] = []
    readings: dict[_Place, dict[str, frozenset[str]]] = defaultdict(dict)
    for filing in filings:
        for sighting in filing.sightings(catalog):
            place = _place_of(catalog, sighting)
            names = _names(filing, sighting.row) if place else None
            if place and names is not None:
                others = readings[place].get(sighting.row.source)
                readings[place][sighting.row.source] = names | others if others else names
            sightings.append((sighting, None if names is None else place))
    ledger = _Ledger(catalog, evidence, stored)
    for place, by_source in readings.items():
        ledger.enter(place, by_source)
    seen = []
    for (label, row), place in sightings:
        if place and isinstance(row, Binary):
            note = ledger.notes[place, row.source]
            row = row._replace(added_symbols=note.added, lacked_symbols=note.lacked)
        seen.append(Sighting(label, row))
    return Recorded(ledger.changed(), seen, ledger.adding)


class _Ledger:
    """What a run's readings add to the stored symbols."""

    def __init__(self, catalog: Catalog, evidence: Evidence, stored: ByLibrary) -> None:
        self._catalog, self._evidence, self._stored = catalog, evidence, stored
        self._exports: dict[str, Exports] = {}
        # Most libraries export the same in many releases, so each set is merged only once.
        self._to_merge: dict[tuple[str, frozenset[str]], set[RecordKey]] = defaultdict(set)
        self.notes: dict[tuple[_Place, str], Note] = {}
        self.adding: set[str] = set()

    def enter(self, place: _Place, by_source: Mapping[str, frozenset[str]]) -> None:
        library, key = place
        exports = self._exports.setdefault(library, self._stored.get(library, Exports()))
        earlier = _notes_at(self._catalog, self._evidence, place)
        if key in exports.read and not earlier:
            # Evidence that was deleted by hand left its symbols behind.
            exports = self._exports[library] = exports.only_where(key.__ne__)
        known = exports.symbols_in(key) if key in exports.read else None
        for source, names in sorted(by_source.items()):
            if known is None:
                note = Note(added=ALL_SYMBOLS) if earlier else Note()
            else:
                note = symbol_notes.for_another(names, known, earlier)
            if isinstance(key.label, BuiltFor):
                note = note._replace(lacked=())  # one version may lack thousands of the others'
            if known is None or not names <= known:
                self._to_merge[library, names].add(key)
                known = {*(known or ()), *names}
                if earlier:
                    self.adding.add(source)
            self.notes[place, source] = note
            earlier.append(note)

    def changed(self) -> dict[str, Exports]:
        new = dict(self._exports)
        for (library, names), keys in self._to_merge.items():
            new[library] = new[library].with_symbols(frozenset(keys), names)
        return {name: each for name, each in new.items() if each != self._stored.get(name)}


def _place_of(catalog: Catalog, sighting: Sighting) -> _Place | None:
    label, row = sighting
    owner = catalog.owner(row.name) if isinstance(row, Binary) else None
    if label is None or owner is None or owner.in_driver:
        return None
    return _Place(owner.name, RecordKey(label, row.platform))


def _names(filing: Filing, row: Row) -> frozenset[str] | None:
    assert isinstance(row, Binary)
    symbols = filing.scan.symbols.get(row._replace(trusted=False))
    return None if symbols is None else _plain(symbols.decoded())


@lru_cache(maxsize=256)
def _plain(names: frozenset[str]) -> frozenset[str]:
    return frozenset(filter(_PLAIN_NAME.fullmatch, names))


def remaining(
    catalog: Catalog,
    evidence: Evidence,
    stored: ByLibrary,
    dropped: Iterable[tuple[Record, Row]],
) -> dict[str, Exports]:
    """Return the exports that change once the *dropped* rows are gone and *evidence* is left."""
    dropped_notes = defaultdict(list)
    for record, row in dropped:
        place = _place_of(catalog, Sighting(record.label, row))
        if place and isinstance(row, Binary) and row.was_read:
            dropped_notes[place].append(Note.on(row))
    changed: dict[str, Exports] = {}
    for place, notes in dropped_notes.items():
        library, key = place
        exports = changed.get(library) or stored.get(library)
        if exports is None or key not in exports.read:
            continue
        symbols = exports.symbols_in(key)
        supplied = symbol_notes.still_supplied(symbols, _notes_at(catalog, evidence, place), notes)
        if supplied is None:
            changed[library] = exports.only_where(key.__ne__)
        else:
            changed[library] = exports.without_symbols(key, symbols - supplied)
    return changed


def without_retired(evidence: Evidence, stored: ByLibrary) -> dict[str, Exports]:
    """Return the exports that change once only the releases of *evidence* are left."""
    labels = set(evidence.labels())
    changed = {}
    for library, exports in stored.items():
        if any(key.label not in labels for key in exports.read):
            changed[library] = exports.only_where(lambda key: key.label in labels)
    return changed


def _notes_at(catalog: Catalog, evidence: Evidence, place: _Place) -> list[Note]:
    """Return the note of each row there that came from the file itself."""
    record = evidence.get(*place.key)
    notes = []
    for row in record.all_rows if record else ():
        if isinstance(row, Binary) and row.was_read:
            owner = catalog.owner(row.name)
            if owner and owner.name == place.library:
                notes.append(Note.on(row))
    return notes
