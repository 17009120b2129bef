"""`ctk-catalog add`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import conclude


@click.command(cls=Command)
@click.argument("name")
@click.argument("more_inputs", nargs=-1, metavar="[--from INPUT...]")
@click.option(
    "--from", "inputs", multiple=True, metavar="INPUT...", help="Its files. Default: the evidence."
)
@click.option(
    "--packaged-with",
    type=click.Choice(["ctk", "other"], case_sensitive=False),
    help="Default: ctk if it came with a toolkit release, else other.",
)
@options.release
@options.trust_release
@options.catalog
@options.check
def add(
    name: str,
    more_inputs: tuple[str, ...],
    inputs: tuple[str, ...],
    packaged_with: str | None,
    release: str | None,
    trust_release: bool,
    catalog: Path | None,
    check: bool,
) -> None:
    """Write a descriptor for a new library, from its binaries."""
    if more_inputs and not inputs:
        raise click.UsageError("Add one NAME at a time, and put --from before its inputs.")
    from ..operations.add import add
    from ..operations.sources import Sources

    sources = Sources(inputs + more_inputs, release=release, trust_release=trust_release)
    conclude(add(catalog, name, sources, packaged_with, check), check)
