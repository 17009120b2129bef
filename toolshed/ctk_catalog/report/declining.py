"""What a person may decline, and the line that does it."""

from collections.abc import Iterable

from ..model.binary import Binary
from ..model.declined import Proposal
from ..model.evidence import Sighting
from ..plan.merge import Plan
from . import decisions, facts
from .advice import Advice
from .sections import Name, Row, Section

_MOST_LINES_ON_A_TERMINAL = 12
_REASON = "the reason"


def proposals(plan: Plan, seen: Iterable[Sighting]) -> list[Proposal]:
    """Return all that a plan asks about, and then all that it adds."""
    seen = list(seen)
    binaries = [row for _, row in seen if isinstance(row, Binary)]
    found = [Proposal(name) for name in decisions.undescribed(plan.catalog, binaries)]
    found += sorted(Proposal(artifact.key) for artifact in plan.unlisted)
    found += [Proposal(fact.library, fact.value) for fact, _ in (*plan.unplaced, *plan.undecided)]
    for (_, folder), entries in decisions.unsearched(plan.catalog, seen).items():
        found += [Proposal(entry, folder) for entry in sorted(entries)]
    found += [Proposal(fact.library, fact.value) for fact in sorted(plan.added, key=facts.rank)]
    return list(dict.fromkeys(found))


def section(found: Iterable[Proposal], advice: Advice) -> Section:
    """Return the line to paste for each proposal."""
    rows: list[Row] = []
    for proposal in found:
        line = advice.decline_line(proposal, _REASON)
        rows.append((Name(line), Name(proposal.entry), Name(proposal.value)))
    return Section(
        "to_decline",
        "To decline any of this",
        ("Line", "Entry", "Value"),
        rows,
        f"Paste its line into {advice.declined_table}, and delete the value if it was added.",
        terminal_columns=1,
        terminal_rows=_MOST_LINES_ON_A_TERMINAL,
    )
