"""From a plan to the files that would change, with everything validated. `--check` and a real run share this."""

from collections.abc import Iterator
from pathlib import Path

from . import disk, evidence, releases
from .catalog import check
from .catalog.model import Catalog, Descriptor
from .catalog.read import read
from .disk import Change
from .errors import Error
from .evidence import Evidence, sightings
from .generate import BANNER, generate
from .plan.facts import gather
from .plan.merge import Plan, lacking
from .workspace import Workspace

PACKAGE = "ctk_loader"
_MOST_FAULTS_SHOWN = 10


def changes(workspace: Workspace, plan: Plan) -> list[Change]:
    """In the order to write them. With the catalog last, a killed command can simply be run again."""
    refuse(faults(workspace.path, plan.catalog, plan.evidence))
    if workspace.catalog.is_peer:
        return _catalog(workspace, plan.catalog)
    folder, old = workspace.releases_folder, workspace.evidence
    records = [
        (folder / new.file_name, evidence.dump(new))
        for key, new in plan.evidence.items()
        if new != old.get(key)
    ]
    retired = [
        (folder / record.file_name, None) for key, record in old.items() if key not in plan.evidence
    ]
    return [
        *disk.compare([*sorted(records), *retired]),
        *generated(plan.catalog, plan.evidence, workspace.generated_folder),
        *_catalog(workspace, plan.catalog),
    ]


def generated(
    catalog: Catalog, records: Evidence, folder: Path, package: str = PACKAGE
) -> list[Change]:
    files: dict[Path, bytes | None] = {
        folder / path: data for path, data in generate(catalog, records, package).items()
    }
    present = {
        path: path.read_bytes()
        for path in (*files, *_package_files(folder, package))
        if path.is_file()
    }
    ours = {path for path, data in present.items() if BANNER.encode() in data[:300]}
    # Inside the package, one banner vouches for the rest: a file that lost its own is stale, not someone else's.
    vouched = ours and {path for path in present if path.parent != folder}
    if foreign := sorted(present.keys() & files.keys() - ours - vouched):
        raise Error(
            f"{foreign[0]} was not written by ctk-catalog, and would be replaced.",
            "Move it away first.",
        )
    return disk.compare((files | dict.fromkeys(sorted(ours - files.keys()))).items())


def strays(workspace: Workspace) -> list[Path]:
    """Files in the generated package that generation neither wrote nor would remove."""
    files = _package_files(workspace.generated_folder, PACKAGE)
    return [path for path in files if BANNER.encode() not in path.read_bytes()[:300]]


def faults(path: Path, catalog: Catalog, records: Evidence) -> list[str]:
    """What breaks an invariant, one line each."""
    found = list(check.faults(catalog))
    if not (found or catalog.is_peer):
        found += evidence_is_in_the_catalog(catalog, records)
    return [
        f"{path}{f', line {each.line}' if each.line else ''}: {each.name}: {cause}."
        for each, cause in found
    ]


def evidence_is_in_the_catalog(
    catalog: Catalog, records: Evidence
) -> Iterator[tuple[Descriptor, str]]:
    for fact in lacking(catalog, gather(catalog, sightings(records))):
        first = releases.label(fact.first or ())
        shown = f"which the evidence of {first} shows; `update-catalog` on any input restores it"
        yield catalog.by_name[fact.library], f"{fact.field} lacks {fact.value}, {shown}"


def refuse(found: list[str]) -> None:
    if found:
        more = [f"And {len(found) - _MOST_FAULTS_SHOWN} more; `ctk-catalog check` lists them."]
        raise Error(*found[:_MOST_FAULTS_SHOWN], *(more if len(found) > _MOST_FAULTS_SHOWN else ()))


def _catalog(workspace: Workspace, new: Catalog) -> list[Change]:
    if new.descriptors == workspace.catalog.descriptors:
        return []
    from .catalog.edit import (
        edit,
    )  # libcst takes longer to import than a run without it takes in all

    path = str(workspace.path)
    source = edit(workspace.source, workspace.catalog, new, path)
    if read(source, path).descriptors != new.descriptors:
        raise Error(
            f"{path} would not read as planned after the edit, so nothing was written. Please report this."
        )
    return [Change(workspace.path, workspace.source, source)]


def _package_files(folder: Path, package: str) -> list[Path]:
    return sorted(filter(Path.is_file, folder.joinpath(*package.split(".")).glob("[!.]*")))
