"""`ctk-catalog check`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import show, show_diff


@click.command(cls=Command)
@options.catalog
def check(catalog: Path | None) -> None:
    """Check the catalog's invariants, and that generated/ is fresh."""
    from ..operations.check import check

    findings = check(catalog)
    show_diff(findings.stale, findings.root)
    show(findings.faults or ["The catalog is sound."])
    raise SystemExit(1 if findings.faults else 0)
