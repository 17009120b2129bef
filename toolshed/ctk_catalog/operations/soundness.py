"""What keeps a workspace from being sound, as lines for the user."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..catalog import check
from ..catalog.fault import Fault
from ..errors import Error
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..model.facts import gather
from ..plan.contradictions import in_evidence
from ..plan.merge import lacking
from ..workspace import Workspace

_MOST_FAULTS_SHOWN = 10


def catalog_faults(path: Path, catalog: Catalog) -> list[str]:
    return _lines(path, check.faults(catalog))


def faults(path: Path, catalog: Catalog, evidence: Evidence) -> list[str]:
    """Return the catalog's own faults, or else what it lacks of its evidence."""
    found = catalog_faults(path, catalog)
    if found or not catalog.dialect.has_workspace:
        return found
    return _lines(path, evidence_is_in_the_catalog(catalog, evidence))


def evidence_is_in_the_catalog(catalog: Catalog, evidence: Evidence) -> Iterator[Fault]:
    for fact in lacking(catalog, gather(catalog, evidence.sightings())):
        yield Fault(
            catalog.by_key[fact.library],
            f"{fact.field} lacks {fact.value}, which the evidence of {fact.first} shows; "
            "`update-catalog --from-evidence` restores it",
        )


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
