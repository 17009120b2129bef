"""`ctk-catalog diff`: compare two recorded releases."""

from dataclasses import dataclass
from pathlib import Path

from ..model.platform import Platform
from ..model.release import Release, matching
from ..model.scan import Scan
from ..report import symbols
from ..report.compare import compare
from ..report.decisions import new_libraries
from ..report.sections import Section, as_json, terminal
from ..workspace import Workspace


@dataclass(frozen=True)
class Comparison:
    typed: dict[str, Release]  # what each argument was taken for
    old: Release
    new: Release
    changes: list[Section]
    remarks: list[Section]

    def lines(self) -> list[str]:
        """Return what changed, and after it whatever else there is to know."""
        lines = list(terminal(self.changes))
        lines = lines or [f"No differences between {self.old} and {self.new}.", ""]
        lines += terminal(self.remarks)
        for text, release in self.typed.items():
            if text != str(release):
                lines.append(f"{text} was taken for {release}.")
        return lines if lines[-1] else lines[:-1]

    def as_json(self) -> dict[str, object]:
        tables = as_json([*self.changes, *self.remarks])
        return {"old": str(self.old), "new": str(self.new), **tables}


def diff(path: Path | None, old_text: str, new_text: str) -> Comparison:
    workspace = Workspace.for_lookup(path)
    catalog, evidence = workspace.catalog, workspace.evidence
    typed = {text: matching(text, evidence.releases())[-1] for text in (old_text, new_text)}
    old, new = typed[old_text], typed[new_text]
    difference = compare(catalog, evidence, dict.fromkeys(Platform, old), new)
    changes = [difference.gained, difference.lost, difference.lost_links, difference.absent]
    changes.append(symbols.changes(catalog, evidence, dict.fromkeys(Platform, old), new))
    remarks = [difference.unscanned]
    if evidence.targets(old) and evidence.targets(new):
        changes.append(difference.targets)
    else:
        remarks.append(difference.targets)
    shipped = [Scan(str(new), record.binaries) for record in evidence if record.label == new]
    remarks.append(new_libraries(catalog, shipped, [f"--catalog={path}"] if path else []))
    return Comparison(typed, old, new, changes, remarks)
