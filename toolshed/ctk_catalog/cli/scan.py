"""`ctk-catalog scan`."""

import click

from . import options
from .command import Command
from .printing import show, show_json


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@options.windows
@options.release
@options.as_json
def scan(inputs: tuple[str, ...], windows: bool, release: str | None, as_json: bool) -> None:
    """Show the libraries that an input holds, and what was skipped and why."""
    from ..operations.sources import Sources
    from ..report import scans

    found, _ = Sources(inputs, release=release, windows=windows).read()
    if as_json:
        show_json([scans.as_json(each) for each in found])
    else:
        show(scans.lines(found))
