"""File each scanned library under the release that shipped it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..errors import Error
from ..model import names
from ..model.binary import Binary
from ..model.catalog import Catalog
from ..model.evidence import Evidence, Record, RecordKey, Sighting
from ..model.package import Pin
from ..model.release import BuiltFor, Label
from ..model.scan import Missing, Scan

_BUILT_FOR = re.compile(r"[-_]cu(?:da)?([1-9][0-9])(?![0-9])", re.IGNORECASE)


def refuse_damaged(catalog: Catalog, scans: Iterable[Scan]) -> None:
    """An installer may hold empty files and broken links, but none with a library's full name."""
    for scan in scans:
        for skipped in scan.skipped:
            name = skipped.path.rpartition("/")[2]
            if skipped.is_damaged and not name.endswith(".so") and catalog.owner(name):
                raise Error(
                    f"{scan.path} has a corrupt library, {skipped.path}: it is {skipped.reason}.",
                    "Download or unpack it again.",
                )


def sightings(catalog: Catalog, scan: Scan) -> Iterator[Sighting]:
    """Yield each library of a scan with each label that it is to be filed under.

    A separately packaged library belongs to no release, even in a toolkit's folder.
    """
    owners = {binary: catalog.owner(binary.name) for binary in scan.binaries}
    is_separate_input = {owner.packaged_with for owner in owners.values() if owner} == {"other"}
    built_for = []
    if is_separate_input and (match := _BUILT_FOR.search(scan.source)):
        built_for.append(BuiltFor(int(match[1])))
    for binary, owner in owners.items():
        labels: Sequence[Label] = scan.releases
        if is_separate_input or (owner and owner.is_separate):
            labels = built_for
        if not labels:
            yield Sighting(None, binary)
        for label in labels:
            yield Sighting(label, binary)


def recorded(
    evidence: Evidence, seen: Iterable[Sighting], missing: Iterable[Missing] = ()
) -> Evidence:
    """Return the evidence with what was seen, and with the wheels that could not be had."""
    binaries: dict[RecordKey, list[Binary]] = defaultdict(list)
    for label, binary in seen:
        if label:
            binaries[RecordKey(label, binary.platform)].append(binary)
    unread: dict[RecordKey, list[Pin]] = defaultdict(list)
    for wheel in missing:
        unread[RecordKey(wheel.release, wheel.platform)].append(wheel.pin)
    # A platform of which nothing could be had was not scanned, and gets no record.
    extended = []
    for key, rows in binaries.items():
        record = evidence.get(key.label, key.platform) or Record(key.label, key.platform)
        extended.append(record.extended(rows, unread[key]))
    return Evidence([*evidence, *extended])


def undated(seen: Iterable[Sighting]) -> list[Sighting]:
    """Return the libraries of no known release, sorted so that input order does not matter."""
    found = [sighting for sighting in seen if sighting.label is None]
    return sorted(found, key=lambda each: (names.canonical(each.binary.name), repr(each.binary)))
