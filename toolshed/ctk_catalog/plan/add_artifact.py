"""Write the entry for a new header, program, static library or bitcode file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import Error
from ..model.artifact import FILE_FIELDS, KINDS, Artifact
from ..model.binary import Layout
from ..model.catalog import Catalog
from ..model.component import is_of_the_toolkit
from ..model.entry import ANCHOR_FIELDS
from ..model.platform import System
from .filing import Filing


def sought(catalog: Catalog, name: str, kind: str, marker: str | None) -> Catalog:
    """Return the catalog with just enough of the new entry for a scan to find its files."""
    file = marker or KINDS[kind].usual_file.format(name)
    new = Artifact(name, "ctk", kind, linux_files=(file.replace("\\", "/"),))
    for taken in catalog.artifacts:
        if taken.key.lower() == new.key.lower():
            fix = "`update-catalog` adds its new files and folders."
            raise Error(f"{taken.key} is already in the catalog.", fix)
    return replace(catalog, artifacts=(*catalog.artifacts, new))


def in_any_package(sought_in: Catalog) -> Catalog:
    """Return the catalog for a scan in which no copy of the new artifact counts as a decoy."""
    *artifacts, begun = sought_in.artifacts
    return replace(sought_in, artifacts=(*artifacts, replace(begun, packaged_with="other")))


def with_artifact(
    sought_in: Catalog, filings: Sequence[Filing], packaged_with: str | None
) -> Catalog:
    """Complete the entry that `sought` began, and put it after the last of its kind."""
    *artifacts, begun = sought_in.artifacts
    files = []
    came_with_toolkit = False
    for filing in filings:
        own = [row for row in filing.scan.artifacts if sought_in.entry_of(row) is begun]
        files += own
        came_with_toolkit |= bool(own) and _came_with_the_toolkit(sought_in, filing)
    if not files:
        raise not_found(begun)
    # Only Linux tells a marker's letter case.
    spelt = next((row.name for row in files if row.system is System.LINUX), begun.files[0])
    fields: dict[str, Any] = {}
    for system, field in ANCHOR_FIELDS.items():
        own = [row for row in files if row.system is system]
        folders = {row.folder for row in own if row.layout is Layout.TOOLKIT} - {""}
        if unusual := sorted(folders - set(begun.anchors(system))):
            fields[field] = (*unusual, *begun.anchors(system))
        # The merge adds the other kinds' files. A header is found by its marker alone.
        fields[FILE_FIELDS[system]] = (spelt,) if own and begun.kind == "header" else ()
    packaged_with = packaged_with or ("ctk" if came_with_toolkit else "other")
    new = replace(begun, packaged_with=packaged_with, **fields)
    same_kind = [place for place, each in enumerate(artifacts, 1) if each.kind == new.kind]
    artifacts.insert(max(same_kind, default=len(artifacts)), new)
    return replace(sought_in, artifacts=tuple(artifacts))


def _came_with_the_toolkit(catalog: Catalog, filing: Filing) -> bool:
    """Tell it by the input's release, or else by its package or the libraries in it."""
    packagings = catalog.packagings(filing.scan.binaries)
    if packagings == {"other"}:
        return False
    package = filing.scan.package
    is_named_so = package is not None and is_of_the_toolkit(package)
    return bool(filing.releases) or is_named_so or "ctk" in packagings


def not_found(artifact: Artifact) -> Error:
    fix = "Pass its files with --from."
    if artifact.kind == "header":
        fix += " If it is known by another header, name that with --marker."
    return Error(f"The inputs have no {artifact.files[0]} for {artifact.key}.", fix)
