"""The format of the files in catalog/releases/. docs/catalog.md describes it."""

import json
import operator
from collections.abc import Callable
from typing import Any

from ..errors import Error
from ..model.artifact import KINDS, ArtifactFile
from ..model.binary import Binary, Layout
from ..model.evidence import Authored, Record, Row
from ..model.package import Pin
from ..model.platform import Arch, Platform
from ..model.release import UNDATED, Label, Release
from ..text import decode, has_conflict_markers

# Format 2 adds artifacts, and what `forget` and `retire` need. A record that has none of that is
# still written in format 1, so that an update rewrites no more than it must.
FORMATS = (1, 2)

_RESTORE = "Restore it from version control."
_JOIN = "To join a git merge's two sides, run `update-catalog --from-evidence` before `git add`."


def file_name(record: Record) -> str:
    return f"{record.label}-{record.platform}.json"


def dump(record: Record) -> bytes:
    """Return the file's bytes, with one row on each line so that a diff is easy to read."""
    tables = {
        "libraries": [row(binary) for binary in record.binaries],
        "artifacts": [row(artifact) for artifact in record.artifacts],
        "covered": [row(binary) for binary in record.covered],
        "authored": [note._asdict() for note in record.authored],
    }
    heading = {
        "format": 2 if _needs_format_2(record) else 1,
        "release": str(record.label),
        "platform": record.platform,
        "targets": record.targets,
        "unread": [str(pin) for pin in record.unread],
        "read_later": [str(pin) for pin in record.read_later],
    }
    entries = [f'  "{key}": {json.dumps(value)}' for key, value in heading.items() if value]
    for key, rows in tables.items():
        if rows or key == "libraries":
            lines = ",\n".join(f"    {json.dumps(each)}" for each in rows)
            entries.append(f'  "{key}": [\n{lines}\n  ]')
    return ("{\n" + ",\n".join(entries) + "\n}\n").encode()


def row(file: Row) -> dict[str, Any]:
    """Return a file's row, without the keys that have their usual value."""
    fields = file._asdict()
    fields.pop("platform", None)  # the record has it
    for key, default in file._field_defaults.items():
        if fields[key] == default:
            del fields[key]
    return fields


def _needs_format_2(record: Record) -> bool:
    is_pre_release = isinstance(record.label, Release) and record.label.pre is not None
    has_marked_rows = any(
        each.trusted or each.turn != 1 or each.added_symbols or each.lacked_symbols
        for each in record.binaries
    )
    has_new_keys = bool(record.artifacts or record.covered or record.read_later or record.authored)
    return is_pre_release or record.label == UNDATED or has_marked_rows or has_new_keys


def parse(data: bytes, name: str, only: Callable[[str], bool] | None = None) -> Record:
    """Return the record in the file called *name*, or *only* the rows whose names pass a test."""
    try:
        fields = json.loads(decode(data))
        if only:
            for key in fields.keys() & {"libraries", "artifacts", "covered"}:
                fields[key] = [row for row in fields[key] if only(row["name"])]
        record = _record(fields, name)
    except KeyError as error:
        raise Error(f"{name} is not an evidence file: it has no {error}. {_RESTORE}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        fix = _JOIN if has_conflict_markers(data) else _RESTORE
        raise Error(f"{name} is not an evidence file: {error}. {fix}") from error
    if file_name(record) != name:
        raise Error(f"{name} is not named for the release and platform it holds. {_RESTORE}")
    return record


def _record(fields: dict[str, Any], name: str) -> Record:
    if fields["format"] not in FORMATS:
        found = repr(fields["format"])
        raise Error(f"{name} has evidence format {found}, which is unknown. Upgrade ctk-catalog.")
    platform = Platform(fields["platform"])
    return Record(
        label=Label.from_stored(fields["release"]),
        platform=platform,
        binaries=tuple(map(_binary, fields["libraries"])),
        unread=tuple(map(Pin.parse, _strings(fields.get("unread", [])))),
        targets=_strings(fields.get("targets", [])),
        artifacts=tuple(_artifact(each, platform) for each in fields.get("artifacts", [])),
        covered=tuple(_any_row(each, platform) for each in fields.get("covered", [])),
        read_later=tuple(map(Pin.parse, _strings(fields.get("read_later", [])))),
        authored=tuple(map(_authored, fields.get("authored", []))),
    )


def _binary(row: dict[str, Any]) -> Binary:
    name, file, folder, source = _strings([row["name"], row["file"], row["folder"], row["source"]])
    needed = None if row["needed"] is None else _strings(row["needed"])
    layout, arch = Layout(row["layout"]), Arch(row["arch"])
    added, lacked = _strings(row.get("added_symbols", [])), _strings(row.get("lacked_symbols", []))
    return Binary(name, file, folder, layout, arch, needed, source, *_marks(row), added, lacked)


def _artifact(row: dict[str, Any], platform: Platform) -> ArtifactFile:
    kind, name, folder, source = _strings([row["kind"], row["name"], row["folder"], row["source"]])
    if kind not in KINDS:
        raise ValueError(f"{kind!r} is no kind of artifact")
    return ArtifactFile(kind, name, folder, Layout(row["layout"]), platform, source, *_marks(row))


def _any_row(row: dict[str, Any], platform: Platform) -> Row:
    return _artifact(row, platform) if "kind" in row else _binary(row)


def _marks(row: dict[str, Any]) -> tuple[int, bool]:
    """Return the row's turn, and whether it is trusted."""
    return operator.index(row.get("turn", 1)), row.get("trusted") is True


def _authored(note: dict[str, Any]) -> Authored:
    return Authored(*_strings([note["library"], note["field"], note["value"]]))


def _strings(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not set(map(type, value)) <= {str}:
        raise TypeError(f"{value!r} holds something other than text")
    return tuple(value)
