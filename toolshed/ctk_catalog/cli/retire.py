"""`ctk-catalog retire`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import conclude


@click.command(cls=Command)
@click.argument("release")
@options.catalog
@options.check
def retire(release: str, catalog: Path | None, check: bool) -> None:
    """Drop a major (12), a series (12.0) or a release (12.0.1), and what only it shipped.

    `cu12` drops only the separately packaged libraries that are built for CUDA 12.
    """
    from ..operations.retire import retire

    conclude(retire(catalog, release, check), check)
