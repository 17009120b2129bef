"""The format of the files in catalog/releases/. docs/catalog.md describes it."""

import json
from typing import Any

from ..errors import Error
from ..model.binary import Binary, Layout
from ..model.evidence import Record
from ..model.package import Pin
from ..model.platform import Arch, Platform
from ..model.release import Label
from ..text import decode

FORMAT = 1

_RESTORE = "Restore it from version control."


def file_name(record: Record) -> str:
    return f"{record.label}-{record.platform}.json"


def dump(record: Record) -> bytes:
    """Return the file's bytes, with one library on each line so that a diff is easy to read."""
    heading = {
        "format": FORMAT,
        "release": str(record.label),
        "platform": record.platform,
        "targets": record.targets,
        "unread": [str(pin) for pin in record.unread],
    }
    entries = [f'  "{key}": {json.dumps(value)}' for key, value in heading.items() if value]
    rows = ",\n".join(f"    {json.dumps(binary._asdict())}" for binary in record.binaries)
    entries.append(f'  "libraries": [\n{rows}\n  ]')
    return ("{\n" + ",\n".join(entries) + "\n}\n").encode()


def parse(data: bytes, name: str) -> Record:
    """Return the record in the file called *name*."""
    try:
        record = _record(json.loads(decode(data)), name)
    except KeyError as error:
        raise Error(f"{name} is not an evidence file: it has no {error}. {_RESTORE}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise Error(f"{name} is not an evidence file: {error}. {_RESTORE}") from error
    if file_name(record) != name:
        raise Error(f"{name} is not named for the release and platform it holds. {_RESTORE}")
    return record


def _record(fields: dict[str, Any], name: str) -> Record:
    if fields["format"] != FORMAT:
        found = repr(fields["format"])
        raise Error(f"{name} has evidence format {found}, not {FORMAT}. Upgrade ctk-catalog.")
    return Record(
        label=Label.from_stored(fields["release"]),
        platform=Platform(fields["platform"]),
        binaries=tuple(_binary(row) for row in fields["libraries"]),
        unread=tuple(Pin.parse(pin) for pin in _strings(fields.get("unread", []))),
        targets=_strings(fields.get("targets", [])),
    )


def _binary(row: dict[str, Any]) -> Binary:
    name, file, folder, source = _strings([row["name"], row["file"], row["folder"], row["source"]])
    needed = None if row["needed"] is None else _strings(row["needed"])
    return Binary(name, file, folder, Layout(row["layout"]), Arch(row["arch"]), needed, source)


def _strings(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not set(map(type, value)) <= {str}:
        raise TypeError(f"{value!r} holds something other than text")
    return tuple(value)
