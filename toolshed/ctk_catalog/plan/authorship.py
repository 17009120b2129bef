"""Tell what a person wrote in the catalog from what the tool added, so that only the latter goes.

A value is a person's while no record shows it. Each record that comes to show it notes that.
"""

from ..model.catalog import Catalog
from ..model.evidence import Authored, Evidence, Record
from ..model.facts import Key, declared, gather


def noted(evidence: Evidence) -> set[Key]:
    """Return what the records note as a person's."""
    keys: set[Key] = set()
    for record in evidence:
        keys.update(Key.of(*note) for note in record.authored)
    return keys


def of_catalog(catalog: Catalog, evidence: Evidence) -> set[Key]:
    """Return every value that a person wrote, and every field that a person left empty."""
    keys = declared(catalog) - gather(catalog, evidence.sightings()).keys()
    for entry in catalog.entries:
        for field in entry.MERGED_FIELDS:
            if field in entry.written and not entry.values(field):
                keys.add(Key(entry.key, field, ""))
    return keys | noted(evidence)


def notes(catalog: Catalog, record: Record, authored: set[Key]) -> tuple[Authored, ...]:
    """Return a note for each of the *authored* values and fields that *record* confirms."""
    found = set()
    for fact in gather(catalog, record.sightings()).values():
        for value in (fact.value, ""):
            if Key.of(fact.library, fact.field, value) in authored:
                found.add(Authored(fact.library, fact.field, value))
    return tuple(sorted(found))
