"""`ctk-catalog check`: find what is broken or stale in a workspace."""

from pathlib import Path
from typing import NamedTuple

from ..targets import target_of
from ..workspace import Workspace
from ..workspace.disk import Change
from . import soundness


class Findings(NamedTuple):
    root: Path
    faults: list[str]
    stale: list[Change]  # what `generate` would change
    warnings: list[str]

    def as_json(self) -> dict[str, object]:
        stale = [change.name(self.root) for change in self.stale]
        return {
            "sound": not self.faults,
            "faults": self.faults,
            "stale": stale,
            "warnings": self.warnings,
        }


def check(path: Path | None) -> Findings:
    workspace = Workspace.open(path)
    target = target_of(workspace)
    faults = soundness.faults(target, target.catalog, workspace.evidence)
    can_generate = not faults
    faults += soundness.evidence_faults(workspace)
    file_faults, stale = target.stale_files() if can_generate else ([], [])
    warnings = soundness.undescribed(target.catalog, workspace.evidence)
    warnings += target.idle_declines(workspace.reference)
    return Findings(workspace.root, faults + file_faults, stale, warnings)
