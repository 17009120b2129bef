"""Evidence: what NVIDIA's files showed, for each release and platform."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from . import names
from .binary import Binary
from .package import Pin
from .platform import Platform
from .release import Label, Release


class Sighting(NamedTuple):
    """A library, and what it was shipped with."""

    label: Label | None  # None where the input did not tell
    binary: Binary


class RecordKey(NamedTuple):
    label: Label
    platform: Platform


@dataclass(frozen=True)
class Record:
    """The evidence for one release on one platform."""

    label: Label
    platform: Platform
    binaries: tuple[Binary, ...] = ()
    # Wheels that could not be downloaded, so that the absence of their libraries proves nothing.
    unread: tuple[Pin, ...] = ()
    # The GPU targets that this release's nvrtc accepts, like "90" and "90a".
    targets: tuple[str, ...] = ()

    @property
    def key(self) -> RecordKey:
        return RecordKey(self.label, self.platform)

    def sightings(self) -> list[Sighting]:
        return [Sighting(self.label, binary) for binary in self.binaries]

    def extended(self, binaries: Iterable[Binary], unread: Iterable[Pin] = ()) -> "Record":
        """Return this record with what is new. A library that it already has keeps its row."""
        rows = _distinct([*self.binaries, *sorted(binaries, key=_row_order)])
        projects_read = {row.project for row in rows}
        still_unread = {pin for pin in (*self.unread, *unread) if pin.project not in projects_read}
        return replace(
            self,
            binaries=tuple(sorted(rows, key=_row_order)),
            unread=tuple(sorted(still_unread, key=str)),
        )


class Evidence:
    """A set of records, which iterates oldest first. Of two with one key, the later given wins."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        by_key = {record.key: record for record in records}
        in_order = sorted(by_key, key=lambda key: (key.label.sort_key, key.platform))
        self._records = {key: by_key[key] for key in in_order}

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records.values())

    def __len__(self) -> int:
        return len(self._records)

    def get(self, label: Label, platform: Platform) -> Record | None:
        return self._records.get(RecordKey(label, platform))

    def scanned(self) -> "Evidence":
        """Leave out the records that hold only GPU targets: they say nothing of what shipped."""
        return Evidence(record for record in self if record.binaries)

    def labels(self) -> list[Label]:
        return list(dict.fromkeys(record.label for record in self))

    def releases(self) -> list[Release]:
        return [label for label in self.labels() if isinstance(label, Release)]

    def sightings(self) -> Iterator[Sighting]:
        for record in self:
            yield from record.sightings()

    def targets(self, release: Label) -> tuple[str, ...]:
        """Return the GPU targets of *release*, from whichever hosts recorded them."""
        targets: list[str] = []
        for platform in Platform:
            if record := self.get(release, platform):
                targets += record.targets
        return tuple(dict.fromkeys(targets))


def _distinct(rows: Iterable[Binary]) -> list[Binary]:
    """Return the first row for each library in each folder, and for each set of links it had."""
    by_place: dict[tuple[str, str, str], list[Binary]] = defaultdict(list)
    for row in rows:
        same_place = by_place[names.canonical(row.name), row.layout, row.folder.lower()]
        if all(other.needed != row.needed for other in same_place):
            same_place.append(row)
    kept = []
    for same_place in by_place.values():
        # A reading of the file itself supersedes a listing of its name.
        readings = [row for row in same_place if row.was_read]
        kept += readings or same_place
    return kept


def _row_order(binary: Binary) -> tuple[object, ...]:
    links = binary.needed or ()
    return binary.name, binary.layout, binary.folder, binary.source, binary.file, links
