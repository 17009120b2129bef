"""`ctk-catalog retire`: drop releases, and what only they shipped."""

from dataclasses import replace
from pathlib import Path

from ..model.release import matching
from ..plan import remove, symbols
from ..report import removals
from ..report.sections import terminal
from . import changes
from .transaction import Outcome, apply, exclusive, open_sound


def retire(path: Path | None, which: str, check: bool) -> Outcome:
    early = open_sound(path).workspace
    early.require_evidence("retire")
    with exclusive(early, read_only=check) as target:
        workspace = target.workspace
        retired = matching(which, workspace.evidence.labels())
        removal = remove.retire(target.catalog, workspace.records, retired)
        exports = symbols.without_retired(removal.plan.evidence, workspace.symbols)
        planned = changes.for_plan(target, replace(removal.plan, exports=exports))
        apply(planned, check)
    sections = [*removals.sections(removal), removals.unproven(removal)]
    summary = list(terminal(sections))
    if [which] != [str(label) for label in retired]:
        summary.append(f"{which} was taken for {', '.join(map(str, retired))}.")
    return Outcome(workspace.root, planned, sections, summary=summary)
