"""Drop releases from the evidence, and from the catalog what only they shipped."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from ..model.catalog import NAME_FIELDS, WHEEL_FOLDER_FIELDS, Catalog
from ..model.evidence import Evidence
from ..model.facts import Fact, Key, gather
from ..model.release import Label
from .merge import Plan

# Dependencies stay: one that is not linked may still be opened at run time.
_FIELDS = (*NAME_FIELDS.values(), *WHEEL_FOLDER_FIELDS.values())


class Kept(NamedTuple):
    library: str
    value: str


class Retirement(NamedTuple):
    plan: Plan
    removed: list[Fact]
    unproven: list[Kept]  # no release shows them, so they stay


def retire(catalog: Catalog, evidence: Evidence, retired: Collection[Label]) -> Retirement:
    remaining = Evidence(record for record in evidence if record.label not in retired)
    shown_before = gather(catalog, evidence.sightings())
    shown_after = gather(catalog, remaining.sightings())
    removed, unproven, descriptors = [], [], []
    for descriptor in catalog.descriptors:
        kept: dict[str, Any] = dict.fromkeys(_FIELDS, ())
        for field in _FIELDS:
            for value in descriptor.values(field):
                key = Key.of(descriptor.name, field, value)
                if key in shown_before and key not in shown_after:
                    removed.append(shown_before[key])
                    continue
                kept[field] += (value,)
                if key not in shown_before:
                    unproven.append(Kept(descriptor.name, value))
        descriptors.append(replace(descriptor, **kept))
    plan = Plan(replace(catalog, descriptors=tuple(descriptors)), remaining)
    return Retirement(plan, removed, unproven)
