"""`add` and `retire`: the two edits that a person decides on."""

from pathlib import Path

import click

from .common import Command, catalog_option, check_option, conclude, release_option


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
@release_option
@catalog_option
@check_option
def add(
    name: str,
    more_inputs: tuple[str, ...],
    inputs: tuple[str, ...],
    packaged_with: str | None,
    release: str | None,
    catalog: Path | None,
    check: bool,
) -> None:
    """Write a descriptor for a new library, from its binaries."""
    if more_inputs and not inputs:
        raise click.UsageError("Add one NAME at a time, and put --from before its inputs.")
    from .. import operations

    sources = operations.Sources(inputs + more_inputs, release=release)
    conclude(operations.add(catalog, name, sources, packaged_with, check), check)


@click.command(cls=Command)
@click.argument("release")
@catalog_option
@check_option
def retire(release: str, catalog: Path | None, check: bool) -> None:
    """Drop a major (12), a series (12.0) or a release (12.0.1), and what only it shipped."""
    from .. import operations

    conclude(operations.retire(catalog, release, check), check)
