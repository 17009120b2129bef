"""What `retire` and `forget` took out of the catalog, and what they left."""

from collections import defaultdict
from collections.abc import Sequence

from ..model.entry import WHEEL_FOLDER_FIELDS
from ..model.evidence import Evidence
from ..model.facts import Key, gather
from ..model.reading import Reading
from ..plan.remove import Removal
from . import facts
from .sections import Name, Row, Section


def where(evidence: Evidence, readings: Sequence[Reading], counting: bool = False) -> str:
    """Say under which labels some readings stand, and if *counting*, how much they hold."""
    platforms = defaultdict(set)
    for reading in readings:
        for label in evidence.labels_of(reading) or [None]:
            platforms[label].add(reading.platform.value)
    places = []
    for label in sorted(platforms, key=lambda each: each.sort_key if each else ()):
        places.append(f"{label or 'no release'} ({', '.join(sorted(platforms[label]))})")
    if not counting:
        return f"under {', '.join(places)}"
    rows = [row for reading in readings for row in reading.libraries]
    symbols = sum(len(evidence.symbols(row.symbols)) for row in rows if row.symbols)
    return f"{', '.join(places)}; libraries: {len(rows)}, symbols: {symbols}"


def sections(removal: Removal) -> list[Section]:
    return [
        facts.section("removed", "Removed", removal.removed),
        facts.section(
            "authored", "Kept, since a person wrote them or commented on them", removal.authored
        ),
    ]


def unproven(removal: Removal, known: Evidence) -> Section:
    """List the names and folders that stay although no release ever showed them."""
    catalog = removal.plan.catalog
    accounted_for = set(gather(catalog, known.sightings()))
    accounted_for.update(fact.key for fact in removal.authored)
    rows: list[Row] = []
    for entry in catalog.entries:
        values: list[str] = []
        for field in (*entry.NAME_FIELDS.values(), *WHEEL_FOLDER_FIELDS.values()):
            for value in entry.values(field):
                if Key.of(entry.key, field, value) not in accounted_for and value not in values:
                    values.append(value)
        if values:
            rows.append((Name(entry.key), values))
    return Section("unproven", "Kept, with no evidence in any release", ("Library", "Values"), rows)
