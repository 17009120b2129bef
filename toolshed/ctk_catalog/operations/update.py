"""`update-catalog`: read the inputs, and merge what they show."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..model.catalog import Catalog
from ..model.evidence import Evidence, Sighting
from ..model.exports import Exports
from ..model.scan import Missing, Scan
from ..plan import record, side_tables, symbols
from ..plan.filing import file_all
from ..plan.merge import Plan, merge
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
    scans, missing = sources.read(early, to_look_for(early.catalog))
    with exclusive(early, read_only=check) as workspace:
        if from_evidence and workspace.catalog.dialect.has_workspace:
            workspace = workspace.with_conflicts_joined()
        borrowed = workspace.reference if from_evidence else None
        bump = plan_bump(workspace, workspace.catalog, sources, scans, missing, borrowed)
        bump = replace(bump, add_flags=sources.flags_for_add(path))
        planned = changes.for_plan(workspace, bump.plan)
        if not check:
            bump = with_lines_as_written(bump, workspace, planned)
        body = disk.compare({report: bump.body().encode()}) if report else []
        disk.write(body if check else [*body, *planned])
    return outcome(workspace, planned, bump)


def plan_bump(
    workspace: Workspace,
    catalog: Catalog,
    sources: Sources,
    scans: Sequence[Scan],
    missing: Sequence[Missing] = (),
    borrowed: Evidence | None = None,
) -> Bump:
    """Plan to merge the scans into *catalog* and into the workspace's evidence.

    A catalog that keeps no evidence is given *borrowed* in its place.
    """
    record.refuse_damaged(catalog, scans)
    records = workspace.records
    if not catalog.dialect.has_workspace:
        catalog = replace(catalog, left_out=Workspace.shipped().catalog.left_out)
        records = borrowed or records
    sought = to_look_for(catalog)
    filings = file_all(scans, sought, workspace.reference, sources.trust_release)
    seen: list[Sighting] = []
    for filing in filings:
        seen += filing.sightings(sought)
    exports: dict[str, Exports] = {}
    adding_symbols: set[str] = set()
    if catalog.dialect.has_workspace:
        stored = workspace.symbols
        exports, seen, adding_symbols = symbols.recorded(catalog, records, stored, filings)
        exports = {**stored.mended, **exports}
    # Where there is no evidence yet, the tool's own still tells which names are the newer.
    hints = Evidence() if workspace.evidence else Workspace.shipped().evidence
    missing = record.as_filed(missing, seen)
    records = record.recorded(catalog, records, seen, missing, adding_symbols)
    if catalog.dialect.has_workspace and len({each.labels for each in filings}) > 1:
        # One input may prove another's release wrong, as it would in a run of its own.
        file_all(scans, sought, records.dated(), sources.trust_release)
    plan = _merged(catalog, sought, records, seen, hints)
    return Bump(
        replace(plan, exports=exports),
        workspace.reference,
        filings,
        seen,
        missing,
        workspace.symbols,
    )


def _merged(
    catalog: Catalog, sought: Catalog, records: Evidence, seen: Sequence[Sighting], hints: Evidence
) -> Plan:
    undated = record.undated(seen)
    plan = merge(catalog, records, undated, hints)
    return side_tables.merged(plan, sought, undated, hints) if catalog.side_tables else plan


def with_lines_as_written(bump: Bump, workspace: Workspace, planned: Sequence[Change]) -> Bump:
    """The lines that are left for a person to change move with the edits above them."""
    plan = bump.plan
    if not planned or not (plan.unplaced or plan.undecided or plan.unlisted):
        return bump
    written = replace(workspace.after(planned).catalog, left_out=plan.catalog.left_out)
    rest = _merged(written, to_look_for(written), plan.evidence, bump.seen, Evidence())
    plan = replace(plan, catalog=written, unplaced=rest.unplaced, undecided=rest.undecided)
    return replace(bump, plan=plan)


def to_look_for(catalog: Catalog) -> Catalog:
    """Return the catalog to scan with. One with side tables is compared with our artifacts."""
    if not catalog.side_tables:
        return catalog
    return side_tables.to_look_for(catalog, Workspace.shipped().catalog)


def outcome(workspace: Workspace, planned: Sequence[Change], bump: Bump) -> Outcome:
    summary = bump.summary() if planned else bump.brief_summary()
    return Outcome(workspace.root, planned, bump.sections, bump.warnings(), summary)
