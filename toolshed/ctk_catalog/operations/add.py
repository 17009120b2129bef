"""`ctk-catalog add`: write a descriptor for a new library."""

from pathlib import Path

from ..plan.add import with_descriptor
from . import changes
from .sources import Sources
from .transaction import Outcome, apply, exclusive, open_sound
from .update import flags_for_add, plan_bump, undated_warnings


def add(
    path: Path | None, name: str, sources: Sources, packaged_with: str | None, check: bool
) -> Outcome:
    early = open_sound(path)
    early.require_own("add")
    scans, missing = sources.read()
    with exclusive(early, read_only=check) as workspace:
        catalog = with_descriptor(workspace.catalog, workspace.evidence, scans, name, packaged_with)
        bump = plan_bump(workspace, catalog, scans, missing, flags_for_add(path, sources))
        planned = changes.for_plan(workspace, bump.plan)
        apply(planned, check)
    return Outcome(workspace.root, planned, bump.sections, undated_warnings(bump))
