"""What keeps a workspace from being sound, as lines for the user."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from ..catalog.fault import Fault
from ..errors import Error
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..plan.contradictions import in_evidence
from ..targets import Target
from ..workspace import Workspace

_MOST_FAULTS_SHOWN = 10


def catalog_faults(target: Target, catalog: Catalog) -> list[str]:
    return _lines(target.workspace.path, target.catalog_faults(catalog))


def faults(target: Target, catalog: Catalog, evidence: Evidence) -> list[str]:
    """Return the catalog's own faults, or else what it lacks of its evidence."""
    found = catalog_faults(target, catalog)
    return found or _lines(target.workspace.path, target.gaps(catalog, evidence))


def evidence_faults(workspace: Workspace) -> list[str]:
    """Return a line for each input in the evidence that contradicts where it is recorded."""
    lines = []
    for record, source, cause in in_evidence(workspace.catalog, workspace.evidence):
        command = shlex.join(["ctk-catalog", "forget", source, "--release", str(record.label)])
        lines.append(f"{workspace.path_of(record)}: {source}: {cause}. `{command}` takes it back.")
    return lines


def refuse(found: list[str]) -> None:
    """Raise an error with the first of the faults, if there are any."""
    if not found:
        return
    lines = found[:_MOST_FAULTS_SHOWN]
    if len(found) > len(lines):
        lines.append(f"And {len(found) - len(lines)} more; `ctk-catalog check` lists them.")
    raise Error(*lines)


def _lines(path: Path, found: Iterable[Fault]) -> list[str]:
    lines = []
    for entry, cause in found:
        place = f"{path}, line {entry.line}" if entry.line else path
        lines.append(f"{place}: {entry.key}: {cause}.")
    return lines
