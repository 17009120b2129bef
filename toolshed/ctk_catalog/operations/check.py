"""`ctk-catalog check`: find what is broken or stale in a workspace."""

from pathlib import Path
from typing import NamedTuple

from ..generate import PACKAGE
from ..workspace import Workspace
from ..workspace.disk import Change
from . import changes, soundness


class Findings(NamedTuple):
    root: Path
    faults: list[str]
    stale: list[Change]  # what `generate` would change

    def as_json(self) -> dict[str, object]:
        stale = [change.path.relative_to(self.root).as_posix() for change in self.stale]
        return {"sound": not self.faults, "faults": self.faults, "stale": stale}


def check(path: Path | None) -> Findings:
    workspace = Workspace.open(path)
    catalog, evidence = workspace.catalog, workspace.evidence
    faults = soundness.faults(workspace.path, catalog, evidence)
    can_generate = not faults and catalog.dialect.has_workspace
    faults += soundness.evidence_faults(workspace)
    list(workspace.symbols.values())  # a file that a merge left damaged is refused here
    if not can_generate:
        return Findings(workspace.root, faults, [])
    for file in changes.package_files(workspace.generated_folder, PACKAGE):
        if not changes.is_generated(file):
            faults.append(f"{file}: is not generated, so it must not be here.")
    stale = changes.to_generated(catalog, evidence, workspace.generated_folder)
    if stale:
        faults.append("generated/ is stale. Run `ctk-catalog generate`.")
    return Findings(workspace.root, faults, stale)
