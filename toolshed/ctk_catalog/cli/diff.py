"""`ctk-catalog diff`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import show


@click.command(cls=Command)
@click.argument("old")
@click.argument("new")
@options.catalog
def diff(old: str, new: str, catalog: Path | None) -> None:
    """Show what changed between two recorded releases. 12.9 stands for the newest 12.9.x."""
    from ..operations.diff import diff
    from ..report.sections import terminal

    lines = list(terminal(diff(catalog, old, new)))
    show(lines[:-1] or ["No differences."])
