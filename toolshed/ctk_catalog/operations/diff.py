"""`ctk-catalog diff`: compare two recorded releases."""

from pathlib import Path

from ..model.platform import Platform
from ..model.release import matching
from ..model.scan import Scan
from ..report.compare import compare
from ..report.decisions import new_libraries
from ..report.sections import Section
from ..workspace import Workspace


def diff(path: Path | None, old_text: str, new_text: str) -> list[Section]:
    workspace = Workspace.for_lookup(path)
    catalog, evidence = workspace.catalog, workspace.evidence
    old = matching(old_text, evidence.releases())[-1]
    new = matching(new_text, evidence.releases())[-1]
    shipped = [Scan(str(new), record.binaries) for record in evidence if record.label == new]
    flags = [f"--catalog={path}"] if path else []
    difference = compare(catalog, evidence, dict.fromkeys(Platform, old), new)
    return [new_libraries(catalog, shipped, flags), *difference]
