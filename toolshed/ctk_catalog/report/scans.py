"""What `ctk-catalog scan` prints."""

import json
from collections.abc import Iterable, Iterator

from ..extract.scan import Scan
from ..releases import label
from ..text import columns


def lines(scans: Iterable[Scan]) -> Iterator[str]:
    for scan in scans:
        yield f"{scan.source}: release {', '.join(map(label, scan.releases)) or 'not known'}"
        rows = [
            (each.name, each.platform, each.path, " ".join(each.needed or ()))
            for each in scan.binaries
        ]
        yield from (f"  {line}" for line in columns(rows))
        yield from (f"  skipped {path}: {reason}" for path, reason in scan.skipped)


def json_lines(scans: Iterable[Scan]) -> list[str]:
    documents = [
        {
            "source": scan.source,
            "releases": list(map(label, scan.releases)),
            "libraries": [binary._asdict() for binary in scan.binaries],
            "skipped": [{"path": path, "reason": reason} for path, reason in scan.skipped],
        }
        for scan in scans
    ]
    return json.dumps(documents, indent=2).splitlines()
