"""The two files that hold what one run read: its readings, and their sets of symbols.

docs/evidence.md describes both. An entry that is removed leaves its name behind, so that git never
finds two removals side by side, which it would take for a conflict.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import Error
from ..model.artifact import KINDS, ArtifactFile
from ..model.binary import Binary, Layout
from ..model.package import Package, PackageFormat, Pin
from ..model.platform import Platform
from ..model.reading import Authored, Origin, Reading, SymbolLines
from ..model.release import Label

FORMAT = 3
RESTORE = "Restore it from version control."
SYMBOLS_HEADING = "format 2"

Entries = Mapping[str, Reading | None]  # by id

_LAYOUTS = {layout.value: layout for layout in Layout}


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Turn what a damaged file of evidence makes a parser raise into an error that names it."""
    try:
        yield
    except (KeyError, ValueError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise Error(f"{path} is not an evidence file: {cause}. {RESTORE}") from error


def dump_readings(entries: Entries) -> bytes:
    """Return a file of readings, with one file of NVIDIA's on each line."""
    blocks = []
    for reading_id, reading in entries.items():
        lines = _lines(reading) if reading else []
        blocks.append("\n".join([f'  "{reading_id}": {{', *lines, "  }"]))
    return (f'{{"format": {FORMAT}, "readings": {{\n' + ",\n".join(blocks) + "\n}}\n").encode()


def _lines(reading: Reading) -> list[str]:
    name, path, package = reading.origin
    heading = {
        "source": name,
        "path": path,
        "package": package and [package.format, package.project, package.version],
        "release": reading.label and str(reading.label),
        "platform": reading.platform,
        "trusted": reading.is_trusted,
        "pins": [str(pin) for pin in reading.pins],
        "targets": reading.targets,
        "authored": reading.authored,
    }
    parts = [json.dumps({key: value for key, value in heading.items() if value})[1:-1]]
    tables = {
        "libraries": list(map(_library_fields, reading.libraries)),
        "companions": list(map(_library_fields, reading.companions)),
        "artifacts": list(map(_artifact_fields, reading.artifacts)),
    }
    for key, rows in tables.items():
        if rows:
            parts.append(f'"{key}": [\n      ' + ",\n      ".join(map(json.dumps, rows)) + "]")
    return ["    " + ",\n    ".join(parts)]


def _library_fields(row: Binary) -> dict[str, object]:
    fields: dict[str, object] = {"name": row.name, "folder": row.folder, "layout": row.layout}
    if row.file != row.name:
        fields["file"] = row.file
    if row.needed is not None:
        fields["needed"] = row.needed
    if row.symbols:
        fields["symbols"] = row.symbols
    return fields


def _artifact_fields(row: ArtifactFile) -> dict[str, object]:
    return {"kind": row.kind, "name": row.name, "folder": row.folder, "layout": row.layout}


def parse_readings(document: dict[str, Any]) -> Entries:
    """Return the entries of a file of readings. Damage raises KeyError, TypeError or ValueError."""
    entries = {}
    for reading_id, fields in document["readings"].items():
        if not reading_id.isalnum():
            raise ValueError(f"{reading_id!r} is no name for a reading")
        entries[reading_id] = _reading(reading_id, fields) if fields else None
    return entries


def _reading(reading_id: str, fields: dict[str, Any]) -> Reading:
    get = fields.get
    package = None
    if "package" in fields:
        package_format, project, version = texts(fields["package"])
        package = Package(project, version, PackageFormat(package_format))
    source, path = texts([fields["source"], get("path", "")])
    platform = Platform(fields["platform"])
    trusted = get("trusted") is True

    def library(row: dict[str, Any]) -> Binary:
        name = row["name"]
        name, file, folder, symbols = texts(
            [name, row.get("file", name), row["folder"], row.get("symbols", "")]
        )
        needed = texts(row["needed"]) if "needed" in row else None
        layout = _LAYOUTS[row["layout"]]
        return Binary(
            name, file, folder, layout, platform.arch, needed, source, package, trusted, symbols
        )

    def artifact(row: dict[str, Any]) -> ArtifactFile:
        kind, name, folder = texts([row["kind"], row["name"], row["folder"]])
        if kind not in KINDS:
            raise ValueError(f"{kind!r} is no kind of artifact")
        layout = _LAYOUTS[row["layout"]]
        return ArtifactFile(kind, name, folder, layout, platform, source, package, trusted)

    return Reading(
        Origin(source, path, package),
        Label.from_stored(fields["release"]) if "release" in fields else None,
        platform,
        libraries=tuple(map(library, get("libraries", ()))),
        artifacts=tuple(map(artifact, get("artifacts", ()))),
        companions=tuple(map(library, get("companions", ()))),
        pins=tuple(map(Pin.parse, texts(get("pins", [])))),
        targets=texts(get("targets", [])),
        authored=tuple(Authored(*texts(note)) for note in get("authored", ())),
        id=reading_id,
    )


def texts(value: object) -> tuple[str, ...]:
    """Return a JSON list of strings as a tuple, or raise TypeError."""
    if not isinstance(value, list):
        raise TypeError(f"{value!r} is not a list")
    "".join(value)  # the quickest test that all of them are strings
    return tuple(value)


def dump_symbols(sets: SymbolLines) -> bytes:
    """Return a file of symbols: each set's digest in brackets, and its names on the next line."""
    lines = [SYMBOLS_HEADING]
    for set_digest, names in sets.items():
        lines += [f"[{set_digest}]", names] if names else [f"[{set_digest}]"]
    return "\n".join([*lines, ""]).encode()


def parse_symbols(data: bytes) -> dict[str, str]:
    """Return the sets in a file of symbols. Whether one is whole is for its digest to tell."""
    sets = {}
    for block in data.decode(errors="replace").split("\n[")[1:]:
        set_digest, _, names = block.partition("]")
        sets[set_digest] = names.strip()
    return sets
