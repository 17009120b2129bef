"""What keeps a workspace from being sound, as lines for the user."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from ..catalog.fault import Fault
from ..errors import Error
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..plan.contradictions import in_evidence
from ..report import decisions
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
    """Return a line for each input in the evidence that contradicts its label, or is damaged."""
    lines = []
    store = workspace.store
    if store is None:
        return []
    for reading, cause in in_evidence(workspace.catalog, workspace.evidence):
        name, path, _ = reading.origin
        arguments = [f"./{path}" if path else name, "--release", str(reading.label)]
        command = shlex.join(["ctk-catalog", "forget", *arguments])
        lines.append(f"{store.path_of(reading)}: {name}: {cause}. `{command}` takes it back.")
    return [*sorted(set(lines)), *store.faults()]


def undescribed(catalog: Catalog, evidence: Evidence) -> list[str]:
    """Return a line for each library with readings, no descriptor and no reason for that."""
    libraries = (row for reading in evidence.readings for row in reading.libraries)
    lines = []
    for library, file_names in decisions.undescribed(catalog, libraries).items():
        command = shlex.join(["ctk-catalog", "add", library])
        lines.append(
            f"{min(file_names)} is in the evidence, but has no descriptor and no reason in "
            f"LEFT_OUT, and is not declined. `{command}` writes one."
        )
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
