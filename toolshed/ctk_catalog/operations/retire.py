"""`ctk-catalog retire`: drop releases, and what only they shipped."""

from pathlib import Path

from ..model.release import matching
from ..plan.retire import retire as plan_retirement
from ..report import facts
from ..report.sections import Row, Section
from . import changes
from .transaction import Outcome, apply, exclusive, open_sound


def retire(path: Path | None, which: str, check: bool) -> Outcome:
    early = open_sound(path)
    early.require_own("retire")
    with exclusive(early, read_only=check) as workspace:
        retired = matching(which, workspace.evidence.labels())
        retirement = plan_retirement(workspace.catalog, workspace.evidence, retired)
        planned = changes.for_plan(workspace, retirement.plan)
        apply(planned, check)
    rows: list[Row] = [([each.library], [each.value]) for each in retirement.unproven]
    kept = Section("Kept, with no evidence in any release", ("Library", "Value"), rows)
    return Outcome(workspace.root, planned, [facts.section("Removed", retirement.removed), kept])
