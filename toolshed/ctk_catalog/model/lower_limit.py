"""A catalog's lower limit: the evidence may know releases that are too old for its loader."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from . import claim, names
from .catalog import Catalog
from .evidence import Row, Sighting


def within_limit(catalog: Catalog, sightings: Iterable[Sighting]) -> Iterable[Sighting]:
    """Return the sightings that are not known to be older than the catalog's oldest release.

    An input of no known release is too old if any one of its files shows that it is.
    """
    if catalog.oldest_release is None:
        return sightings
    within: list[Sighting] = []
    undated: list[Sighting] = []
    old_names: set[str] = set()
    for label, group in groupby(sightings, attrgetter("label")):
        if label is None:
            undated += group
        elif catalog.reaches(label.numbers):
            within += group
        else:
            old_names.update(names.canonical(row.name) for _, row in group)
    if not undated:
        return within
    old_names -= {names.canonical(row.name) for _, row in within}
    old_inputs = {row.source for _, row in undated if _is_too_old(catalog, row, old_names)}
    return within + [each for each in undated if each.row.source not in old_inputs]


def _is_too_old(catalog: Catalog, row: Row, old_names: set[str]) -> bool:
    if names.canonical(row.name) in old_names:
        return True
    proofs = claim.proofs([row], row.package)
    return not all(catalog.reaches(proof.prefix.numbers) for proof in proofs)
