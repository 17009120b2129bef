"""`ctk-catalog diff`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import show, show_json


@click.command(cls=Command)
@click.argument("old")
@click.argument("new")
@options.catalog
@options.as_json
def diff(old: str, new: str, catalog: Path | None, as_json: bool) -> None:
    """Show what changed between two recorded releases, or two versions of a wheel.

    Write a wheel like nvidia-nccl-cu12==2.26.5. 12.9 stands for the newest 12.9.x.
    """
    from ..operations.diff import diff

    comparison = diff(catalog, old, new)
    if as_json:
        show_json(comparison.as_json())
    else:
        show(comparison.lines())
