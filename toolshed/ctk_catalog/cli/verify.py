"""`ctk-catalog verify`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import show, show_json


@click.command(
    cls=Command, short_help="Load and find what a toolkit holds through the catalog's loader."
)
@click.argument("toolkit", type=click.Path(path_type=Path))
@options.catalog
@options.as_json
def verify(toolkit: Path, catalog: Path | None, as_json: bool) -> None:
    """Prove a bump: load each library of TOOLKIT in a process of its own, and compile a kernel.

    Its headers, programs, static libraries and bitcode must be found, and where it has the
    runtime's headers, a second kernel includes them.

    TOOLKIT is an unpacked installer, an installed toolkit, a folder of wheels or a site-packages
    folder, for this machine's platform. The loader is generated from the catalog or, in a checkout
    of cuda-pathfinder, is that package as it now stands. No GPU is needed; a library that needs the
    missing driver is reported as such. Exits 1 on a failure.

    This runs the toolkit's code, which no scan does, so use it only on files that you trust.
    """
    from ..targets import target_of
    from ..workspace import Workspace

    verification = target_of(Workspace.nearest_or_shipped(catalog)).verify(toolkit)
    if as_json:
        show_json(verification.as_json())
    else:
        show(verification.lines())
    raise SystemExit(1 if verification.failures else 0)
