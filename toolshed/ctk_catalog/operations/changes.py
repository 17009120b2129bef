"""From a plan to the files that would change, all validated. --check and a real run share this."""

import ast
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from .. import forked
from ..catalog.read import read
from ..catalog.tables import ARTIFACTS
from ..errors import not_as_planned
from ..plan.merge import Plan
from ..targets import Target
from ..workspace import Workspace
from ..workspace.disk import Change
from . import soundness


def for_plan(
    target: Target, plan: Plan, meanwhile: Callable[[], object] = lambda: None
) -> list[Change]:
    """Return the changes in the order to write them.

    The file that tells a second run what is left to do comes last, so that a killed command can
    simply be run again. For a removal that is the evidence, and otherwise the catalog.
    *meanwhile* is called while the catalog is being edited, if it is.
    """
    workspace = target.workspace
    if plan.is_removal:
        soundness.refuse(soundness.faults(target, plan.catalog, plan.evidence))
    elif plan.catalog != target.catalog:  # a merge leaves no gaps, and the target was sound
        soundness.refuse(soundness.catalog_faults(target, plan.catalog))
    with _editing(workspace, plan) as edited:
        others = target.other_changes(plan)
        evidence_changes = [] if workspace.store is None else workspace.store.changes(plan.evidence)
        catalog_changes = []
        if edited:
            meanwhile()
            catalog_changes.append(Change(workspace.path, workspace.source, edited()))
    if plan.is_removal:
        return [*catalog_changes, *others, *evidence_changes]
    return [*evidence_changes, *others, *catalog_changes]


def _editing(
    workspace: Workspace, plan: Plan
) -> AbstractContextManager[Callable[[], bytes] | None]:
    """Return a block during which a spare core edits the catalog, if the plan changes it."""
    if plan.catalog.entries == workspace.catalog.entries:
        return nullcontext()
    return forked.computing(partial(_edited, workspace, plan))


def _edited(workspace: Workspace, plan: Plan) -> bytes:
    from ..catalog.edit import edit  # importing libcst takes a third of a run

    path = str(workspace.path)
    source, old, new = workspace.source, workspace.catalog, plan.catalog
    if new.artifacts and not old.artifact_keywords:
        source = _with_artifact_table(source)
        old = read(source, path)
    source = edit(source, old, new, path, plan.is_undo)
    if read(source, path).entries != new.entries:
        raise not_as_planned(workspace.path)
    return source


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
