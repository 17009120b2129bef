"""Add to a catalog whatever the evidence and the scans show and it lacks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from ..catalog.model import Catalog, Descriptor, folded
from ..evidence import Evidence, sightings
from .facts import Fact, Key, Sighting, gather
from .order import Order


@dataclass(frozen=True)
class Plan:
    catalog: Catalog
    evidence: Evidence
    added: Sequence[Fact] = ()
    unplaced: Sequence[Fact] = ()  # their field is not a literal tuple


def merge(
    catalog: Catalog,
    evidence: Evidence,
    undated: Sequence[Sighting] = (),
    hints: Evidence | None = None,
) -> Plan:
    """*hints* add nothing, but tell the age of names where the catalog has no evidence of its own."""
    facts = gather(catalog, chain(sightings(evidence), undated))
    added, unplaced = [], []
    for fact in lacking(catalog, facts):
        expression = catalog.by_name[fact.library].opaque.get(fact.field)
        if expression is None:
            added.append(fact)
        elif repr(fact.value) not in expression:
            unplaced.append(fact)
    history = facts
    if added and hints:
        dated = sorted(
            chain(sightings(hints), sightings(evidence)), key=lambda sighting: sighting[0]
        )
        history = gather(catalog, chain(dated, undated))
    return Plan(_extended(catalog, added, Order(catalog, history)), evidence, added, unplaced)


def lacking(catalog: Catalog, facts: Mapping[Key, Fact]) -> list[Fact]:
    """The facts that their descriptor does not have, in the catalog's order."""
    present = {
        Key(library, field, folded(field, value))
        for library, field in {key[:2] for key in facts}
        for value in _declared(catalog.by_name[library], field)
    }
    position = {name: index for index, name in enumerate(catalog.by_name)}
    return [
        facts[key]
        for key in sorted(facts.keys() - present, key=lambda key: (position[key.library], key))
    ]


def _declared(descriptor: Descriptor, field: str) -> tuple[str, ...]:
    return descriptor.values(field) + (
        descriptor.optional_dependencies if field == "dependencies" else ()
    )


def _extended(catalog: Catalog, added: Iterable[Fact], order: Order) -> Catalog:
    new: dict[tuple[str, str], list[str]] = defaultdict(list)
    for fact in added:
        new[fact.library, fact.field].append(fact.value)
    changed: dict[str, dict[str, Any]] = defaultdict(dict)
    for (library, field), values in new.items():
        old = catalog.by_name[library].values(field)
        changed[library][field] = (
            (*old, *values)
            if field == "dependencies"
            else order.merged(library, field, old, values)
        )
    return replace(
        catalog,
        descriptors=tuple(replace(each, **changed[each.name]) for each in catalog.descriptors),
    )
