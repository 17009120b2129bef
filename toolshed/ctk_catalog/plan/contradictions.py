"""Find where the claims about an input, or the evidence that was made of it, disagree."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from ..model import claim
from ..model.catalog import Catalog
from ..model.claim import Claim, Kind
from ..model.components import Components
from ..model.evidence import Evidence
from ..model.package import Package
from ..model.reading import Reading, Row
from ..model.release import Release


class Contradiction(NamedTuple):
    """An input in the evidence that cannot belong where it is recorded."""

    reading: Reading
    cause: str


def stated_release(claims: Sequence[Claim]) -> Claim | None:
    """Return the claim of one release that ranks highest, in its most exact form."""
    exact = sorted((each for each in claims if each.prefix.release), key=lambda each: each.kind)
    if not exact or exact[0].kind is Kind.HINT:
        return None
    for other in exact:
        if other.prefix.pre and not other.contradicts(exact[0]):
            return other
    return exact[0]


def first_contradiction(
    claims: Sequence[Claim], rows: Sequence[Row], package: Package | None, components: Components
) -> str:
    """Return a sentence that names two claims which cannot both hold, or else nothing."""
    firm = sorted((each for each in claims if each.kind is not Kind.HINT), key=lambda c: c.kind)
    for one, other in combinations(firm, 2):
        # A folder of libraries of two majors says nothing false until a release is claimed for it.
        if one.kind is not Kind.LIBRARY and one.contradicts(other):
            return f"{one}, but {other}"
    stated = stated_release(claims)
    release = stated.prefix.release if stated else None
    if release is None:
        return ""
    if not claim.could_be_a_release(release):
        return f"{stated}, which is a component's version and no release"
    for row in rows:
        if bound := components.lower_bound(row, package, release):
            return (
                f"{stated}, but the evidence says that {row.name} of version {bound.version} "
                f"came with {bound.first_seen}, after an older one in {bound.older_in}"
            )
    return ""


def in_evidence(catalog: Catalog, evidence: Evidence) -> Iterator[Contradiction]:
    """Judge each reading again, as far as its name and its rows allow."""
    overruled = {(each.origin.name, each.label) for each in evidence.readings if each.is_trusted}
    for reading in evidence.readings:
        (name, _, package), label, rows = reading.origin, reading.label, reading.rows
        if label is None or not rows or (name, label) in overruled:
            continue
        claims = [Claim(label.as_prefix, Kind.FLAG, "the record")]
        if isinstance(label, Release):
            rows = tuple(row for row in rows if not _is_separate(catalog, row))
            claims += claim.in_name(name, "its name")
        claims += claim.proofs(rows, package)
        if cause := first_contradiction(claims, rows, package, evidence.components):
            yield Contradiction(reading, cause)


def _is_separate(catalog: Catalog, row: Row) -> bool:
    owner = catalog.entry_of(row)
    return owner is not None and owner.is_separate
