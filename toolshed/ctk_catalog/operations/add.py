"""`ctk-catalog add`: write an entry for a new library or artifact."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import Error
from ..extract.artifacts import without_private_copies
from ..model.artifact import KINDS
from ..model.catalog import Catalog
from ..model.evidence import Sighting
from ..plan import add_artifact
from ..plan.add import with_descriptor
from ..plan.filing import file_all
from ..targets import Target
from .sources import Sources
from .transaction import Outcome, exclusive, open_sound
from .update import file_inputs, plan_bump, write


@dataclass(frozen=True)
class NewEntry:
    name: str
    kind: str = "library"
    packaged_with: str | None = None
    marker: str | None = None  # the header that a set of headers is known by

    @property
    def key(self) -> str:
        """The key that it will have in the catalog, in lower case."""
        return (f"{self.name} ({self.kind})" if self.kind in KINDS else self.name).lower()


def add(path: Path | None, entry: NewEntry, sources: Sources, check: bool) -> Outcome:
    early = open_sound(path)
    if decline := early.catalog.declined.of(entry.key):
        cause = f"{decline.place}: {decline.proposal} is declined: {decline.reason}"
        raise Error(cause, "Delete that line first.")
    sought = _to_scan_with(early, entry)
    if entry.kind in KINDS:
        sought = add_artifact.in_any_package(sought)
    scans, _ = sources.read(early.workspace, sought)
    with exclusive(early, read_only=check) as target:
        workspace, sought = target.workspace, _to_scan_with(target, entry)
        # The tool's own evidence stands in for a checkout's only where no files are given.
        known = list((workspace.evidence if sources.paths else workspace.reference).sightings())
        # This only tells whether it came with a release. The inputs are judged once it is added.
        filings = file_all(scans, sought, workspace.reference, trust=True)
        name, packaged_with = entry.name, entry.packaged_with
        if entry.kind in KINDS:
            catalog = target.with_artifact(sought, known, filings, packaged_with)
        else:
            catalog = with_descriptor(target.catalog, known, filings, name, packaged_with)
        completed = target.to_look_for(catalog)
        scans = [without_private_copies(scan, completed) for scan in scans]
        filings = file_inputs(target, catalog, scans, sources.trust_release)
        bump = plan_bump(target, catalog, filings, asked_for=_only_of(entry, completed, known))
        return write(target, replace(bump, add_flags=sources.flags_for_add(path)), check)


def _to_scan_with(target: Target, entry: NewEntry) -> Catalog:
    """Return the catalog for the scan, which reads every library but only the artifacts in it."""
    if entry.kind in KINDS:
        return target.seeking(entry.name, entry.kind, entry.marker)
    return target.to_look_for(target.catalog)


def _only_of(entry: NewEntry, catalog: Catalog, known: Sequence[Sighting]) -> list[Sighting]:
    """Return the sightings of the new entry."""
    found = []
    for sighting in known:
        owner = catalog.entry_of(sighting.row)
        if owner and owner.key.lower() == entry.key:
            found.append(sighting)
    return found
