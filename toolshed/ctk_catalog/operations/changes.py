"""From a plan to the files that would change, all validated. --check and a real run share this."""

import ast
from collections.abc import Mapping
from pathlib import Path

from ..catalog.read import read
from ..catalog.side_read import read_side_tables
from ..catalog.tables import ARTIFACTS
from ..errors import Error
from ..generate import BANNER, PACKAGE, generate
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..model.exports import Exports
from ..plan.merge import Plan
from ..workspace import Workspace, disk, evidence_files, symbol_files
from ..workspace.disk import Change
from . import soundness


def for_plan(workspace: Workspace, plan: Plan) -> list[Change]:
    """Return the changes in the order to write them.

    The file that tells a second run what is left to do comes last, so that a killed command can
    simply be run again. For a removal that is the evidence, and otherwise the catalog.
    """
    evidence = plan.evidence.dated()
    soundness.refuse(soundness.faults(workspace.path, plan.catalog, evidence))
    catalog_changes = to_catalog(workspace, plan)
    if not workspace.catalog.dialect.has_workspace:
        return [*to_side_tables(workspace, plan.catalog), *catalog_changes]
    evidence_changes = to_evidence(workspace, plan.evidence)
    generated = to_generated(plan.catalog, evidence, workspace.generated_folder)
    symbols = to_symbols(workspace, plan.exports)
    if plan.is_removal:
        return [*catalog_changes, *generated, *symbols, *evidence_changes]
    return [*symbols, *evidence_changes, *generated, *catalog_changes]


def to_symbols(workspace: Workspace, changed: Mapping[str, Exports]) -> list[Change]:
    files = {}
    for library, exports in changed.items():
        path = workspace.symbols.path_of(library)
        files[path] = symbol_files.dump(exports) if exports.read else None
    return disk.compare(files)


def to_evidence(workspace: Workspace, new: Evidence) -> list[Change]:
    files: dict[Path, bytes | None] = {}
    for record in new:
        is_joined = workspace.path_of(record) in workspace.joined
        if is_joined or record != workspace.records.get(record.label, record.platform):
            files[workspace.path_of(record)] = evidence_files.dump(record)
    for record in workspace.records:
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


def to_catalog(workspace: Workspace, plan: Plan) -> list[Change]:
    new = plan.catalog
    if new.entries == workspace.catalog.entries:
        return []
    from ..catalog.edit import edit  # importing libcst takes longer than all the rest of a run

    path = str(workspace.path)
    source, old = workspace.source, workspace.catalog
    if new.artifacts and not old.artifact_keywords:
        source = _with_artifact_table(source)
        old = read(source, path)
    source = edit(source, old, new, path, plan.is_undo)
    if read(source, path).entries != new.entries:
        raise _not_as_planned(workspace.path)
    return [Change(workspace.path, workspace.source, source)]


def to_side_tables(workspace: Workspace, new: Catalog) -> list[Change]:
    changes = []
    for file in new.dialect.side_files:
        table = new.side_tables.get(file.kind)
        old_source = workspace.side_sources.get(file.path)
        if old_source and table and table != workspace.catalog.side_tables[file.kind]:
            from ..catalog.side_edit import edit_side_table

            source = edit_side_table(old_source, file, table)
            edited = read_side_tables({file.path: source}, new.dialect, workspace.root)
            if edited.get(file.kind) != table:
                raise _not_as_planned(workspace.root / file.path)
            changes.append(Change(workspace.root / file.path, old_source, source))
    return changes


def _not_as_planned(path: Path) -> Error:
    return Error(
        f"{path} would not read as planned after the edit, so nothing was written. "
        "Please report this."
    )


def _with_artifact_table(source: bytes) -> bytes:
    """Give a catalog of libraries alone the class and the empty tuple for its first artifact."""
    lines = ["", "", ""]
    if f"class {ARTIFACTS.spec}".encode() not in source:
        shipped = Workspace.shipped().source.decode()
        (spec,) = (n for n in ast.parse(shipped).body if getattr(n, "name", "") == ARTIFACTS.spec)
        lines.append("@dataclass(frozen=True, kw_only=True)")
        lines += [*(ast.get_source_segment(shipped, spec) or "").splitlines(), "", ""]
    lines += [f"{ARTIFACTS.variable}: tuple[{ARTIFACTS.spec}, ...] = ()", ""]
    line_end = b"\r\n" if b"\r\n" in source else b"\n"
    return source.rstrip(b"\r\n") + line_end.join(line.encode() for line in lines)


def package_files(folder: Path, package: str) -> list[Path]:
    """Return the files that the generated package holds now, hidden ones aside."""
    entries = folder.joinpath(*package.split(".")).glob("[!.]*")
    return sorted(filter(Path.is_file, entries))


def is_generated(path: Path) -> bool:
    with path.open("rb") as file:
        return BANNER.encode() in file.read(300)
