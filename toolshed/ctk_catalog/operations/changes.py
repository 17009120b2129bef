"""From a plan to the files that would change, all validated. --check and a real run share this."""

import ast
from collections.abc import Mapping
from pathlib import Path

from ..catalog.read import read
from ..catalog.tables import ARTIFACTS
from ..errors import not_as_planned
from ..model.evidence import Evidence
from ..model.exports import Exports
from ..plan.merge import Plan
from ..targets import Target
from ..workspace import Workspace, disk, evidence_files, symbol_files
from ..workspace.disk import Change
from . import soundness


def for_plan(target: Target, plan: Plan) -> list[Change]:
    """Return the changes in the order to write them.

    The file that tells a second run what is left to do comes last, so that a killed command can
    simply be run again. For a removal that is the evidence, and otherwise the catalog.
    """
    workspace = target.workspace
    soundness.refuse(soundness.faults(target, plan.catalog, plan.evidence.dated()))
    catalog_changes = to_catalog(workspace, plan)
    others = target.other_changes(plan)
    evidence_changes = []
    if workspace.evidence_folder:
        evidence_changes = to_symbols(workspace, plan.exports) + to_evidence(
            workspace, plan.evidence
        )
    if plan.is_removal:
        return [*catalog_changes, *others, *evidence_changes]
    return [*evidence_changes, *others, *catalog_changes]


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
        raise not_as_planned(workspace.path)
    return [Change(workspace.path, workspace.source, source)]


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
