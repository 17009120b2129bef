"""Keep the recorded symbols in step with the evidence."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..model.binary import ALL_SYMBOLS, Binary
from ..model.catalog import Catalog
from ..model.evidence import Evidence, Record, RecordKey, Row, Sighting
from ..model.exports import Exports
from .filing import Filing

ByLibrary = Mapping[str, Exports]
# No C compiler makes any other name, and a file of symbols could not hold one with a space.
_PLAIN_NAME = re.compile(r"[!-~]+")


class Recorded(NamedTuple):
    changed: dict[str, Exports]
    # The sightings, with a note on each that added symbols to a library already on record.
    seen: list[Sighting]


def recorded(
    catalog: Catalog, evidence: Evidence, stored: ByLibrary, filings: Sequence[Filing]
) -> Recorded:
    """Add the symbols of every catalogued library that was read and has a release."""
    # Most libraries export the same in many releases, so each set is merged only once.
    keys: dict[tuple[str, frozenset[str]], set[RecordKey]] = defaultdict(set)
    is_first: set[tuple[str, RecordKey]] = set()
    seen = []
    for filing in filings:
        for label, row in filing.sightings(catalog):
            owner = catalog.owner(row.name)
            names = _names(filing, row)
            if label and owner and not owner.in_driver and names is not None:
                key = RecordKey(label, row.platform)
                keys[owner.name, names].add(key)
                if _has_read(catalog, evidence, key, owner.name):
                    row = _noting(row, names, stored.get(owner.name, Exports()), key)
                else:
                    is_first.add((owner.name, key))
            seen.append(Sighting(label, row))
    new: dict[str, Exports] = {}
    for library, key in is_first:
        # Evidence that was deleted by hand leaves its symbols behind. They are not this reading's.
        exports = new.get(library) or stored.get(library, Exports())
        if key in exports.read:
            new[library] = exports.only_where(key.__ne__)
    for (library, names), where in keys.items():
        exports = new.get(library) or stored.get(library, Exports())
        new[library] = exports.with_symbols(frozenset(where), names)
    return Recorded({name: each for name, each in new.items() if each != stored.get(name)}, seen)


def _names(filing: Filing, row: Row) -> frozenset[str] | None:
    symbols = (
        filing.scan.symbols.get(row._replace(trusted=False)) if isinstance(row, Binary) else None
    )
    return None if symbols is None else _plain(symbols.decoded())


@lru_cache(maxsize=256)
def _plain(names: frozenset[str]) -> frozenset[str]:
    return frozenset(filter(_PLAIN_NAME.fullmatch, names))


def _noting(row: Row, names: frozenset[str], exports: Exports, key: RecordKey) -> Row:
    """Note on a row what it adds to a library on record, which would outlast its `forget`."""
    assert isinstance(row, Binary)
    if key not in exports.read:
        return row._replace(added_symbols=ALL_SYMBOLS)
    return row._replace(added_symbols=tuple(sorted(names - exports.symbols_in(key))))


def remaining(
    catalog: Catalog,
    evidence: Evidence,
    stored: ByLibrary,
    dropped: Iterable[tuple[Record, Row]],
) -> dict[str, Exports]:
    """Return the exports that change once the *dropped* rows are gone and *evidence* is left."""
    changed: dict[str, Exports] = {}
    for record, row in dropped:
        owner = catalog.owner(row.name)
        if not isinstance(row, Binary) or owner is None or owner.name not in stored:
            continue
        exports = changed.get(owner.name, stored[owner.name])
        has_read = _has_read(catalog, evidence, record.key, owner.name)
        if record.key in exports.read and (row.added_symbols == ALL_SYMBOLS or not has_read):
            changed[owner.name] = exports.only_where(record.key.__ne__)
        elif row.added_symbols:
            changed[owner.name] = exports.without_symbols(record.key, row.added_symbols)
    return changed


def without_retired(evidence: Evidence, stored: ByLibrary) -> dict[str, Exports]:
    """Return the exports that change once only the releases of *evidence* are left."""
    labels = set(evidence.labels())
    changed = {}
    for library, exports in stored.items():
        if any(key.label not in labels for key in exports.read):
            changed[library] = exports.only_where(lambda key: key.label in labels)
    return changed


def _has_read(catalog: Catalog, evidence: Evidence, key: RecordKey, library: str) -> bool:
    """Tell whether a record has a row of the library that came from the file itself."""
    record = evidence.get(key.label, key.platform)
    for binary in record.binaries if record else ():
        owner = catalog.owner(binary.name)
        if owner and owner.name == library and binary.was_read:
            return True
    return False
