"""Drop releases from the evidence, and from the catalog what only they shipped."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from ..catalog.model import NAME_FIELDS, WHEEL_FOLDER_FIELDS, Catalog, folded
from ..evidence import Evidence, sightings
from ..releases import Release
from .facts import Fact, Key, gather
from .merge import Plan

# Dependencies stay: one that is not linked may still be opened at run time.
_FIELDS = (*NAME_FIELDS.values(), *WHEEL_FOLDER_FIELDS.values())


class Retirement(NamedTuple):
    plan: Plan
    removed: list[Fact]
    unproven: list[tuple[str, str]]  # library and value: no release shows them, so they stay


def retire(catalog: Catalog, evidence: Evidence, retired: Collection[Release]) -> Retirement:
    remaining = {key: record for key, record in evidence.items() if record.release not in retired}
    before, after = (gather(catalog, sightings(each)) for each in (evidence, remaining))
    removed, unproven, descriptors = [], [], []
    for descriptor in catalog.descriptors:
        kept: dict[str, Any] = dict.fromkeys(_FIELDS, ())
        for field in _FIELDS:
            for value in descriptor.values(field):
                key = Key(descriptor.name, field, folded(field, value))
                if key in before and key not in after:
                    removed.append(before[key])
                    continue
                kept[field] += (value,)
                if key not in before:
                    unproven.append((descriptor.name, value))
        descriptors.append(replace(descriptor, **kept))
    return Retirement(
        Plan(replace(catalog, descriptors=tuple(descriptors)), remaining), removed, unproven
    )
