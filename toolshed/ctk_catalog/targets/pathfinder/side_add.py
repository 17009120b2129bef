"""Write the entry for an artifact into the table that lies beside a catalog."""

from collections.abc import Sequence
from dataclasses import replace

from ...errors import Error
from ...model.catalog import Catalog
from ...model.evidence import Sighting
from ...model.platform import Platform
from ...model.side_table import SideEntry
from ...plan import add_artifact
from ...plan.filing import Filing
from .side_merge import artifact_named


def sought(known: Catalog, name: str, kind: str, marker: str | None) -> Catalog:
    """Return *known*, which has our artifacts too, with the one to add as its last."""
    table = known.side_tables.get(kind)
    if table is None:
        cause = f"No table of the kind {kind} could be read beside this catalog."
        raise Error(cause, "Run this in a checkout of cuda-pathfinder.")
    if entry := table.entries.get(name.lower()):
        fix = "`update-catalog` adds its new folders."
        raise Error(f"{entry.name} is already at {entry.place}.", fix)
    if table.blank is None:
        raise Error(f"The table at {table.place} takes no entry from this tool. Add it by hand.")
    ours = artifact_named(known, kind, name)
    others = replace(known, artifacts=tuple(each for each in known.artifacts if each is not ours))
    if ours and not marker:
        return replace(known, artifacts=(*others.artifacts, ours))
    return add_artifact.sought(others, name, kind, marker)


def with_side_entry(
    sought_in: Catalog,
    known: Sequence[Sighting],
    filings: Sequence[Filing],
    packaged_with: str | None,
) -> Catalog:
    """Return the catalog with an entry that has no folders yet. The merge adds those."""
    artifact = sought_in.artifacts[-1]
    rows = [row for _, row in known]
    for filing in filings:
        rows += filing.scan.artifacts
    files = [row for row in rows if sought_in.entry_of(row) is artifact]
    if not files:
        raise add_artifact.not_found(artifact)
    is_one_of_ours = artifact.line > 0
    if not is_one_of_ours:  # so only the inputs can tell its policy
        completed = add_artifact.with_artifact(sought_in, filings, packaged_with)
        artifact = artifact_named(completed, artifact.kind, artifact.name) or artifact
    table = sought_in.side_tables[artifact.kind]
    assert table.blank is not None
    systems = {file.system for file in files}
    folders = {}
    for platform in Platform:
        if platform.system in systems or not table.can_leave_out_a_system:
            folders[platform] = table.blank
    entry = SideEntry(
        artifact.name,
        folders,
        table.place,
        file=files[0].name,
        packaged_with=packaged_with or artifact.packaged_with,
        anchors=artifact.anchors(min(systems)),
    )
    table = replace(table, entries={**table.entries, entry.name.lower(): entry})
    return replace(
        sought_in, artifacts=(), side_tables={**sought_in.side_tables, table.kind: table}
    )
