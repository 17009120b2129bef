"""Tell what a person wrote in the catalog from what the tool added, so that only the latter goes.

A value is a person's while no reading shows it. Each reading that comes to show it notes that.
"""

from collections.abc import Iterable

from ..model.catalog import Catalog
from ..model.evidence import Evidence, Sighting
from ..model.facts import Key, declared, gather
from ..model.reading import Authored, Reading


def noted(evidence: Evidence) -> set[Key]:
    """Return what the readings note as a person's."""
    return {Key.of(*note) for reading in evidence.readings for note in reading.authored}


def with_notes(catalog: Catalog, earlier: Evidence, new: Iterable[Reading]) -> list[Reading]:
    """Return the *new* readings, each with a note on every person's value that it confirms."""
    authored = _of_catalog(catalog, earlier)
    readings = []
    for reading in new:
        notes = set()
        for fact in gather(catalog, [Sighting(None, row) for row in reading.rows]).values():
            for value in (fact.value, ""):
                if Key.of(fact.library, fact.field, value) in authored:
                    notes.add(Authored(fact.library, fact.field, value))
        readings.append(reading._replace(authored=tuple(sorted(notes))))
    return readings


def _of_catalog(catalog: Catalog, evidence: Evidence) -> set[Key]:
    """Return every value that a person wrote, and every field that a person left empty."""
    keys = declared(catalog) - gather(catalog, evidence.first_and_last_sightings).keys()
    for entry in catalog.entries:
        for field in entry.MERGED_FIELDS:
            if field in entry.written and not entry.values(field):
                keys.add(Key(entry.key, field, ""))
    return keys | noted(evidence)
