"""`ctk-catalog init`."""

from pathlib import Path

import click

from .command import Command
from .printing import conclude


@click.command(cls=Command)
@click.argument(
    "folder", type=click.Path(path_type=Path, file_okay=False), default=".", metavar="[DIR]"
)
def init(folder: Path) -> None:
    """Start a workspace from the catalog and evidence that ship with this tool."""
    from ..operations.init import init

    conclude(init(folder), check=False)
