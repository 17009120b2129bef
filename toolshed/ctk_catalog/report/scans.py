"""What `ctk-catalog scan` prints."""

from collections.abc import Iterable, Iterator

from ..model.reading import Row
from ..plan.filing import Filing
from ..text import columns
from .inputs import explanation, filed_under

_LIBRARY_KEYS = ("name", "file", "folder", "layout", "arch", "needed", "source")
_ARTIFACT_KEYS = ("kind", "name", "folder", "layout", "source", "platform")


def lines(filings: Iterable[Filing]) -> Iterator[str]:
    for filing in filings:
        scan = filing.scan
        if scan.rows or scan.toolkit:
            yield f"{scan.source}: release {filed_under(filing)} ({explanation(filing)})"
        else:
            yield f"{scan.source}: no libraries"
        rows = []
        for binary in scan.binaries:
            rows.append((binary.name, binary.platform, binary.path, " ".join(binary.needed or ())))
        for file in scan.artifacts:
            rows.append((file.name, file.platform, file.path, f"({file.kind})"))
        for line in columns(rows):
            yield f"  {line}"
        for skipped in scan.skipped:
            yield f"  skipped {skipped.path}: {skipped.reason}"


def as_json(filing: Filing) -> dict[str, object]:
    scan = filing.scan
    return {
        "source": scan.source,
        "releases": [str(release) for release in filing.releases],
        "why": explanation(filing),
        "libraries": [_fields(binary, _LIBRARY_KEYS) for binary in scan.binaries],
        "artifacts": [_fields(each, _ARTIFACT_KEYS) for each in scan.artifacts],
        "skipped": [{"path": each.path, "reason": each.reason} for each in scan.skipped],
    }


def _fields(row: Row, keys: Iterable[str]) -> dict[str, object]:
    return {key: getattr(row, key) for key in keys}
