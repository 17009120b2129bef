"""From a plan to the files that would change, all validated. --check and a real run share this."""

from pathlib import Path

from ..catalog.read import read
from ..errors import Error
from ..generate import BANNER, PACKAGE, generate
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..plan.merge import Plan
from ..workspace import Workspace, disk, evidence_files
from ..workspace.disk import Change
from . import soundness


def for_plan(workspace: Workspace, plan: Plan) -> list[Change]:
    """Return the changes in the order to write them.

    With the catalog last, a killed command can simply be run again.
    """
    soundness.refuse(soundness.faults(workspace.path, plan.catalog, plan.evidence))
    if not workspace.catalog.dialect.has_workspace:
        return to_catalog(workspace, plan.catalog)
    return [
        *to_evidence(workspace, plan.evidence),
        *to_generated(plan.catalog, plan.evidence, workspace.generated_folder),
        *to_catalog(workspace, plan.catalog),
    ]


def to_evidence(workspace: Workspace, new: Evidence) -> list[Change]:
    files: dict[Path, bytes | None] = {}
    for record in new:
        if record != workspace.evidence.get(record.label, record.platform):
            files[workspace.path_of(record)] = evidence_files.dump(record)
    for record in workspace.evidence:
        if new.get(record.label, record.platform) is None:
            files[workspace.path_of(record)] = None
    return disk.compare(files)


def to_generated(
    catalog: Catalog, evidence: Evidence, folder: Path, package: str = PACKAGE
) -> list[Change]:
    """Return what makes *folder* fresh. No file of someone else's is replaced or deleted."""
    files: dict[Path, bytes | None] = {}
    for name, data in generate(catalog, evidence, package).items():
        files[folder / name] = data
    present = {*filter(Path.is_file, files), *package_files(folder, package)}
    ours = set(filter(is_generated, present))
    for path in sorted(present - ours):
        # In the package, one banner vouches for the rest: a file that lost its own is only stale.
        is_vouched_for = ours and path.parent != folder
        if path in files and not is_vouched_for:
            cause = f"{path} was not written by ctk-catalog, and would be replaced."
            raise Error(cause, "Move it away first.")
    for path in sorted(ours):
        files.setdefault(path, None)
    return disk.compare(files)


def to_catalog(workspace: Workspace, new: Catalog) -> list[Change]:
    if new.descriptors == workspace.catalog.descriptors:
        return []
    from ..catalog.edit import edit  # importing libcst takes longer than all the rest of a run

    path = str(workspace.path)
    source = edit(workspace.source, workspace.catalog, new, path)
    if read(source, path).descriptors != new.descriptors:
        raise Error(
            f"{path} would not read as planned after the edit, so nothing was written. "
            "Please report this."
        )
    return [Change(workspace.path, workspace.source, source)]


def package_files(folder: Path, package: str) -> list[Path]:
    """Return the files that the generated package holds now, hidden ones aside."""
    entries = folder.joinpath(*package.split(".")).glob("[!.]*")
    return sorted(filter(Path.is_file, entries))


def is_generated(path: Path) -> bool:
    with path.open("rb") as file:
        return BANNER.encode() in file.read(300)
