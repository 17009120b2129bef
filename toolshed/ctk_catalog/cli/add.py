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
@click.option(
    "--kind",
    type=click.Choice(
        ["library", "header", "program", "static_lib", "bitcode"], case_sensitive=False
    ),
    default="library",
    help="Default: library, a shared one. The other kinds need --from.",
)
@click.option("--marker", metavar="FILE", help="The header to know a set by. Default: NAME.h.")
@options.release
@options.trust_release
@options.catalog
@options.check
def add(
    name: str,
    more_inputs: tuple[str, ...],
    inputs: tuple[str, ...],
    packaged_with: str | None,
    kind: str,
    marker: str | None,
    release: str | None,
    trust_release: bool,
    catalog: Path | None,
    check: bool,
) -> None:
    """Write the entry for a new library, header, program or other file."""
    if more_inputs and not inputs:
        raise click.UsageError("Add one NAME at a time, and put --from before its inputs.")
    if marker and kind != "header":
        raise click.UsageError("--marker needs --kind header. Other files are found by NAME.")
    from ..operations.add import NewEntry, add
    from ..operations.sources import Sources

    sources = Sources(inputs + more_inputs, release=release, trust_release=trust_release)
    conclude(add(catalog, NewEntry(name, kind, packaged_with, marker), sources, check), check)
