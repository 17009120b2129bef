"""Write a new descriptor's policy, as far as its files tell it. The merge then adds the rest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import Error
from ..model import names
from ..model.binary import Binary, Layout
from ..model.catalog import Catalog, Descriptor
from ..model.component import is_of_the_toolkit
from ..model.entry import ANCHOR_FIELDS, PACKAGINGS
from ..model.evidence import Sighting
from ..model.release import Release
from ..text import did_you_mean
from .filing import Filing


class _UndescribedFile(NamedTuple):
    binary: Binary
    came_with_toolkit: bool


def with_descriptor(
    catalog: Catalog,
    known: Sequence[Sighting],
    filings: Sequence[Filing],
    name: str,
    packaged_with: str | None,
) -> Catalog:
    """Return the catalog with an entry for *name* at the end of its section."""
    for taken in catalog.by_name:
        if taken.lower() == name.lower():
            fix = "`update-catalog` adds its new names."
            raise Error(f"{taken} is already in the catalog.", fix)
    found = _files_of(name, _candidates(catalog, known, filings))
    binaries = [each.binary for each in found]
    if packaged_with is None:
        packaged_with = "ctk" if any(each.came_with_toolkit for each in found) else "other"
    policy = _unusual_anchors(catalog, binaries)
    lies_off_the_linkers_path = bool(policy)
    if lies_off_the_linkers_path and packaged_with == "ctk" and "cudart" in catalog.by_name:
        policy["ctk_root_canary_anchor_libnames"] = ("cudart",)
    stems = _other_stems(name, binaries)
    if stems and not catalog.is_own:
        cause = "cuda-pathfinder knows a library's files by its name alone"
        raise Error(f"{cause}, and those of {name} are named for {', '.join(stems)}.")
    new = replace(
        catalog.defaults,
        name=name,
        line=0,
        packaged_with=packaged_with,
        file_stems=stems,
        **policy,
    )
    descriptors = list(catalog.descriptors)
    descriptors.insert(_end_of_section(descriptors, packaged_with), new)
    return replace(catalog, descriptors=tuple(descriptors))


def _candidates(
    catalog: Catalog, known: Sequence[Sighting], filings: Sequence[Filing]
) -> list[_UndescribedFile]:
    """Return every library in the inputs and the evidence that has no descriptor."""
    candidates = []
    for filing in filings:
        is_toolkit = _is_toolkit(catalog, filing)
        candidates += [_UndescribedFile(binary, is_toolkit) for binary in filing.scan.binaries]
    for label, row in known:
        if isinstance(row, Binary):
            candidates.append(
                _UndescribedFile(row, isinstance(label, Release) or _is_in_a_component(row))
            )
    return [each for each in candidates if catalog.owner(each.binary.name) is None]


def _files_of(name: str, candidates: list[_UndescribedFile]) -> list[_UndescribedFile]:
    found = [
        each for each in candidates if names.library_name(each.binary.name).lower() == name.lower()
    ]
    if not found:
        known = {names.library_name(each.binary.name) for each in candidates}
        hint = did_you_mean(name, known, otherwise="Pass its files with --from.")
        raise Error(f"Neither the inputs nor the evidence have a library called {name}.", hint)
    return found


def _is_toolkit(catalog: Catalog, filing: Filing) -> bool:
    owners = [catalog.owner(binary.name) for binary in filing.scan.binaries]
    if filing.releases or any(map(_is_in_a_component, filing.scan.binaries)):
        return True
    return any(owner and owner.in_toolkit for owner in owners)


def _is_in_a_component(binary: Binary) -> bool:
    """Tell whether it came in a package of the toolkit, which need not tell its release."""
    return binary.package is not None and is_of_the_toolkit(binary.package)


def _other_stems(name: str, binaries: Sequence[Binary]) -> tuple[str, ...]:
    """Return the stems of the files that *name* alone would not match."""
    stems = set()
    for binary in binaries:
        stem = names.stem(binary.name)
        own = name.lower() if names.is_dll(binary.name) else name
        if stem and stem not in (own, name):
            stems.add(stem)
    return tuple(sorted(stems))


def _unusual_anchors(catalog: Catalog, binaries: Sequence[Binary]) -> dict[str, Any]:
    """Return the anchor fields whose default would not find these files."""
    folders_by_field = defaultdict(set)
    for binary in binaries:
        if binary.layout is Layout.TOOLKIT:
            field = catalog.field_on(binary.platform, ANCHOR_FIELDS[binary.system])
            folders_by_field[field].add(binary.folder)
    fields = {}
    for field, folders in folders_by_field.items():
        default = catalog.defaults.values(field)
        unusual = sorted(folders - {"", *default})
        if unusual:
            fields[field] = (*unusual, *default)
    return fields


def _end_of_section(descriptors: Sequence[Descriptor], packaged_with: str) -> int:
    """Return the place after the last entry of that packaging, or else of an earlier section."""
    earlier = PACKAGINGS[: PACKAGINGS.index(packaged_with)]
    for section in ([packaged_with], earlier):
        for place in range(len(descriptors), 0, -1):
            if descriptors[place - 1].packaged_with in section:
                return place
    return 0
