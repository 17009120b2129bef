"""What `ctk-catalog scan` prints."""

from collections.abc import Iterable, Iterator

from ..model.scan import Scan
from ..text import columns


def lines(scans: Iterable[Scan]) -> Iterator[str]:
    for scan in scans:
        releases = ", ".join(map(str, scan.releases)) or "not known"
        yield f"{scan.source}: release {releases}"
        rows = []
        for binary in scan.binaries:
            rows.append((binary.name, binary.platform, binary.path, " ".join(binary.needed or ())))
        for line in columns(rows):
            yield f"  {line}"
        for skipped in scan.skipped:
            yield f"  skipped {skipped.path}: {skipped.reason}"


def as_json(scan: Scan) -> dict[str, object]:
    return {
        "source": scan.source,
        "releases": [str(release) for release in scan.releases],
        "libraries": [binary._asdict() for binary in scan.binaries],
        "skipped": [skipped._asdict() for skipped in scan.skipped],
    }
