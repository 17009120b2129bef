"""cuda-pathfinder's catalog: it has tables beside it, and gains only what a run is given."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...catalog import check
from ...catalog.fault import Fault
from ...catalog.read import read, source_of
from ...catalog.settings import settings_for
from ...errors import not_as_planned
from ...model.catalog import Catalog
from ...model.declined import Declined, Proposal
from ...model.evidence import Evidence, Sighting
from ...model.facts import gather
from ...model.lower_limit import within_limit
from ...plan.filing import Filing
from ...plan.merge import Plan, merge, oldest_first
from ...plan.remove import Removal
from ...report.advice import Advice
from ...workspace import Workspace
from ...workspace.disk import Change
from ..target import Target
from . import rules, side_add, side_merge
from .removal import carried_out
from .side_read import SIDE_FILES, read_side_tables

if TYPE_CHECKING:
    from ...verify.outcomes import Verification


class Pathfinder(Target):
    def __init__(self, workspace: Workspace) -> None:
        self._ours = Workspace.shipped().catalog
        self._side_sources = _side_sources(workspace.root)
        tables = read_side_tables(self._side_sources, workspace.root)
        settings = settings_for(workspace.path)
        catalog = replace(
            workspace.catalog,
            side_tables=tables,
            left_out=self._ours.left_out,
            declined=Declined([*workspace.catalog.declined, *settings.declines]),
        )
        advice = Advice(
            declined_table="[tool.ctk-catalog.declined] of the pyproject.toml above the catalog",
            decline_line=_decline_line,
            keeps_evidence=workspace.evidence_folder is not None,
            warnings=_unread_tables(catalog),
        )
        super().__init__(workspace, catalog, advice)

    def to_look_for(self, catalog: Catalog) -> Catalog:
        return side_merge.to_look_for(catalog, self._ours)

    def seeking(self, name: str, kind: str, marker: str | None) -> Catalog:
        return side_add.sought(self.to_look_for(self.catalog), name, kind, marker)

    def with_artifact(
        self,
        sought: Catalog,
        known: Sequence[Sighting],
        filings: Sequence[Filing],
        packaged_with: str | None,
    ) -> Catalog:
        return side_add.with_side_entry(sought, known, filings, packaged_with)

    def merge(
        self,
        catalog: Catalog,
        evidence: Evidence,
        seen: Sequence[Sighting],
        asked_for: Sequence[Sighting],
    ) -> Plan:
        # cuda-pathfinder supports the releases that our loader does, and the evidence knows more.
        shown = oldest_first([*within_limit(self._ours, asked_for), *seen])
        hints = self.workspace.reference.first_and_last_sightings
        plan = merge(catalog, evidence, shown, hints, adds_dependencies=False)
        plan = plan._replace(catalog=rules.with_anchors_for_processors(self.catalog, plan.catalog))
        return side_merge.merged(plan, self.to_look_for(catalog), hints)

    def after_removal(self, removal: Removal) -> Removal:
        sought, remaining = self.to_look_for(self.catalog), removal.plan.evidence
        others = []
        if not removal.plan.is_undo:
            # The checkout has read only some releases, and the tool's own evidence knows the rest.
            retired = self.workspace.evidence.all_labels() - remaining.all_labels()
            known = self.workspace.completed(remaining).sightings()
            others = [sighting for sighting in known if sighting.label not in retired]
        proven = gather(sought, others)
        return carried_out(removal, self.catalog, sought, proven, self._side_sources)

    def other_changes(self, plan: Plan) -> list[Change]:
        changes = []
        for file in SIDE_FILES:
            table = plan.catalog.side_tables.get(file.kind)
            old_source = self._side_sources.get(file.path)
            if old_source and table and table != self.catalog.side_tables[file.kind]:
                from .side_edit import edit_side_table  # which imports libcst

                root = self.workspace.root
                source = edit_side_table(old_source, file, table)
                if read_side_tables({file.path: source}, root).get(file.kind) != table:
                    raise not_as_planned(root / file.path)
                changes.append(Change(root / file.path, old_source, source))
        return changes

    def as_written(self, plan: Plan, changes: Sequence[Change]) -> Plan:
        if not changes or not (plan.unplaced or plan.undecided or plan.unlisted):
            return plan
        written = self._catalog_after({each.path: each.new for each in changes if each.new})
        rest = self.merge(written, plan.evidence, plan.shown, ())
        return plan._replace(catalog=written, unplaced=rest.unplaced, undecided=rest.undecided)

    def verify(self, toolkit: Path) -> "Verification":
        from ...verify import verify_checkout

        artifacts = tuple(side_merge.on_this_machine(self.catalog, self._ours))
        catalog = replace(self.catalog, artifacts=artifacts)
        return verify_checkout(toolkit, self.workspace.path, catalog)

    def catalog_faults(self, catalog: Catalog) -> Iterator[Fault]:
        yield from check.faults(catalog)
        yield from rules.faults(catalog)

    def _catalog_after(self, written: Mapping[Path, bytes]) -> Catalog:
        path, root = self.workspace.path, self.workspace.root
        catalog = read(written.get(path, self.workspace.source), str(path))
        sources = {name: written.get(root / name, old) for name, old in self._side_sources.items()}
        tables = read_side_tables(sources, root)
        return replace(self.catalog, descriptors=catalog.descriptors, side_tables=tables)


def _decline_line(proposal: Proposal, reason: str) -> str:
    """Return a line of TOML, whose strings are those of JSON."""
    keys = [key for key in proposal if key]
    quoted = [key if key.isidentifier() and key.isascii() else json.dumps(key) for key in keys]
    return f"{'.'.join(quoted)} = {json.dumps(reason)}"


def _side_sources(root: Path) -> dict[str, bytes]:
    """Return the first file that exists for each kind of artifact, by its path below *root*."""
    sources = {}
    kinds_found = set()
    for file in SIDE_FILES:
        if file.kind not in kinds_found and (root / file.path).is_file():
            sources[file.path] = source_of(root / file.path)
            kinds_found.add(file.kind)
    return sources


def _unread_tables(catalog: Catalog) -> list[str]:
    """Return a warning if some tables that belong beside the catalog were not read."""
    files: dict[str, str] = {}
    for file in SIDE_FILES:
        if file.kind not in catalog.side_tables:
            files.setdefault(file.kind, file.path)
    if not files:
        return []
    listed = ", ".join(files.values())
    return [f"These tables are missing or of an unknown shape, and were left alone: {listed}."]
