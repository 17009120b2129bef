"""`ctk-catalog add`: write an entry for a new library or artifact."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..model.artifact import KINDS
from ..model.catalog import Catalog
from ..plan.add import with_descriptor
from ..plan.add_artifact import sought, with_artifact
from ..plan.filing import file_all
from . import changes
from .sources import Sources
from .transaction import Outcome, apply, exclusive, open_sound
from .update import outcome, plan_bump


@dataclass(frozen=True)
class Request:
    name: str
    kind: str = "library"
    packaged_with: str | None = None
    marker: str | None = None  # the header that a set of headers is known by


def add(path: Path | None, request: Request, sources: Sources, check: bool) -> Outcome:
    early = open_sound(path)
    early.require_own("add")
    scans, _ = sources.read(early, _to_scan_with(early.catalog, request))
    with exclusive(early, read_only=check) as workspace:
        catalog, evidence = _to_scan_with(workspace.catalog, request), workspace.evidence
        # This only tells whether it came with a release. The inputs are judged once it is added.
        filings = file_all(scans, catalog, evidence, trust=True)
        if request.kind in KINDS:
            catalog = with_artifact(catalog, filings, request.packaged_with)
        else:
            catalog = with_descriptor(
                catalog, evidence, filings, request.name, request.packaged_with
            )
        bump = plan_bump(workspace, catalog, sources, scans)
        bump = replace(bump, add_flags=sources.flags_for_add(path))
        planned = changes.for_plan(workspace, bump.plan)
        apply(planned, check)
    return outcome(workspace, planned, bump)


def _to_scan_with(catalog: Catalog, request: Request) -> Catalog:
    """A scan reads every library, but only those artifacts that its catalog names."""
    if request.kind in KINDS:
        return sought(catalog, request.name, request.kind, request.marker)
    return catalog
