"""What the tool saw and leaves to a person."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..model import names
from ..model.artifact import Artifact, ArtifactFile
from ..model.binary import Binary, Layout
from ..model.catalog import Catalog, folded
from ..model.entry import ANCHOR_FIELDS
from ..model.evidence import Evidence, Sighting
from ..model.release import Label
from ..model.scan import MALFORMED_NAME, Scan
from ..plan.merge import Unplaced
from .facts import KINDS
from .sections import Name, Row, Section


def undescribed(catalog: Catalog, binaries: Iterable[Binary]) -> dict[str, set[str]]:
    """Return the file names of each library that has neither a descriptor nor a reason."""
    files = defaultdict(set)
    for name in {binary.name for binary in binaries}:
        if not (catalog.owner(name) or catalog.reason_left_out(name)):
            files[names.library_name(name).lower()].add(name)
    found = {}
    for _, file_names in sorted(files.items()):
        # A SONAME keeps the letter case that a DLL's name may have lost.
        best = min(file_names, key=lambda name: (names.system_of(name), name))
        found[names.library_name(best)] = file_names
    return found


def new_libraries(catalog: Catalog, scans: Sequence[Scan], flags: Sequence[str]) -> Section:
    """List the libraries with no descriptor. *flags* are those of this run that `add` needs too."""
    rows: list[Row] = []
    binaries = [binary for scan in scans for binary in scan.binaries]
    for name, files in undescribed(catalog, binaries).items():
        paths = {scan.path for scan in scans if any(each.name in files for each in scan.binaries)}
        rows.append((Name(name), sorted(files), Name(_add_command(name, flags, paths))))
    heading = ("Library", "Files", "Command")
    title = "Libraries with no descriptor"
    return Section("new_libraries", title, heading, rows, "Add or decline each.", is_decision=True)


def _add_command(name: str, flags: Sequence[str], input_paths: Iterable[str]) -> str:
    words = ["ctk-catalog", "add", name, *flags]
    # Wheels that pip fetched have no path, but the evidence has what they showed.
    paths = sorted(f"./{path}" if path.startswith("-") else path for path in input_paths if path)
    if paths:
        words += ["--from", *paths]
    return shlex.join(words)


def new_artifacts(
    catalog: Catalog,
    unlisted: Mapping[Artifact, Sequence[ArtifactFile]],
    scans: Sequence[Scan],
    flags: Sequence[str],
) -> Section:
    """List the artifacts that the tables beside the catalog lack."""
    rows: list[Row] = []
    for artifact in sorted(unlisted, key=lambda each: (each.kind, each.name)):
        files, table = unlisted[artifact], catalog.side_tables[artifact.kind]
        sources = {file.source for file in files}
        paths = {scan.path for scan in scans if scan.source in sources}
        command = _add_command(artifact.name, ["--kind", artifact.kind, *flags], paths)
        folders = sorted({file.folder for file in files})
        how = Name(command) if table.blank else "by hand"
        rows.append((Name(artifact.name), artifact.kind, Name(table.place), how, folders))
    heading = ("Name", "Kind", "Table", "Command", "Folders")
    title = "Other files with no entry"
    return Section("new_artifacts", title, heading, rows, is_decision=True, terminal_columns=4)


def unplaced(found: Iterable[Unplaced]) -> Section:
    groups = defaultdict(list)
    for each in found:
        groups[each.fact.field, each.fact.value].append(each)
    rows: list[Row] = []
    for (field, value), group in sorted(groups.items()):
        entries = list(dict.fromkeys(each.fact.library for each in group))
        places = list(dict.fromkeys(str(each.place) for each in group))
        rows.append((KINDS[field], Name(value), entries, places))
    note = "These lines have no literal tuple of their own for the value. Change them by hand."
    heading = ("Kind", "Value", "Libraries", "Lines")
    return Section("unplaced", "Could not be placed", heading, rows, note, is_decision=True)


def undecided(found: Iterable[Unplaced]) -> Section:
    dependencies = defaultdict(list)
    for fact, place in found:
        dependencies[fact.library, place].append(fact.value)
    rows: list[Row] = []
    for (library, place), linked in dependencies.items():
        rows.append((Name(library), linked, str(place)))
    note = "Here a load fails without a dependency, so add or decline each."
    heading = ("Library", "Dependencies", "Line")
    title = "Dependencies linked but not declared"
    return Section("undeclared", title, heading, rows, note, is_decision=True)


def unsearched(catalog: Catalog, seen: Iterable[Sighting]) -> dict[tuple[str, str], set[str]]:
    """Return the entries that lie in a toolkit's folder which they lack, by field and folder."""
    libraries = defaultdict(set)
    for file in {row.identity: row for _, row in seen}.values():
        owner = catalog.entry_of(file)
        if owner is None or not owner.in_toolkit or file.layout is not Layout.TOOLKIT:
            continue
        field = catalog.field_on(file.platform, ANCHOR_FIELDS[file.system])
        if not owner.is_read(field) or catalog.declined.of(owner.key, file.folder):
            continue
        anchors = owner.anchors(file.system) if isinstance(owner, Artifact) else owner.values(field)
        searched = {"", *(folded(field, folder) for folder in anchors)}
        if folded(field, file.folder) not in searched:
            libraries[catalog.spelling_of(field), file.folder].add(owner.key)
    return dict(sorted(libraries.items()))


def unsearched_folders(catalog: Catalog, seen: Iterable[Sighting]) -> Section:
    rows: list[Row] = []
    for (field, folder), entries in unsearched(catalog, seen).items():
        rows.append((Name(field), Name(folder), sorted(entries)))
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
