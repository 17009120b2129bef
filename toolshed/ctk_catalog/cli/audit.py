"""`ctk-catalog audit`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import show, show_json


@click.command(cls=Command)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "--release",
    metavar="RELEASE",
    help="A CUDA release that must have every imported symbol, like 12.8, 13.1.1 or latest.",
)
@click.option(
    "--gpu",
    "gpus",
    multiple=True,
    help="A compute capability that must have code, like 8.6. Repeatable.",
)
@options.catalog
@options.as_json
def audit(
    inputs: tuple[str, ...],
    release: str | None,
    gpus: tuple[str, ...],
    catalog: Path | None,
    as_json: bool,
) -> None:
    """Show which CUDA releases and GPUs a built wheel, binary or folder runs on.

    Nothing is executed. Exits 1 if a --gpu has nothing to run, --release lacks an imported symbol,
    a binary links two CUDA majors, or a wheel's requirements allow a toolkit wheel too old for it.
    """
    from ..audit import report
    from ..workspace import Workspace

    result = report.audit(inputs, release, gpus, Workspace.for_lookup(catalog))
    if as_json:
        show(result.notes, err=True)
        show_json(result.as_json())
    else:
        show(result.lines())
    raise SystemExit(1 if result.problems else 0)
