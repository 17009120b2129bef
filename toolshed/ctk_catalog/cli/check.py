"""`ctk-catalog check`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import show, show_diff, show_json, warn


@click.command(cls=Command)
@options.catalog
@options.as_json
def check(catalog: Path | None, as_json: bool) -> None:
    """Check the catalog's invariants, that the evidence holds, and that generated/ is fresh."""
    from ..operations.check import check

    findings = check(catalog)
    warn(findings.warnings)
    if as_json:
        show_json(findings.as_json())
    else:
        show_diff(findings.stale, findings.root)
        show(findings.faults or ["The catalog is sound."])
    raise SystemExit(1 if findings.faults else 0)
