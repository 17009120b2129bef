"""What a pre-release had that did not reach the first final release after it."""

from ..model import names
from ..model.binary import Binary
from ..model.catalog import Catalog, Descriptor
from ..model.evidence import Evidence, Sighting
from ..model.facts import Fact, gather
from ..model.release import Label, Release
from . import facts
from .advice import Advice
from .sections import Section


def finals(evidence: Evidence) -> dict[Label, Release]:
    """Return the first final release after each pre-release. 13.4.0rc1 led to 13.4.1."""
    found: dict[Label, Release] = {}
    waiting: list[Label] = []
    for release in evidence.scanned().releases():
        if release.pre:
            waiting.append(release)
        else:
            found.update(dict.fromkeys(waiting, release))
            waiting.clear()
    return found


def only_in(catalog: Catalog, evidence: Evidence, pre_release: Release, advice: Advice) -> Section:
    """List what only a pre-release had, on the platforms where its final has been read."""
    scanned, final_of = evidence.scanned(), finals(evidence)
    final = final_of[pre_release]
    own: list[Sighting] = []
    others: list[Sighting] = []
    for record in scanned:
        # Two candidates that share a name must not vouch for each other.
        if final_of.get(record.label) != final:
            others += record.sightings()
        elif record.label == pre_release and scanned.get(final, record.platform):
            own += record.sightings()
    shown_by_others = {fact.key for fact in _facts(catalog, others)}
    only = []
    for fact in _facts(catalog, own):
        if fact.key not in shown_by_others and not catalog.declined.of(fact.library, fact.value):
            only.append(fact)
    section = facts.section("only_in_pre_release", f"Only in {pre_release}", only)
    note = f"`ctk-catalog retire {pre_release}` removes those that no person wrote."
    if not advice.keeps_evidence:
        note = "Remove them by hand, if the catalog has them."
    return section._replace(note=note, is_decision=True)


def _facts(catalog: Catalog, sightings: list[Sighting]) -> list[Fact]:
    """Return what the files show of their descriptors, and the names that have no descriptor."""
    found = gather(catalog, sightings)
    for label, row in sightings:
        if not isinstance(row, Binary) or catalog.owner(row.name):
            continue
        if not catalog.reason_left_out(row.name):
            field = Descriptor.NAME_FIELDS[row.system]
            fact = Fact(names.library_name(row.name).lower(), field, row.name, row, label, label)
            found.setdefault(fact.key, fact)
    return list(found.values())
