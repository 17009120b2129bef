"""`ctk-catalog add`: write an entry for a new library or artifact."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..extract.artifacts import without_private_copies
from ..model.artifact import KINDS
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..plan import add_artifact, add_side_entry
from ..plan.add import with_descriptor
from ..plan.filing import file_all
from . import changes
from .sources import Sources
from .transaction import Outcome, apply, exclusive, open_sound
from .update import outcome, plan_bump, to_look_for, with_lines_as_written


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
    sought = _to_scan_with(early.catalog, request)
    if request.kind in KINDS:
        sought = add_artifact.in_any_package(sought)
    scans, _ = sources.read(early, sought)
    with exclusive(early, read_only=check) as workspace:
        catalog = workspace.catalog
        scanned_with = _to_scan_with(catalog, request)
        # A catalog that keeps no evidence borrows the tool's only where no files are given.
        evidence = workspace.evidence if sources.paths else workspace.reference
        # This only tells whether it came with a release. The inputs are judged once it is added.
        filings = file_all(scans, scanned_with, workspace.reference, trust=True)
        if request.kind not in KINDS:
            catalog = with_descriptor(
                catalog, evidence, filings, request.name, request.packaged_with
            )
        elif catalog.dialect.side_files:
            catalog = add_side_entry.with_side_entry(
                scanned_with, evidence, filings, request.packaged_with
            )
        else:
            catalog = add_artifact.with_artifact(scanned_with, filings, request.packaged_with)
        completed = to_look_for(catalog)
        scans = [without_private_copies(scan, completed) for scan in scans]
        borrowed = _evidence_of(request, completed, evidence)
        bump = plan_bump(workspace, catalog, sources, scans, borrowed=borrowed)
        bump = replace(bump, add_flags=sources.flags_for_add(path))
        planned = changes.for_plan(workspace, bump.plan)
        if not check:
            bump = with_lines_as_written(bump, workspace, planned)
        apply(planned, check)
    return outcome(workspace, planned, bump)


def _to_scan_with(catalog: Catalog, request: Request) -> Catalog:
    """A scan reads every library, but only those artifacts that its catalog names."""
    known = to_look_for(catalog)
    if request.kind not in KINDS:
        return known
    seek = add_side_entry.sought if catalog.dialect.side_files else add_artifact.sought
    return seek(known, request.name, request.kind, request.marker)


def _evidence_of(request: Request, catalog: Catalog, evidence: Evidence) -> Evidence:
    """Return what the evidence shows of the new entry alone."""
    records = []
    for record in evidence:
        rows = []
        for row in record.rows:
            entry = catalog.entry_of(row)
            if entry and entry.key.lower() == request.key:
                rows.append(row)
        if rows:
            records.append(record.with_rows(rows))
    return Evidence(records)
