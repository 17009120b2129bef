"""`update-catalog`, which is also `ctk-catalog update`."""

from pathlib import Path

import click

from .common import Command, catalog_option, check_option, conclude, release_option, windows_option


@click.command(cls=Command, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@windows_option
@release_option
@click.option(
    "--pypi",
    multiple=True,
    metavar="RELEASE",
    help="Read the wheels of this release, or of `latest`.",
)
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    metavar="FILE.md",
    help="Write the pull request's body.",
)
@catalog_option
@check_option
def update(
    inputs: tuple[str, ...],
    windows: bool,
    release: str | None,
    pypi: tuple[str, ...],
    report: Path | None,
    catalog: Path | None,
    check: bool,
) -> None:
    """Add what the inputs ship to the catalog, record the evidence, and regenerate the loader.

    An INPUT is an unpacked or installed toolkit, a .run, .exe or .7z installer, the text of `7z l`, a wheel, a
    redist archive, a folder of downloads, or site-packages. Nothing in it is executed, and nothing is removed from
    the catalog.
    """
    if not (inputs or pypi):
        raise click.UsageError("Give an INPUT, or --pypi RELEASE.")
    if release and not inputs:
        raise click.UsageError("--release is for an INPUT; --pypi names its own.")
    from .. import operations

    conclude(
        operations.update(
            catalog, operations.Sources(inputs, pypi, release, windows), check, report
        ),
        check,
    )
