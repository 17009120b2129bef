"""Add what the inputs showed to the evidence, with what is needed to take it back."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from ..errors import Error
from ..model import names
from ..model.catalog import Catalog
from ..model.evidence import Evidence, Record, RecordKey, Row, Sighting
from ..model.facts import declared, gather
from ..model.release import UNDATED, Release
from ..model.scan import Missing, Scan
from . import authorship

_Rows = Mapping[RecordKey, list[Row]]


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


def recorded(
    catalog: Catalog,
    earlier: Evidence,
    seen: Sequence[Sighting],
    missing: Iterable[Missing] = (),
    adding_symbols: Container[str] = (),
) -> Evidence:
    """Return the records with every input that shows something new.

    *earlier* includes the notes on undated inputs, and so does the result.
    """
    by_source = defaultdict(list)
    for sighting in seen:
        by_source[sighting.row.source].append(sighting)
    last_turns = _last_turns(earlier)
    new_rows: dict[RecordKey, list[Row]] = defaultdict(list)
    for source, sightings in by_source.items():
        rows = _by_record(sightings)
        adds_undated_facts = _adds_facts(catalog, undated(sightings))
        for key, files in rows.items():
            new_rows[key] += []  # a record that gains no row may still gain an unread pin
            if key.label == UNDATED and not adds_undated_facts:
                files.clear()
        if adds_undated_facts or source in adding_symbols or _shows_something_new(earlier, rows):
            turn = last_turns.get(source, 0) + 1
            for key, files in rows.items():
                new_rows[key] += [file._replace(turn=turn) for file in files]
    unread = defaultdict(list)
    for wheel in missing:
        unread[RecordKey(wheel.release, wheel.platform)].append(wheel.pin)
    # A platform of which nothing could be had was not scanned, and gets no record.
    extended = []
    for key, files in new_rows.items():
        if files or unread[key]:
            extended.append(_record(earlier, key).extended(files, unread[key]))
    if not extended:
        return earlier
    authored = authorship.of_catalog(catalog, earlier)
    noted = [replace(each, authored=authorship.notes(catalog, each, authored)) for each in extended]
    return Evidence([*earlier, *noted])


def as_filed(missing: Iterable[Missing], seen: Iterable[Sighting]) -> list[Missing]:
    """Move what a mirror lacks to the pre-release under which its archives were filed, if any."""
    releases = {label for label, _ in seen if isinstance(label, Release)}
    by_final = {release.final: release for release in releases if release.final not in releases}
    return [each._replace(release=by_final.get(each.release, each.release)) for each in missing]


def undated(seen: Iterable[Sighting]) -> list[Sighting]:
    """Return the files of no known release, sorted so that input order does not matter."""
    found = [sighting for sighting in seen if sighting.label is None]
    return sorted(found, key=lambda each: (names.canonical(each.row.name), repr(each.row)))


def _by_record(sightings: Iterable[Sighting]) -> _Rows:
    rows = defaultdict(list)
    for label, file in sightings:
        rows[RecordKey(label or UNDATED, file.platform)].append(file)
    return rows


def _record(evidence: Evidence, key: RecordKey) -> Record:
    return evidence.get(key.label, key.platform) or Record(key.label, key.platform)


def _shows_something_new(earlier: Evidence, rows: _Rows) -> bool:
    for key, files in rows.items():
        record = _record(earlier, key)
        if set(record.extended(files).rows) != set(record.rows):
            return True
    return False


def _adds_facts(catalog: Catalog, sightings: Sequence[Sighting]) -> bool:
    return bool(sightings) and not gather(catalog, sightings).keys() <= declared(catalog)


def _last_turns(evidence: Evidence) -> dict[str, int]:
    """Return how many updates have recorded an input of each name."""
    turns: dict[str, int] = {}
    for record in evidence:
        for row in record.all_rows:
            turns[row.source] = max(row.turn, turns.get(row.source, 0))
    return turns
