"""What the tool saw and leaves to a person."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..catalog.model import ANCHOR_FIELDS, Catalog, folded
from ..evidence import Binary, Evidence
from ..extract.scan import MALFORMED_NAME, Scan
from ..plan.add import library_name
from ..plan.facts import Fact, Sighting
from .sections import KINDS, Row, Section


def new_libraries(
    catalog: Catalog, binaries: Iterable[tuple[str, Binary]], flags: Sequence[str]
) -> Section:
    """Each binary comes with the path of its input. *flags* are those of this run that `add` needs too."""
    found: dict[str, list[tuple[str, Binary]]] = defaultdict(list)
    for path, binary in binaries:
        if not (catalog.owner(binary.name) or catalog.reason_left_out(binary.name)):
            found[library_name(binary.name).lower()].append((path, binary))
    rows: list[Row] = []
    for _, seen in sorted(found.items()):
        name = library_name(
            min((binary for _, binary in seen), key=lambda binary: binary.system).name
        )
        # Wheels that pip fetched are gone, but the evidence has what they showed.
        paths = sorted({f"./{path}" if path.startswith("-") else path for path, _ in seen if path})
        command = shlex.join(
            ["ctk-catalog", "add", name, *flags, *(["--from", *paths] if paths else [])]
        )
        rows.append(
            (
                [name],
                sorted({binary.name for _, binary in seen}),
                [] if catalog.is_peer else [command],
            )
        )
    note = (
        "Write a descriptor for each, or not."
        if catalog.is_peer
        else "Add each, or give its reason in LEFT_OUT."
    )
    return Section(
        "Libraries with no descriptor",
        ("Library", "Files", "To add it"),
        rows,
        note,
        is_decision=True,
    )


def unplaced(facts: Iterable[Fact]) -> Section:
    libraries = defaultdict(list)
    for fact in facts:
        libraries[fact.field, fact.value].append(fact.library)
    rows: list[Row] = [
        (KINDS[field], [value], names) for (field, value), names in sorted(libraries.items())
    ]
    note = "These fields are helper calls, not literal tuples. See whether each yields the value."
    return Section(
        "Could not be placed", ("Kind", "Value", "Libraries"), rows, note, is_decision=True
    )


def unsearched_folders(catalog: Catalog, binaries: Iterable[Binary]) -> Section:
    libraries = defaultdict(set)
    for binary in binaries:
        owner, field = catalog.owner(binary.name), ANCHOR_FIELDS[binary.system]
        if (
            owner
            and owner.packaged_with == "ctk"
            and binary.layout == "toolkit"
            and field not in owner.opaque
        ):
            searched = {folded(field, folder) for folder in owner.values(field)}
            if binary.folder and folded(field, binary.folder) not in searched:
                libraries[field, binary.folder].add(owner.name)
    rows: list[Row] = [
        ([field], [folder], sorted(names)) for (field, folder), names in sorted(libraries.items())
    ]
    note = "If a toolkit installs them there, add the folder to the field."
    return Section(
        "Folders the loader does not search",
        ("Field", "Folder", "Libraries"),
        rows,
        note,
        is_decision=True,
    )


def odd_names(scans: Iterable[Scan]) -> Section:
    odd = {
        (path, why)
        for scan in scans
        for path, why in scan.skipped
        if why.startswith(MALFORMED_NAME)
    }
    rows: list[Row] = [([path], [why]) for path, why in sorted(odd)]
    return Section(
        "Files whose names fit no library",
        ("File", "Why"),
        rows,
        "None was merged.",
        is_decision=True,
    )


def unlinked(catalog: Catalog, evidence: Evidence, seen: Iterable[Sighting]) -> Section:
    """Judged by the newest release in which each library was read, on every platform recorded for it."""
    newest: dict[str, Sighting] = {}
    read = [(release, binary) for release, binary in seen if binary.needed is not None]
    for release, binary in sorted(read, key=lambda each: (each[0] is None, each[0] or ())):
        if owner := catalog.owner(binary.name):
            newest[owner.name] = release, binary
    judged = {release for release, _ in newest.values()}
    read += [
        (release, row)
        for (release, _), record in evidence.items()
        if release in judged
        for row in record.binaries
    ]
    linked: dict[str, set[str]] = defaultdict(set)
    for release, binary in read:
        if (
            (owner := catalog.owner(binary.name))
            and owner.name in newest
            and newest[owner.name][0] == release
        ):
            linked[owner.name].update(
                each.name for each in map(catalog.owner, binary.needed or ()) if each
            )
    rows: list[Row] = [
        ([each.name], idle)
        for each in catalog.descriptors
        if each.name in newest
        and (idle := [name for name in each.dependencies if name not in linked[each.name]])
    ]
    note = "They stay, since a library may open them at run time."
    return Section("Dependencies declared but not linked", ("Library", "Dependencies"), rows, note)
