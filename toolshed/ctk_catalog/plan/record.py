"""File each scanned library under the release that shipped it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .. import names
from ..catalog.model import Catalog
from ..errors import Error
from ..evidence import Binary, Evidence, Record
from ..extract.scan import DAMAGED, Missing, Scan
from ..releases import Release
from .facts import Sighting

_BUILT_FOR = re.compile(r"[-_]cu(?:da)?([1-9][0-9])(?![0-9])", re.IGNORECASE)


def refuse_damaged(catalog: Catalog, scans: Iterable[Scan]) -> None:
    """An installer may hold empty files and broken links, but none under a library's own, versioned name."""
    for scan in scans:
        for path, reason in scan.skipped:
            name = path.rpartition("/")[2]
            if reason in DAMAGED and not name.endswith(".so") and catalog.owner(name):
                raise Error(
                    f"{scan.path} has a corrupt library, {path}: it is {reason}.",
                    "Download or unpack it again.",
                )


def dated(catalog: Catalog, scan: Scan) -> Iterator[Sighting]:
    """A separately packaged library belongs to no toolkit release, even in a toolkit's folder; only to a CUDA major."""
    packagings = {
        binary: owner.packaged_with
        for binary in scan.binaries
        if (owner := catalog.owner(binary.name))
    }
    is_separate = set(packagings.values()) == {"other"}
    major = [(int(match[1]),)] if is_separate and (match := _BUILT_FOR.search(scan.source)) else []
    for binary in scan.binaries:
        releases: Sequence[Release | None] = (
            major if is_separate or packagings.get(binary) == "other" else scan.releases
        )
        yield from ((release, binary) for release in releases or [None])


def recorded(
    evidence: Evidence, seen: Iterable[Sighting], missing: Iterable[Missing] = ()
) -> Evidence:
    binaries: dict[tuple[Release, str], list[Binary]] = defaultdict(list)
    unread: dict[tuple[Release, str], list[str]] = defaultdict(list)
    for release, binary in seen:
        if release:
            binaries[release, binary.platform].append(binary)
    for pin in missing:
        unread[pin.release, pin.platform].append(pin.pin)
    # A platform of which nothing could be had was not scanned, and gets no record.
    extended = {
        key: evidence.get(key, Record(*key)).extended(rows, unread[key])
        for key, rows in binaries.items()
    }
    return {**evidence, **extended}


def undated(seen: Iterable[Sighting]) -> list[Sighting]:
    """Those of no release, in an order that is not that of the inputs."""
    return sorted(
        (each for each in seen if each[0] is None),
        key=lambda each: (names.canonical(each[1].name), repr(each)),
    )
