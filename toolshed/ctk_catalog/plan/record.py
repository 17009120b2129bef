"""Turn what the inputs showed into readings, and add those that the evidence lacks."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..errors import Error
from ..model.binary import Binary
from ..model.catalog import Catalog
from ..model.evidence import Evidence
from ..model.platform import Platform
from ..model.reading import Origin, Reading, Row, digest
from ..model.release import Label, Release
from ..model.scan import Scan
from ..model.symbols import Symbols
from ..patterns import lazy_compile
from . import authorship
from .filing import Filing

log = logging.getLogger(__name__)

# No compiler makes any other name, and in a file of symbols a space or a [ would end one.
_PLAIN_NAME = lazy_compile(r"[!-Z\\-~][!-~]*")


def refuse_damaged(catalog: Catalog, scans: Iterable[Scan]) -> None:
    """Refuse an empty file or a broken link with a library's full name. Installers hold others."""
    for scan in scans:
        for skipped in scan.skipped:
            name = skipped.path.rpartition("/")[2]
            if skipped.is_damaged and not name.endswith(".so") and catalog.owner(name):
                raise Error(
                    f"{scan.path} has a corrupt library, {skipped.path}: it is {skipped.reason}.",
                    "Download or unpack it again.",
                )


def recorded(catalog: Catalog, earlier: Evidence, filings: Sequence[Filing]) -> Evidence:
    """Return the evidence with a reading of each input that it does not have yet."""
    sets = _SymbolSets()
    known = defaultdict(list)
    for reading in earlier.readings:
        known[reading.origin.package or reading.origin.name].append(reading)
    new = []
    # A package that is given twice is recorded once: under its release, and at its first path.
    found = readings(catalog, filings, sets)
    for reading in sorted(found, key=lambda each: (each.label is None, each.origin.path)):
        namesakes = known[reading.origin.package or reading.origin.name]
        if not any(_is_said_by(other, reading, catalog) for other in namesakes):
            namesakes.append(reading)
            new.append(reading)
    log.info("The evidence gains %d of the inputs' %d readings.", len(new), len(found))
    if not new:
        return earlier
    return earlier.joined(Evidence(authorship.with_notes(catalog, earlier, new), sets.lines))


def readings(
    catalog: Catalog, filings: Sequence[Filing], sets: "_SymbolSets | None" = None
) -> list[Reading]:
    """Return all that the inputs showed. Without *sets* to keep them in, symbols are left out."""
    found: list[Reading] = []
    for filing in filings:
        found += _of_files(filing, catalog, sets)
        if pinned := filing.scan.pinned:
            release = as_filed(pinned.release, filings)
            for platform, pins in pinned.pins.items():
                if own := tuple(sorted(set(pins))):
                    found.append(Reading(_origin(filing.scan), release, platform, pins=own))
    return found


def as_filed(release: Release, filings: Iterable[Filing]) -> Release:
    """Return the pre-release under which a release's archives were filed, or else the release."""
    filed = {each for filing in filings if filing.scan.rows for each in filing.releases}
    if release in filed:
        return release
    return max((each for each in filed if each.final == release), default=release)


def _is_said_by(known: Reading, new: Reading, catalog: Catalog) -> bool:
    """Tell whether a new reading adds nothing to a known one.

    Earlier formats kept no symbols of a library without a descriptor. That alone is no news.
    """
    if new.label not in (None, known.label):
        return False
    if new.repeats(known):
        return True
    rows = [row if catalog.owner(row.name) else row._replace(symbols="") for row in new.libraries]
    return new._replace(libraries=tuple(rows)).repeats(known)


class _SymbolSets:
    """The sets of symbols in one run. Most libraries repeat, and each set is decoded only once."""

    def __init__(self) -> None:
        self.lines: dict[str, str] = {}
        self._digests: dict[str, str] = {}

    def add(self, symbols: Symbols) -> str:
        """Keep a set, and return its digest."""
        if symbols.fingerprint not in self._digests:
            line = " ".join(sorted(filter(_PLAIN_NAME.fullmatch, symbols.decoded())))
            self._digests[symbols.fingerprint] = name = digest(line)
            self.lines[name] = line
        return self._digests[symbols.fingerprint]


def _of_files(filing: Filing, catalog: Catalog, sets: _SymbolSets | None) -> Iterator[Reading]:
    """Yield a reading for each label and platform of one input's files."""
    scan = filing.scan
    # Our own evidence derives an inferred date whenever it is opened, so it cannot go stale.
    is_stated = filing.labels and not (filing.is_inferred and catalog.is_own)
    labels: Sequence[Label | None] = filing.labels if is_stated else [None]
    rows: dict[tuple[Label | None, Platform], list[Row]] = defaultdict(list)
    for row in scan.rows:
        if sets and isinstance(row, Binary) and row in scan.symbols:
            row = row._replace(symbols=sets.add(scan.symbols[row]))
        for label in labels if filing.dates(row, catalog) else [None]:
            rows[label, row.platform].append(row._replace(trusted=filing.is_trusted))
    if scan.empty_on:
        rows.update({(label, scan.empty_on): [] for label in labels})
    for (label, platform), own in rows.items():
        companions = [row for row in scan.companions if row.platform is platform]
        yield Reading(
            _origin(scan),
            label,
            platform,
            libraries=tuple(row for row in own if isinstance(row, Binary)),
            artifacts=tuple(row for row in own if not isinstance(row, Binary)),
            companions=tuple(companions) if label in labels else (),
            follows=scan.follows,
        )


def _origin(scan: Scan) -> Origin:
    path = "/".join(part for part in (scan.given_as, scan.within) if part not in ("", "."))
    return Origin(scan.source, path, scan.package)
