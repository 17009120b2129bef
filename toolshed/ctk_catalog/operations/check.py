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

    def as_json(self) -> dict[str, object]:
        stale = [change.name(self.root) for change in self.stale]
        return {"sound": not self.faults, "faults": self.faults, "stale": stale}


def check(path: Path | None) -> Findings:
    workspace = Workspace.open(path)
    target = target_of(workspace)
    faults = soundness.faults(target, target.catalog, workspace.evidence)
    can_generate = not faults
    faults += soundness.evidence_faults(workspace)
    list(workspace.symbols.values())  # a file that a merge left damaged is refused here
    file_faults, stale = target.stale_files() if can_generate else ([], [])
    return Findings(workspace.root, faults + file_faults, stale)
