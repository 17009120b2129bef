"""`update-catalog`: read the inputs, and merge what they show."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..model.catalog import Catalog
from ..model.evidence import Evidence, Sighting
from ..model.exports import Exports
from ..model.scan import Missing, Scan
from ..plan import record, symbols
from ..plan.filing import file_all
from ..plan.merge import merge
from ..report.bump import Bump
from ..workspace import Workspace, disk
from ..workspace.disk import Change
from . import changes
from .output_file import refuse_to_replace
from .sources import Sources
from .transaction import Outcome, exclusive, open_sound


def update(
    path: Path | None,
    sources: Sources,
    check: bool = False,
    report: Path | None = None,
    from_evidence: bool = False,
) -> Outcome:
    early = open_sound(path)  # a fault in the catalog should not have to wait for a long scan
    if report:
        refuse_to_replace("--report", report, early, sources.expanded_paths())
    scans, missing = sources.read(early)
    with exclusive(early, read_only=check) as workspace:
        bump = plan_bump(workspace, workspace.catalog, sources, scans, missing, from_evidence)
        bump = replace(bump, add_flags=sources.flags_for_add(path))
        planned = changes.for_plan(workspace, bump.plan)
        body = disk.compare({report: bump.body().encode()}) if report else []
        disk.write(body if check else [*body, *planned])
    return outcome(workspace, planned, bump)


def plan_bump(
    workspace: Workspace,
    catalog: Catalog,
    sources: Sources,
    scans: Sequence[Scan],
    missing: Sequence[Missing] = (),
    from_evidence: bool = False,
) -> Bump:
    """Plan to merge the scans into *catalog* and into the workspace's evidence."""
    record.refuse_damaged(catalog, scans)
    records = workspace.records
    if not catalog.dialect.has_workspace:
        catalog = replace(catalog, left_out=Workspace.shipped().catalog.left_out)
        if from_evidence:
            records = workspace.reference
    filings = file_all(scans, catalog, workspace.reference, sources.trust_release)
    seen: list[Sighting] = []
    for filing in filings:
        seen += filing.sightings(catalog)
    exports: dict[str, Exports] = {}
    if catalog.dialect.has_workspace:
        exports, seen = symbols.recorded(catalog, records, workspace.symbols, filings)
    # Where there is no evidence yet, the tool's own still tells which names are the newer.
    hints = Evidence() if records.dated() else Workspace.shipped().evidence
    records = record.recorded(catalog, records, seen, missing)
    plan = merge(catalog, records, record.undated(seen), hints)
    return Bump(
        replace(plan, exports=exports),
        workspace.reference,
        filings,
        seen,
        missing,
        workspace.symbols,
    )


def outcome(workspace: Workspace, planned: Sequence[Change], bump: Bump) -> Outcome:
    summary = bump.summary() if planned else bump.brief_summary()
    return Outcome(workspace.root, planned, bump.sections, bump.warnings(), summary)
