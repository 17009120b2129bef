"""The cells of SUPPORT.md. Releases are given as ranges, since a column for each would not fit on a page."""

from collections import defaultdict
from itertools import groupby

from .. import releases
from ..catalog.model import Catalog
from ..evidence import PLATFORMS, Evidence, Record, toolkit_releases
from ..releases import Release
from ..text import markdown_code

_NOT_SCANNED = "not scanned"
_NOT_SEEN = "not seen"

Table = list[list[str]]  # the first row is the heading


def tables(catalog: Catalog, evidence: Evidence) -> dict[str, object]:
    records = [evidence[key] for key in sorted(evidence)]
    majors = sorted({record.release[0] for record in records}, reverse=True)
    on = {
        platform: [record for record in records if record.platform == platform]
        for platform in PLATFORMS
    }
    scanned = [
        [
            releases.label(release),
            *(_coverage(evidence.get((release, platform))) for platform in PLATFORMS),
        ]
        for release in reversed(toolkit_releases(evidence))
    ]
    return {
        "platforms": {
            platform: _libraries(catalog, on[platform], majors) for platform in PLATFORMS
        },
        "scanned": [["Release", *PLATFORMS], *scanned] if scanned else [],
    }


def _libraries(catalog: Catalog, records: list[Record], majors: list[int]) -> Table:
    """One platform's table; empty if it has no record."""
    shipped: dict[tuple[str, int], dict[str, set[Release]]] = defaultdict(lambda: defaultdict(set))
    for record in reversed(records):
        for binary in record.binaries:
            if owner := catalog.owner(binary.name):
                shipped[owner.name, record.release[0]][binary.name].add(record.release)
    toolkits: dict[int, list[Release]] = defaultdict(list)
    for release in filter(releases.is_toolkit, (record.release for record in records)):
        toolkits[release[0]].append(release)
    scanned = {(record.release[0], releases.is_toolkit(record.release)) for record in records}

    def cell(library: str, in_toolkit: bool, major: int) -> str:
        names = shipped[library, major].items()
        lines = [f"{_code(name)} {_ranges(seen, toolkits[major])}".strip() for name, seen in names]
        return "<br>".join(lines) or (_NOT_SEEN if (major, in_toolkit) in scanned else _NOT_SCANNED)

    rows = [
        [
            _code(entry.name),
            *(cell(entry.name, entry.packaged_with == "ctk", major) for major in majors),
        ]
        for entry in catalog.descriptors
        if entry.packaged_with != "driver"
    ]
    return [["Library", *(f"CUDA {major}" for major in majors)], *rows] if records else []


def _ranges(seen: set[Release], scanned: list[Release]) -> str:
    """The last range is left open, so that a bump changes only the rows of libraries that it renames."""
    runs = (list(run) for present, run in groupby(scanned, seen.__contains__) if present)
    return ", ".join(
        f"since {releases.label(run[0])}"
        if run[-1] == scanned[-1]
        else " to ".join(map(releases.label, sorted({run[0], run[-1]})))
        for run in runs
    )


def _coverage(record: Record | None) -> str:
    if record is None:
        return _NOT_SCANNED
    return (
        f"scanned, without {', '.join(map(_code, record.unread))}" if record.unread else "scanned"
    )


def _code(text: str) -> str:
    return markdown_code(text).replace("|", "\\|")  # a bar ends the cell even inside a code span
