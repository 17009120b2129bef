"""`update-catalog`, which is also `ctk-catalog update`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import conclude, show


@click.command(cls=Command, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("inputs", nargs=-1, metavar="INPUT...")
@options.windows
@options.release
@options.trust_release
@click.option(
    "--pypi",
    multiple=True,
    metavar="RELEASE|PROJECT",
    help="Read the wheels of a release or of `latest`; or the new versions of a project, such as "
    "nvidia-nccl-cu12, or of all that are `separate`.",
)
@click.option("--reread", is_flag=True, help="With --pypi, also fetch wheels that are on record.")
@click.option(
    "--from-evidence", is_flag=True, help="Merge what the evidence shows. It needs no input."
)
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    metavar="FILE.md",
    help="Write the pull request's body.",
)
@options.catalog
@options.check
@options.as_json
@click.version_option(package_name="ctk-catalog")
def update(
    inputs: tuple[str, ...],
    windows: bool,
    release: str | None,
    trust_release: bool,
    pypi: tuple[str, ...],
    reread: bool,
    from_evidence: bool,
    report: Path | None,
    catalog: Path | None,
    check: bool,
    as_json: bool,
) -> None:
    """Add what the inputs ship to the catalog, record the evidence, and regenerate the loader.

    An INPUT is an unpacked or installed toolkit, a .run, .exe or .7z installer, the text of
    `7z l`, a wheel, conda package, deb or redist archive, a redist mirror, an environment, or a
    folder of these. `-` reads a listing from standard input. Nothing in an INPUT is executed, and
    nothing is removed from the catalog.
    """
    if not (inputs or pypi or from_evidence):
        raise click.UsageError("Give an INPUT, --pypi RELEASE or --from-evidence.")
    if release and not inputs:
        raise click.UsageError("--release is for an INPUT; --pypi names its own.")
    from ..model.scan import Interrupted
    from ..operations.sources import Sources
    from ..operations.update import update

    sources = Sources(inputs, pypi, release, windows, trust_release, reread)
    try:
        conclude(update(catalog, sources, check, report, from_evidence), check, as_json)
    except Interrupted as interrupted:
        if interrupted.scans and not check:
            conclude(update(catalog, Sources(scans=interrupted.scans)), check, as_json)
            show(["What was read is kept. The same command reads the rest."], err=True)
        raise
