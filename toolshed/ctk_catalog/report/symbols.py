"""What differs between two releases behind an unchanged name: the symbols."""

from collections import defaultdict
from collections.abc import Container, Mapping

from ..model.catalog import Catalog
from ..model.evidence import Evidence, Record
from ..model.platform import Platform
from ..model.release import Release
from .sections import Count, Name, Row, Section


def changes(
    catalog: Catalog,
    evidence: Evidence,
    old: Mapping[Platform, Release],
    new: Release,
    only: Container[str] | None = None,
    most_named: int | None = None,
) -> Section:
    """Name the symbols removed and count those added, where a library was read in both releases.

    A listing shows no symbols, so it is never compared.
    """
    added: dict[str, set[str]] = defaultdict(set)
    removed: dict[str, set[str]] = defaultdict(set)
    compared: set[Release] = set()
    for platform in Platform:
        before = _digests(catalog, evidence.get(old[platform], platform))
        after = _digests(catalog, evidence.get(new, platform))
        for library in before.keys() & after.keys():
            if only is not None and library not in only:
                continue
            compared.add(old[platform])
            if before[library] != after[library]:
                had = set[str]().union(*map(evidence.symbols, before[library]))
                has = set[str]().union(*map(evidence.symbols, after[library]))
                added[library] |= has - had
                removed[library] |= had - has
    rows: list[Row] = []
    for library in catalog.by_name:
        if added[library] or removed[library]:
            counts = Count(len(added[library]), "added"), Count(len(removed[library]), "removed")
            rows.append((Name(library), *counts, sorted(removed[library])[:most_named]))
    is_cut = most_named is not None and any(len(each) > most_named for each in removed.values())
    note = (
        f"The first {most_named} of each are named; `ctk-catalog diff` names all." if is_cut else ""
    )
    title = f"Symbols since {' or '.join(map(str, sorted(compared)))}"
    return Section("symbols", title, ("Library", "Added", "Removed", "Removed symbols"), rows, note)


def _digests(catalog: Catalog, record: Record | None) -> dict[str, set[str]]:
    """Return the sets of symbols that each catalogued library has in a record."""
    found = defaultdict(set)
    for row in record.binaries if record else ():
        if row.symbols and (owner := catalog.owner(row.name)):
            found[owner.name].add(row.symbols)
    return found
