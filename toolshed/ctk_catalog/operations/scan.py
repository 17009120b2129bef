"""`ctk-catalog scan`: read inputs and file them, without recording anything."""

from pathlib import Path

from ..plan.filing import Filing, file_all
from ..workspace import Workspace
from .sources import Sources


def scan(path: Path | None, sources: Sources) -> list[Filing]:
    workspace = Workspace.for_lookup(path)
    scans, _ = sources.read(workspace)
    return file_all(scans, workspace.catalog, workspace.evidence, sources.trust_release)
