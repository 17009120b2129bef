"""`ctk-catalog forget`: take back what one input added."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..extract.containers.folder import own_name
from ..model.evidence import Record, Row
from ..model.release import matching
from ..plan import remove, symbols
from ..report import removals
from ..report.sections import terminal
from . import changes
from .transaction import Outcome, apply, exclusive, open_sound


def forget(path: Path | None, source: str, release: str | None, check: bool) -> Outcome:
    early = open_sound(path).workspace
    early.require_evidence("forget")
    source = own_name(Path(source))  # the path that was given to the update will do as well
    with exclusive(early, read_only=check) as target:
        workspace = target.workspace
        records = workspace.records
        labels = matching(release, workspace.evidence.labels()) if release else records.labels()
        rows = remove.rows_of(records, source, labels)
        # Where several updates recorded an input of this name, only the last is taken back.
        last_turn = max(row.turn for _, row in rows)
        taken_back = [(record, row) for record, row in rows if row.turn == last_turn]
        earlier = [(record, row) for record, row in rows if row.turn != last_turn]
        removal = remove.forget(target.catalog, records, taken_back)
        left = removal.plan.evidence
        exports = symbols.remaining(target.catalog, left, workspace.symbols, taken_back)
        planned = changes.for_plan(target, replace(removal.plan, exports=exports))
        apply(planned, check)
    sections = removals.sections(removal)
    summary = [*terminal(sections), f"{source} was recorded under {_labels(taken_back)}."]
    if earlier:
        summary.append(
            f"An earlier update recorded the same name under {_labels(earlier)}. "
            "Run this again to take that back too."
        )
    return Outcome(workspace.root, planned, sections, summary=summary)


def _labels(rows: Iterable[tuple[Record, Row]]) -> str:
    return ", ".join(dict.fromkeys(f"{record.label} ({record.platform})" for record, _ in rows))
