"""`ctk-catalog retire`: drop releases, and what only they shipped."""

from pathlib import Path

from ..catalog.comments import comments
from ..model.release import labels_named
from ..plan import remove
from ..report import removals
from ..report.sections import terminal
from ..text import taken_for
from . import changes
from .transaction import Outcome, apply, exclusive, open_sound


def retire(path: Path | None, which: str, check: bool) -> Outcome:
    early = open_sound(path)
    early.workspace.require_evidence("retire")
    with exclusive(early, read_only=check) as target:
        workspace = target.workspace
        retired = labels_named(which, workspace.evidence.all_labels())
        commented = list(comments(workspace.source))
        catalog, evidence = target.to_look_for(target.catalog), workspace.evidence
        removal = target.after_removal(remove.retire(catalog, commented, evidence, retired))
        planned = changes.for_plan(target, removal.plan)
        apply(planned, check)
    known = workspace.completed(removal.plan.evidence)
    sections = [*removals.sections(removal), removals.unproven(removal, known)]
    summary = [*terminal(sections), *taken_for(which, *retired)]
    return Outcome(workspace.root, planned, lambda: sections, summary=summary)
