"""`ctk-catalog scan`: read inputs and file them, without recording anything."""

from pathlib import Path
from typing import NamedTuple

from ..errors import Error
from ..plan.filing import Filing, file_all
from ..workspace import Workspace
from .sources import Sources


class ScanResult(NamedTuple):
    filings: list[Filing]
    warnings: list[str]


def scan(path: Path | None, sources: Sources) -> ScanResult:
    warnings = []
    try:
        workspace = Workspace.for_lookup(path)
        evidence = workspace.evidence
    except Error as error:
        if path:
            raise
        # A scan needs no workspace, so a broken one that happens to be near must not stop it.
        warnings.append(f"{' '.join(error.args)} The tool's own catalog was used instead.")
        workspace = Workspace.shipped()
        evidence = workspace.evidence
    scans, _ = sources.read(workspace)
    return ScanResult(file_all(scans, workspace.catalog, evidence, sources.trust_release), warnings)
