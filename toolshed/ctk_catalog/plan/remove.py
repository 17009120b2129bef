"""Take evidence away, and with it what the catalog has only because of that evidence."""

from collections.abc import Collection, Container, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from ..errors import Error
from ..model.artifact import FILE_FIELDS
from ..model.catalog import Catalog
from ..model.evidence import Evidence, Record, Row
from ..model.facts import Fact, Key, gather
from ..model.release import UNDATED, Label, Release
from . import authorship
from .merge import Plan


class Removal(NamedTuple):
    plan: Plan
    removed: list[Fact]
    authored: list[Fact]  # no evidence is left for them, but a person wrote them, so they stay


def retire(catalog: Catalog, evidence: Evidence, retired: Collection[Label]) -> Removal:
    """Drop whole releases."""
    remaining = Evidence(record for record in evidence if record.label not in retired)
    dated = Evidence(record for record in evidence if record.label != UNDATED)
    before = gather(catalog, dated.sightings())
    after = gather(catalog, (each for each in dated.sightings() if each.label not in retired))
    lost = []
    for key, fact in before.items():
        # A dependency that is no longer linked may still be opened at run time, so it stays,
        # unless no final release ever had it.
        if key not in after and (fact.field != "dependencies" or _is_of_a_pre_release(fact)):
            lost.append(fact)
    return _removal(catalog, remaining, lost, authorship.noted(evidence))


def forget(catalog: Catalog, evidence: Evidence, rows: Sequence[tuple[Record, Row]]) -> Removal:
    """Drop single rows, so that the workspace is as it was before they came."""
    authored = authorship.noted(evidence)
    records = []
    for record in evidence:
        dropped = {row for holder, row in rows if holder is record}
        if dropped:
            record = record.with_rows(row for row in record.all_rows if row not in dropped)
            record = replace(record, authored=authorship.notes(catalog, record, authored))
        if dropped and not record.rows:
            record = replace(record, unread=())
        if record.rows or record.targets or not dropped:
            records.append(record)
    remaining = Evidence(records)
    before = gather(catalog, evidence.sightings())
    after = gather(catalog, remaining.sightings())
    lost = [fact for key, fact in before.items() if key not in after]
    removal = _removal(catalog, remaining, lost, authored)
    restored = _without_emptied_fields(removal, authored)
    return removal._replace(plan=Plan(restored, remaining, is_removal=True, is_undo=True))


def rows_of(evidence: Evidence, source: str, labels: Collection[Label]) -> list[tuple[Record, Row]]:
    """Return every row that an input of that name gave under one of *labels*."""
    rows = []
    sources: set[str] = set()
    for record in evidence:
        if record.label in labels:
            sources.update(row.source for row in record.all_rows)
            rows += [(record, row) for row in record.all_rows if row.source == source]
    if not rows:
        nearest = get_close_matches(source, sources, 1)
        fix = "An input that showed nothing new was never recorded."
        if nearest:
            fix = f"The nearest is {nearest[0]}. {fix}"
        raise Error(f"No input called {source} is recorded there.", fix)
    return rows


def _removal(
    catalog: Catalog, remaining: Evidence, lost: Sequence[Fact], authored: set[Key]
) -> Removal:
    lost_by_key = {fact.key: fact for fact in lost}
    authored = authored | _last_markers(catalog, lost_by_key)
    removed, kept = [], []
    changed = {}
    for entry in catalog.entries:
        fields: dict[str, tuple[str, ...]] = dict.fromkeys(entry.MERGED_FIELDS, ())
        for field in entry.MERGED_FIELDS:
            for value in entry.values(field):
                fact = lost_by_key.get(Key.of(entry.key, field, value))
                if fact and fact.key not in authored:
                    removed.append(fact)
                    continue
                fields[field] += (value,)
                if fact:
                    kept.append(fact)
        changed[entry.key] = fields
    plan = Plan(catalog.changed(changed), remaining, is_removal=True)
    return Removal(plan, removed, kept)


def _last_markers(catalog: Catalog, lost: Container[Key]) -> set[Key]:
    """A set of headers is known only by its markers, which a person chose. It must keep some."""
    keys: set[Key] = set()
    for artifact in catalog.artifacts:
        markers = set()
        for field in FILE_FIELDS.values():
            markers |= {Key.of(artifact.key, field, file) for file in artifact.values(field)}
        if artifact.kind == "header" and all(marker in lost for marker in markers):
            keys |= markers
    return keys


def _without_emptied_fields(removal: Removal, authored: set[Key]) -> Catalog:
    """Mark for deletion each keyword that the tool had added, and that now holds nothing."""
    catalog = removal.plan.catalog
    written = {entry.key: entry.written for entry in catalog.entries}
    for fact in removal.removed:
        is_empty = not catalog.by_key[fact.library].values(fact.field)
        if is_empty and Key(fact.library, fact.field, "") not in authored:
            written[fact.library] -= {fact.field}
    return catalog.changed({key: {"written": keywords} for key, keywords in written.items()})


def _is_of_a_pre_release(fact: Fact) -> bool:
    return all(isinstance(each, Release) and each.pre for each in (fact.first, fact.last))
