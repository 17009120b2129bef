"""`init`, `generate` and `check`: start a workspace and keep it whole."""

from pathlib import Path

import click

from .common import Command, catalog_option, check_option, conclude, show


@click.command(cls=Command)
@click.argument(
    "folder", type=click.Path(path_type=Path, file_okay=False), default=".", metavar="[DIR]"
)
def init(folder: Path) -> None:
    """Start a workspace from the catalog and evidence that ship with this tool."""
    from .. import operations

    conclude(operations.init(folder), check=False)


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
@catalog_option
@check_option
def generate(out: Path | None, package: str, catalog: Path | None, check: bool) -> None:
    """Regenerate the loader, or vendor it into another project."""
    from .. import operations

    conclude(operations.generate(catalog, out, package, check), check)


@click.command(cls=Command)
@catalog_option
def check(catalog: Path | None) -> None:
    """Check the catalog's invariants, and that generated/ is fresh."""
    from .. import operations

    faults, stale = operations.check(catalog)
    show(line for change in stale.changes for line in change.diff(stale.root))
    if stale.changes:
        faults.append("generated/ is stale. Run `ctk-catalog generate`.")
    show(faults or ["The catalog is sound."])
    raise SystemExit(1 if faults else 0)
