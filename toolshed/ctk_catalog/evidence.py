"""The records in catalog/releases/: what each release shipped on each platform."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from . import names, releases
from .errors import Error
from .releases import Release
from .text import decode

FORMAT = 1
PLATFORMS = ("linux-x86_64", "linux-aarch64", "windows-x86_64", "windows-aarch64")


class Binary(NamedTuple):
    """One shared library, as an input showed it."""

    name: str  # SONAME or DLL name
    file: str
    folder: str  # below site-packages or the toolkit's root, as `layout` says
    layout: str  # "wheel" or "toolkit"
    arch: str
    needed: (
        tuple[str, ...] | None
    )  # the system's own libraries aside; None where the input lists names only
    source: str

    @property
    def system(self) -> str:
        return names.system_of(self.name)

    @property
    def platform(self) -> str:
        return f"{self.system}-{self.arch}"

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.file}".removeprefix("/")

    @property
    def project(self) -> str | None:
        """The name to give pip for the wheel this came from."""
        distribution, _, rest = self.source.partition("-")
        from_wheel = self.layout == "wheel" and rest.endswith((".whl", ".dist-info"))
        return distribution.replace("_", "-").lower() if from_wheel else None


@dataclass(frozen=True)
class Record:
    release: Release
    platform: str
    binaries: tuple[Binary, ...] = ()
    unread: tuple[
        str, ...
    ] = ()  # pins that could not be downloaded, so their libraries' absence proves nothing
    targets: tuple[
        str, ...
    ] = ()  # GPU targets that this release's nvrtc accepts, like "90" and "90a"

    @property
    def file_name(self) -> str:
        return f"{releases.label(self.release)}-{self.platform}.json"

    def extended(self, binaries: Iterable[Binary], unread: Iterable[str] = ()) -> "Record":
        """Add what is new. A library that is already recorded keeps its row, whichever input shows it again."""
        rows: dict[tuple[str, str, str], dict[tuple[str, ...] | None, Binary]] = {}
        for binary in (*self.binaries, *sorted(binaries, key=_row_order)):
            place = (names.canonical(binary.name), binary.layout, binary.folder.lower())
            rows.setdefault(place, {}).setdefault(binary.needed, binary)
        # A reading of the file itself supersedes a listing of its name.
        kept = [
            row
            for same in rows.values()
            for row in same.values()
            if row.needed is not None or len(same) == 1
        ]
        projects = {binary.project for binary in kept}
        pins = {pin for pin in (*self.unread, *unread) if pin.partition("==")[0] not in projects}
        return replace(
            self, binaries=tuple(sorted(kept, key=_row_order)), unread=tuple(sorted(pins))
        )


Evidence = Mapping[tuple[Release, str], Record]


def sightings(evidence: Evidence) -> Iterator[tuple[Release, Binary]]:
    """Every recorded library with its release, oldest first."""
    for key in sorted(evidence):
        for binary in evidence[key].binaries:
            yield key[0], binary


def scanned(evidence: Evidence) -> Evidence:
    """Without the records that hold only GPU targets, which say nothing of what a release ships."""
    return {key: record for key, record in evidence.items() if record.binaries}


def toolkit_releases(evidence: Evidence) -> list[Release]:
    return sorted({release for release, _ in evidence if releases.is_toolkit(release)})


def targets(evidence: Evidence, release: Release) -> tuple[str, ...]:
    """The GPU targets of *release*, from whichever hosts recorded them; empty if none did."""
    records = (
        evidence[release, platform] for platform in PLATFORMS if (release, platform) in evidence
    )
    return tuple(dict.fromkeys(target for record in records for target in record.targets))


def dump(record: Record) -> bytes:
    """One library a line, so that a diff shows one line for each."""
    fields: dict[str, object] = {"format": FORMAT, "release": releases.label(record.release)}
    fields |= {"platform": record.platform, "targets": record.targets, "unread": record.unread}
    head = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in fields.items() if value)
    rows = ",\n".join(f"    {json.dumps(binary._asdict())}" for binary in record.binaries)
    return f'{{\n{head}  "libraries": [\n{rows}\n  ]\n}}\n'.encode()


def parse(data: bytes, file_name: str) -> Record:
    try:
        fields = json.loads(decode(data))
        if fields["format"] != FORMAT:
            raise Error(
                f"{file_name} has evidence format {fields['format']!r}, not {FORMAT}. Upgrade ctk-catalog."
            )
        record = Record(
            tuple(map(int, fields["release"].removeprefix("cu").split("."))),
            fields["platform"],
            tuple(map(_binary, fields["libraries"])),
            _strings(fields.get("unread", [])),
            _strings(fields.get("targets", [])),
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise Error(
            f"{file_name} is not an evidence file: {cause}. Restore it from version control."
        ) from error
    if (
        record.file_name != file_name
        or record.platform not in PLATFORMS
        or len(record.release) not in (1, 3)
    ):
        raise Error(
            f"{file_name} is not named for the release and platform it holds. Restore it from version control."
        )
    return record


def _binary(row: dict[str, Any]) -> Binary:
    name, file, folder, layout, arch, source = _strings(
        [row["name"], row["file"], row["folder"], row["layout"], row["arch"], row["source"]]
    )
    return Binary(
        name,
        file,
        folder,
        layout,
        arch,
        None if row["needed"] is None else _strings(row["needed"]),
        source,
    )


def _strings(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not set(map(type, value)) <= {str}:
        raise TypeError(f"{value!r} holds something other than text")
    return tuple(value)


def _row_order(binary: Binary) -> tuple[object, ...]:
    return (
        binary.name,
        binary.layout,
        binary.folder,
        binary.source,
        binary.file,
        binary.needed or (),
    )
