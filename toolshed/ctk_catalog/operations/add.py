"""`ctk-catalog add`: write an entry for a new library or artifact."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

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
class Request:
    name: str
    kind: str = "library"
    packaged_with: str | None = None
    marker: str | None = None  # the header that a set of headers is known by

    @property
    def key(self) -> str:
        """That of its entry, in lower case."""
        return (f"{self.name} ({self.kind})" if self.kind in KINDS else self.name).lower()


def add(path: Path | None, request: Request, sources: Sources, check: bool) -> Outcome:
    early = open_sound(path)
    sought = _to_scan_with(early, request)
    if request.kind in KINDS:
        sought = add_artifact.in_any_package(sought)
    scans, _ = sources.read(early.workspace, sought)
    with exclusive(early.workspace, read_only=check) as target:
        workspace, sought = target.workspace, _to_scan_with(target, request)
        # The tool's own evidence stands in for a checkout's only where no files are given.
        known = list((workspace.evidence if sources.paths else workspace.reference).sightings())
        # This only tells whether it came with a release. The inputs are judged once it is added.
        filings = file_all(scans, sought, workspace.reference, trust=True)
        name, packaged_with = request.name, request.packaged_with
        if request.kind in KINDS:
            catalog = target.with_artifact(sought, known, filings, packaged_with)
        else:
            catalog = with_descriptor(target.catalog, known, filings, name, packaged_with)
        completed = target.to_look_for(catalog)
        scans = [without_private_copies(scan, completed) for scan in scans]
        filings = file_inputs(target, catalog, scans, sources.trust_release)
        bump = plan_bump(target, catalog, filings, asked_for=_only_of(request, completed, known))
        return write(target, replace(bump, add_flags=sources.flags_for_add(path)), check)


def _to_scan_with(target: Target, request: Request) -> Catalog:
    """Return the catalog for the scan, which reads every library but only the artifacts in it."""
    if request.kind in KINDS:
        return target.seeking(request.name, request.kind, request.marker)
    return target.to_look_for(target.catalog)


def _only_of(request: Request, catalog: Catalog, known: Sequence[Sighting]) -> list[Sighting]:
    """Return the sightings of the new entry."""
    found = []
    for sighting in known:
        entry = catalog.entry_of(sighting.row)
        if entry and entry.key.lower() == request.key:
            found.append(sighting)
    return found
