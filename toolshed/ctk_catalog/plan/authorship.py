"""Tell what a person wrote in the catalog from what the tool added, so that only the latter goes.

A value is a person's while no reading shows it. Each reading that comes to show it notes that.
"""

from collections.abc import Sequence

from ..model.catalog import Catalog
from ..model.evidence import Evidence, Sighting
from ..model.facts import Key, declared, gather
from ..model.reading import Authored, Reading

_FEW_RELEASES = 3  # one alone may lack a wheel


def noted(evidence: Evidence) -> set[Key]:
    """Return what the readings note as a person's."""
    return {Key.of(*note) for reading in evidence.readings for note in reading.authored}


def with_notes(catalog: Catalog, earlier: Evidence, new: Sequence[Reading]) -> list[Reading]:
    """Return the *new* readings, each with a note on every person's value that it confirms."""
    shown = [gather(catalog, [Sighting(None, row) for row in each.rows]) for each in new]
    confirmed = declared(catalog) & set().union(*shown)
    authored = _not_shown(catalog, confirmed, earlier) | _left_empty(catalog) | noted(earlier)
    readings = []
    for reading, facts in zip(new, shown, strict=True):
        notes = set()
        for fact in facts.values():
            for value in (fact.value, ""):
                if Key.of(fact.library, fact.field, value) in authored:
                    notes.add(Authored(fact.library, fact.field, value))
        readings.append(reading._replace(authored=tuple(sorted(notes))))
    return readings


def _not_shown(catalog: Catalog, keys: set[Key], evidence: Evidence) -> set[Key]:
    """Return the keys that no reading shows. The last few releases usually show them all."""
    last_releases = set(evidence.releases()[-_FEW_RELEASES:])
    recent: list[Sighting] = []
    for record in evidence:
        if record.label in last_releases:
            recent += record.sightings()
    if rest := keys - gather(catalog, recent).keys():
        return rest - gather(catalog, evidence.newest_sightings()).keys()
    return set()


def _left_empty(catalog: Catalog) -> set[Key]:
    """Return a key for every field that a person wrote as an empty tuple."""
    keys = set()
    for entry in catalog.entries:
        for field in entry.MERGED_FIELDS:
            if field in entry.written and not entry.values(field):
                keys.add(Key(entry.key, field, ""))
    return keys
