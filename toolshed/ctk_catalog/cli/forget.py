"""`ctk-catalog forget`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import conclude


@click.command(cls=Command)
@click.argument("source")
@click.option("--release", metavar="RELEASE", help="Only what is recorded under this release.")
@options.catalog
@options.check
def forget(source: str, release: str | None, catalog: Path | None, check: bool) -> None:
    """Take back what one input or one folder added.

    SOURCE is its name as the report shows it, or its path. What a person or another recorded input
    also supplied stays.
    """
    from ..operations.forget import forget

    conclude(forget(catalog, source, release, check), check)
