"""What `retire` and `forget` took out of the catalog, and what they left."""

from ..model.entry import WHEEL_FOLDER_FIELDS
from ..model.facts import Key, gather
from ..plan.remove import Removal
from . import facts
from .sections import Name, Row, Section


def sections(removal: Removal) -> list[Section]:
    return [
        facts.section("removed", "Removed", removal.removed),
        facts.section("authored", "Kept, since a person wrote them", removal.authored),
    ]


def unproven(removal: Removal) -> Section:
    """List the names and folders that stay although no release ever showed them."""
    catalog = removal.plan.catalog
    accounted_for = set(gather(catalog, removal.plan.evidence.sightings()))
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
