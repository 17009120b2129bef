"""`ctk-catalog scan`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import show, show_json, warn


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@options.windows
@options.release
@options.trust_release
@options.catalog
@options.as_json
def scan(
    inputs: tuple[str, ...],
    windows: bool,
    release: str | None,
    trust_release: bool,
    catalog: Path | None,
    as_json: bool,
) -> None:
    """Show the libraries that an input holds, its release, and what was skipped and why."""
    from ..operations.scan import scan
    from ..operations.sources import Sources
    from ..report import scans

    found, warnings = scan(catalog, Sources(inputs, (), release, windows, trust_release))
    warn(warnings)
    if as_json:
        show_json([scans.as_json(each) for each in found])
    else:
        show(scans.lines(found))
