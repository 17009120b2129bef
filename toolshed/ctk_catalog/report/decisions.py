"""What the tool saw and leaves to a person."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..model.binary import Binary, Layout
from ..model.catalog import Catalog, folded
from ..model.entry import ANCHOR_FIELDS
from ..model.evidence import Evidence, Sighting
from ..model.facts import Fact
from ..model.release import Label
from ..model.scan import MALFORMED_NAME, Scan
from ..plan.add import library_name
from .facts import KINDS
from .sections import Name, Row, Section


def new_libraries(catalog: Catalog, scans: Iterable[Scan], flags: Sequence[str]) -> Section:
    """List the libraries with no descriptor. *flags* are those of this run that `add` needs too."""
    files: dict[str, list[Binary]] = defaultdict(list)
    inputs: dict[str, set[str]] = defaultdict(set)
    for scan in scans:
        for binary in scan.binaries:
            if not (catalog.owner(binary.name) or catalog.reason_left_out(binary.name)):
                key = library_name(binary.name).lower()
                files[key].append(binary)
                inputs[key].add(scan.path)
    rows: list[Row] = []
    for key, binaries in sorted(files.items()):
        # A SONAME keeps the letter case that a DLL's name may have lost.
        name = library_name(min(binaries, key=lambda binary: binary.system).name)
        command = _add_command(name, flags, inputs[key]) if catalog.dialect.has_workspace else ""
        rows.append((Name(name), sorted({binary.name for binary in binaries}), Name(command)))
    heading = ("Library", "Files", "Command")
    advice = catalog.dialect.advice_for_new_library
    return Section(
        "new_libraries", "Libraries with no descriptor", heading, rows, advice, is_decision=True
    )


def _add_command(name: str, flags: Sequence[str], input_paths: Iterable[str]) -> str:
    words = ["ctk-catalog", "add", name, *flags]
    # Wheels that pip fetched have no path, but the evidence has what they showed.
    paths = sorted(f"./{path}" if path.startswith("-") else path for path in input_paths if path)
    if paths:
        words += ["--from", *paths]
    return shlex.join(words)


def unplaced(facts: Iterable[Fact]) -> Section:
    libraries = defaultdict(list)
    for fact in facts:
        libraries[fact.field, fact.value].append(fact.library)
    rows: list[Row] = []
    for (field, value), names in sorted(libraries.items()):
        rows.append((KINDS[field], Name(value), names))
    note = "These fields are helper calls, not literal tuples. See whether each yields the value."
    heading = ("Kind", "Value", "Libraries")
    return Section("unplaced", "Could not be placed", heading, rows, note, is_decision=True)


def unsearched_folders(catalog: Catalog, seen: Iterable[Sighting]) -> Section:
    libraries = defaultdict(set)
    for _, file in seen:
        owner = catalog.entry_of(file)
        field = ANCHOR_FIELDS[file.system]
        if owner is None or not owner.in_toolkit or field in owner.opaque:
            continue
        searched = {"", *(folded(field, folder) for folder in owner.anchors(file.system))}
        if file.layout is Layout.TOOLKIT and folded(field, file.folder) not in searched:
            libraries[field, file.folder].add(owner.key)
    rows: list[Row] = []
    for (field, folder), names in sorted(libraries.items()):
        rows.append((Name(field), Name(folder), sorted(names)))
    note = "If a toolkit installs them there, add the folder to the field."
    heading = ("Field", "Folder", "Libraries")
    return Section(
        "unsearched_folders",
        "Folders the loader does not search",
        heading,
        rows,
        note,
        is_decision=True,
    )


def odd_names(scans: Iterable[Scan]) -> Section:
    odd = set()
    for scan in scans:
        odd.update([each for each in scan.skipped if each.reason.startswith(MALFORMED_NAME)])
    rows: list[Row] = [(Name(each.path), Name(each.reason)) for each in sorted(odd)]
    title = "Files whose names fit no library"
    return Section("odd_names", title, ("File", "Why"), rows, "None was merged.", is_decision=True)


def unlinked(catalog: Catalog, evidence: Evidence, seen: Iterable[Sighting]) -> Section:
    """Judge each library by the newest release that it was read in, on every recorded platform."""
    read = [sighting for sighting in seen if sighting.row.needed is not None]
    newest = _newest_labels(catalog, read)
    judged = set(newest.values())
    for record in evidence:
        if record.label in judged:
            read += record.sightings()
    linked: dict[str, set[str]] = defaultdict(set)
    for label, binary in read:
        owner = catalog.owner(binary.name)
        if owner and owner.name in newest and newest[owner.name] == label:
            dependencies = map(catalog.owner, binary.needed or ())
            linked[owner.name].update(each.name for each in dependencies if each)
    rows: list[Row] = []
    for descriptor in catalog.descriptors:
        idle = [name for name in descriptor.dependencies if name not in linked[descriptor.name]]
        if idle and descriptor.name in newest:
            rows.append((Name(descriptor.name), idle))
    note = "They stay, since a library may open them at run time."
    return Section(
        "unlinked", "Dependencies declared but not linked", ("Library", "Dependencies"), rows, note
    )


def _newest_labels(catalog: Catalog, seen: Iterable[Sighting]) -> dict[str, Label | None]:
    """Return the newest label of each library. One of no known release counts as the newest."""
    labels = defaultdict(list)
    for label, binary in seen:
        if owner := catalog.owner(binary.name):
            labels[owner.name].append(label)
    newest: dict[str, Label | None] = {}
    for library, found in labels.items():
        newest[library] = None if None in found else max(filter(None, found))
    return newest
