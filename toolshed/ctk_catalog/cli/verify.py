"""ctk-catalog verify"""

from pathlib import Path

import click

from .common import Command, catalog_option, show


@click.command(
    cls=Command, short_help="Load every library of a toolkit through the generated loader."
)
@click.argument("toolkit", type=click.Path(path_type=Path))
@catalog_option
def verify(toolkit: Path, catalog: Path | None) -> None:
    """Prove a bump: load each library of TOOLKIT in a process of its own, and compile a kernel with nvrtc.

    TOOLKIT is an unpacked installer, an installed toolkit, a folder of wheels or a site-packages folder, for this
    machine's platform. The loader is generated from the catalog and confined to it. No GPU is needed; a library that
    needs the missing driver is reported as such. Exits 1 on a failure.

    This runs the toolkit's code, which no scan does, so use it only on files that you trust.
    """
    from .. import verify as verifying
    from ..workspace import Workspace

    workspace = Workspace.for_lookup(catalog)
    outcomes = verifying.verify(toolkit, workspace.catalog, workspace.evidence)
    show(verifying.report(outcomes, workspace.catalog))
    if any(outcome.result == "FAILED" for outcome in outcomes):
        raise SystemExit(1)
