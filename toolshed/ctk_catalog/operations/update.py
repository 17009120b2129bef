"""`update-catalog`: read the inputs, and merge what they show."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import Error
from ..model.catalog import Catalog
from ..model.evidence import Evidence, Sighting
from ..model.scan import Missing, Scan
from ..plan import record
from ..plan.merge import merge
from ..report.bump import Bump
from ..workspace import Workspace, disk
from . import changes
from .sources import Sources
from .transaction import Outcome, exclusive, open_sound


def update(
    path: Path | None, sources: Sources, check: bool = False, report: Path | None = None
) -> Outcome:
    early = open_sound(path)  # a fault in the catalog should not have to wait for a long scan
    if report and (report.resolve() == early.path or (report.exists() and not report.is_file())):
        raise Error(f"{report} cannot take the report.", "Name a Markdown file, like bump.md.")
    scans, missing = sources.read()
    with exclusive(early, read_only=check) as workspace:
        bump = plan_bump(workspace, workspace.catalog, scans, missing, flags_for_add(path, sources))
        planned = changes.for_plan(workspace, bump.plan)
        body = disk.compare({report: bump.body().encode()}) if report else []
        disk.write(body if check else [*body, *planned])
    return Outcome(workspace.root, planned, bump.sections, undated_warnings(bump))


def plan_bump(
    workspace: Workspace,
    catalog: Catalog,
    scans: Sequence[Scan],
    missing: Sequence[Missing],
    add_flags: Sequence[str],
) -> Bump:
    """Plan to merge the scans into *catalog* and into the workspace's evidence."""
    record.refuse_damaged(catalog, scans)
    earlier = workspace.evidence
    hints = Evidence()
    if not workspace.evidence:
        shipped = Workspace.shipped()
        hints = shipped.evidence
        if not catalog.dialect.has_workspace:
            catalog = replace(catalog, left_out=shipped.catalog.left_out)
            earlier = shipped.evidence
    seen: list[Sighting] = []
    for scan in scans:
        seen += record.sightings(catalog, scan)
    evidence = record.recorded(workspace.evidence, seen, missing)
    plan = merge(catalog, evidence, record.undated(seen), hints)
    return Bump(plan, earlier, scans, seen, missing, add_flags)


def undated_warnings(bump: Bump) -> list[str]:
    """Return a warning for each input whose toolkit libraries could not be recorded."""
    catalog = bump.plan.catalog
    if not catalog.dialect.has_workspace:
        return []
    sources = set()
    for label, binary in bump.seen:
        owner = catalog.owner(binary.name)
        if label is None and owner and owner.in_toolkit:
            sources.add(binary.source)
    if sources:
        for _, binary in bump.earlier.sightings():
            if binary.source in sources and binary.project:
                sources.remove(binary.source)  # a wheel that is on record already
    return [
        f"{source} does not tell its release: its names count as the newest, "
        "and no evidence was kept. Pass --release."
        for source in sorted(sources)
    ]


def flags_for_add(path: Path | None, sources: Sources) -> list[str]:
    """Return the flags of this run that a later `ctk-catalog add` of its inputs needs too."""
    flags = []
    if path:
        flags.append(f"--catalog={path}")
    if sources.release:
        flags += ["--release", sources.release]
    return flags
