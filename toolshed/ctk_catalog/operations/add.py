"""`ctk-catalog add`: write a descriptor for a new library."""

from dataclasses import replace
from pathlib import Path

from ..plan.add import with_descriptor
from ..plan.filing import file_all
from . import changes
from .sources import Sources
from .transaction import Outcome, apply, exclusive, open_sound
from .update import outcome, plan_bump


def add(
    path: Path | None, name: str, sources: Sources, packaged_with: str | None, check: bool
) -> Outcome:
    early = open_sound(path)
    early.require_own("add")
    scans, _ = sources.read(early)
    with exclusive(early, read_only=check) as workspace:
        catalog, evidence = workspace.catalog, workspace.evidence
        # This only tells whether it came with a release. The inputs are judged once it is added.
        filings = file_all(scans, catalog, evidence, trust=True)
        catalog = with_descriptor(catalog, evidence, filings, name, packaged_with)
        bump = plan_bump(workspace, catalog, sources, scans)
        bump = replace(bump, add_flags=sources.flags_for_add(path))
        planned = changes.for_plan(workspace, bump.plan)
        apply(planned, check)
    return outcome(workspace, planned, bump)
