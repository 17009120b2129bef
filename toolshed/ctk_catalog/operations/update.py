"""`update-catalog`: read the inputs, and merge what they show."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..model.catalog import Catalog
from ..model.evidence import Evidence, Sighting
from ..model.scan import Missing, Scan
from ..plan import record
from ..plan.filing import Filing, file_all
from ..report.bump import Bump
from ..targets import Target
from ..workspace import disk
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
        refuse_to_replace("--report", report, early.workspace, sources.expanded_paths())
    with early.preparing():
        scans, missing = sources.read(early.workspace, early.to_look_for(early.catalog))
        with exclusive(early, read_only=check) as target:
            asked_for = list(target.workspace.reference.sightings()) if from_evidence else []
            filings = file_inputs(target, target.catalog, scans, sources.trust_release)
            bump = plan_bump(target, target.catalog, filings, missing, asked_for)
            bump = replace(bump, add_flags=sources.flags_for_add(path))
            return write(target, bump, check, report)


def file_inputs(
    target: Target, catalog: Catalog, scans: Sequence[Scan], trust_release: bool
) -> list[Filing]:
    """Return the release of each input, or refuse one that its contents contradict."""
    record.refuse_damaged(catalog, scans)
    workspace, sought = target.workspace, target.to_look_for(catalog)
    filings = file_all(scans, sought, workspace.reference, trust_release)
    if len({each.labels for each in filings}) > 1 and any(s.package or s.pinned for s in scans):
        # A package may date another input, or prove its release wrong, as in a run of its own.
        together = workspace.reference.joined(Evidence(record.readings(sought, filings)))
        return file_all(scans, sought, together, trust_release)
    return filings


def plan_bump(
    target: Target,
    catalog: Catalog,
    filings: Sequence[Filing],
    missing: Sequence[Missing] = (),
    asked_for: Sequence[Sighting] = (),
) -> Bump:
    """Plan to record the inputs, and to merge them and *asked_for* into *catalog*."""
    workspace, sought = target.workspace, target.to_look_for(catalog)
    seen = [sighting for filing in filings for sighting in filing.sightings(sought)]
    missing = [each._replace(release=record.as_filed(each.release, filings)) for each in missing]
    evidence = record.recorded(sought, workspace.evidence, filings)
    plan = target.merge(catalog, evidence, seen, asked_for)
    known = workspace.completed(evidence)
    return Bump(plan, target.advice, known, filings, seen, asked_for, missing)


def write(target: Target, bump: Bump, check: bool, report: Path | None = None) -> Outcome:
    """Write the report, and unless *check* is set, all that the plan changes."""
    planned = changes.for_plan(target, bump.plan, meanwhile=bump.summary)
    if not check and (plan := target.as_written(bump.plan, planned)) is not bump.plan:
        bump = replace(bump, plan=plan)
    body = disk.compare({report: bump.body().encode()}) if report else []
    summary = bump.summary() if planned else bump.brief_summary()  # which may find symbols missing
    disk.write(body if check else [*body, *planned])
    return Outcome(target.workspace.root, planned, lambda: bump.sections, bump.warnings(), summary)
