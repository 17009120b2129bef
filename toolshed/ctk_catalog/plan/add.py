"""A new descriptor's policy, as far as its binaries tell it. The merge then adds names, folders and dependencies."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from .. import names, releases
from ..catalog.model import ANCHOR_FIELDS, PACKAGINGS, Catalog
from ..errors import Error
from ..evidence import Binary, Evidence, sightings
from ..extract.scan import Scan


def library_name(file_name: str) -> str:
    """What a descriptor for this file would be called."""
    stem = names.stem(file_name) or ""
    spelt = file_name[: len(stem)] if names.system_of(file_name) == "windows" else stem
    name = spelt.replace("-", "_").replace("+", "_")
    return name if name.isidentifier() else f"lib{name}"


def with_descriptor(
    catalog: Catalog,
    evidence: Evidence,
    scans: Sequence[Scan],
    name: str,
    packaged_with: str | None,
) -> Catalog:
    """The catalog with an entry for *name* at the end of its section."""
    if taken := next((other for other in catalog.by_name if other.lower() == name.lower()), None):
        raise Error(f"{taken} is already in the catalog.", "`update-catalog` adds its new names.")
    # Each binary without a descriptor, and whether it came with the toolkit.
    candidates = [
        (binary, _is_toolkit(catalog, scan)) for scan in scans for binary in scan.binaries
    ]
    candidates += [
        (binary, releases.is_toolkit(release)) for release, binary in sightings(evidence)
    ]
    candidates = [each for each in candidates if catalog.owner(each[0].name) is None]
    found = [each for each in candidates if library_name(each[0].name).lower() == name.lower()]
    if not found:
        nearest = get_close_matches(
            name, {library_name(binary.name) for binary, _ in candidates}, 1
        )
        hint = f"The nearest is {nearest[0]}." if nearest else "Pass its files with --from."
        raise Error(f"Neither the inputs nor the evidence have a library called {name}.", hint)
    binaries = [binary for binary, _ in found]
    packaging = packaged_with or ("ctk" if any(in_toolkit for _, in_toolkit in found) else "other")
    policy = _anchors(catalog, binaries)
    if (
        policy and packaging == "ctk" and "cudart" in catalog.by_name
    ):  # it lies off the linker's path
        policy["ctk_root_canary_anchor_libnames"] = ("cudart",)
    stems = {names.stem(each.name) for each in binaries} - {name, None}
    stems -= {name.lower()} - {names.stem(each.name) for each in binaries if each.system == "linux"}
    new = replace(
        catalog.defaults,
        name=name,
        packaged_with=packaging,
        file_stems=tuple(sorted(map(str, stems))),
        **policy,
    )
    earlier = PACKAGINGS[: PACKAGINGS.index(packaging) + 1]
    descriptors = list(catalog.descriptors)
    section = [
        index for index, each in enumerate(descriptors, 1) if each.packaged_with == packaging
    ]
    section = section or [
        index for index, each in enumerate(descriptors, 1) if each.packaged_with in earlier
    ]
    descriptors.insert(max(section, default=0), new)
    return replace(catalog, descriptors=tuple(descriptors))


def _is_toolkit(catalog: Catalog, scan: Scan) -> bool:
    owners = (catalog.owner(binary.name) for binary in scan.binaries)
    return bool(scan.releases) or any(owner.packaged_with == "ctk" for owner in owners if owner)


def _anchors(catalog: Catalog, binaries: Iterable[Binary]) -> dict[str, Any]:
    """The anchor fields whose default would not find these files."""
    fields = {}
    for system, field in ANCHOR_FIELDS.items():
        default = catalog.defaults.values(field)
        folders = {
            each.folder for each in binaries if each.system == system and each.layout == "toolkit"
        }
        if unusual := sorted(folders - {"", *default}):
            fields[field] = (*unusual, *default)
    return fields
