"""What differs between two recorded releases. Only what was looked at in both is compared."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..catalog.model import NAME_FIELDS, Catalog
from ..evidence import PLATFORMS, Binary, Evidence, Record, scanned, targets
from ..plan.facts import Fact, Key, gather
from ..releases import Release, label
from .sections import KINDS, Row, Section

_MAJOR_SUFFIX = re.compile(r"-cu[0-9]+$")


class Difference(NamedTuple):
    gained: Section
    lost: Section
    absent: Section  # whole libraries
    targets: Section
    unscanned: Section


def compare(
    catalog: Catalog, evidence: Evidence, old: Mapping[str, Release], new: Release
) -> Difference:
    """*old* gives the release to compare with on each platform."""
    pairs: list[tuple[Record, Record]] = []
    unscanned: list[Row] = []
    records = scanned(evidence)
    for platform in PLATFORMS:
        if missing := [each for each in (old[platform], new) if (each, platform) not in records]:
            unscanned.append(
                (platform, f"not scanned for {' or '.join(map(label, dict.fromkeys(missing)))}", [])
            )
        else:
            pairs.append((records[old[platform], platform], records[new, platform]))
    backwards = [(after, before) for before, after in pairs]
    for record, other in sorted(
        (*pairs, *backwards), key=lambda pair: PLATFORMS.index(pair[0].platform)
    ):
        if pins := [
            pin
            for pin in record.unread
            if any(_may_hold(pin, each) for each in other.binaries if catalog.owner(each.name))
        ]:
            unscanned.append((record.platform, f"partly scanned for {label(record.release)}", pins))
    gained, lost = _only_in_first(catalog, backwards), _only_in_first(catalog, pairs)
    shipped = {after.platform: _libraries(catalog, after) for _, after in pairs}
    absent = [fact for fact in lost if fact.library not in shipped[fact.proof.platform]]
    previous = sorted({before.release for before, _ in pairs} or old.values())
    since = " or ".join(map(label, previous))
    return Difference(
        Section(
            f"In {label(new)} and not in {since}",
            ("Library", "Kind", "Value", "File"),
            _each_fact(gained),
        ),
        Section(
            f"In {since} and not in {label(new)}",
            ("Library", "Names, folders and dependencies"),
            _grouped(
                (fact.library, fact.value)
                for fact in lost
                if fact.library in shipped[fact.proof.platform]
            ),
        ),
        Section(
            f"Libraries in {since} that were not seen in {label(new)}",
            ("Platform", "Libraries"),
            _grouped((fact.proof.platform, fact.library) for fact in absent),
            "Either NVIDIA dropped them, or the inputs were only a part of the release.",
        ),
        Section(
            f"GPU targets since {label(previous[-1])}",
            ("Change", "Targets"),
            list(_targets(evidence, previous[-1], new)),
        ),
        Section(
            f"Not compared with {since}",
            ("Platform", "Why", "Wheels that could not be had"),
            unscanned,
        ),
    )


def _only_in_first(catalog: Catalog, pairs: Sequence[tuple[Record, Record]]) -> list[Fact]:
    """One fact for each platform that shows it."""
    others = {other.platform: _facts(catalog, other) for _, other in pairs}
    found = []
    for record, other in pairs:
        shipped = _libraries(catalog, other)
        for key, fact in _facts(catalog, record).items():
            counterparts = shipped.get(fact.library, [])
            if not counterparts:
                differs = not any(_may_hold(pin, fact.proof) for pin in other.unread)
            elif (
                fact.field == "dependencies"
            ):  # they are one field for all platforms, and a listing shows none
                was_read = any(binary.needed is not None for binary in counterparts)
                differs = was_read and not any(key in facts for facts in others.values())
            else:  # an installer shows no wheel folders
                is_shown = fact.field in NAME_FIELDS.values() or any(
                    each.layout == "wheel" for each in counterparts
                )
                differs = is_shown and key not in others[other.platform]
            if differs:
                found.append(fact)
    return sorted(found, key=lambda fact: (fact.library, list(KINDS).index(fact.field), fact.value))


def _facts(catalog: Catalog, record: Record) -> dict[Key, Fact]:
    return gather(catalog, ((record.release, binary) for binary in record.binaries))


def _libraries(catalog: Catalog, record: Record) -> dict[str, list[Binary]]:
    libraries = defaultdict(list)
    for binary in record.binaries:
        if owner := catalog.owner(binary.name):
            libraries[owner.name].append(binary)
    return dict(libraries)


def _may_hold(pin: str, binary: Binary) -> bool:
    projects = (pin.partition("==")[0], binary.project or "")
    return not binary.project or len({_MAJOR_SUFFIX.sub("", project) for project in projects}) == 1


def _each_fact(facts: Iterable[Fact]) -> list[Row]:
    rows: dict[tuple[str, ...], Row] = {}
    for fact in facts:
        rows.setdefault(
            fact[:3], ([fact.library], KINDS[fact.field], [fact.value], [fact.proof.path])
        )
    return list(rows.values())


def _grouped(pairs: Iterable[tuple[str, str]]) -> list[Row]:
    groups = defaultdict(list)
    for key, value in dict.fromkeys(pairs):
        groups[key].append(value)
    return [([key], values) for key, values in groups.items()]


def _targets(evidence: Evidence, old: Release, new: Release) -> Iterator[Row]:
    before, after = targets(evidence, old), targets(evidence, new)
    if missing := [label(release) for release, found in ((old, before), (new, after)) if not found]:
        yield "not recorded; to ask nvrtc, run", [f"ctk-catalog arch record {' '.join(missing)}"]
        return
    for change, one, other in (("gained", after, before), ("lost", before, after)):
        if only := [target for target in one if target not in other]:
            yield change, only
