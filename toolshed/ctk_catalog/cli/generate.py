"""`ctk-catalog generate`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import conclude


@click.command(cls=Command)
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Default: generated/.",
)
@click.option(
    "--package",
    default="ctk_loader",
    metavar="NAME",
    help="Vendor it under a name like myproj._cuda.",
)
@options.catalog
@options.check
def generate(out: Path | None, package: str, catalog: Path | None, check: bool) -> None:
    """Regenerate the loader, or vendor it into another project."""
    from ..operations.generate import generate

    conclude(generate(catalog, out, package, check), check)
