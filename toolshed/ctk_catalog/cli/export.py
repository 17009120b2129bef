"""`ctk-catalog export`."""

from pathlib import Path

import click

from . import options
from .command import Command
from .printing import conclude, warn

_TEMPLATES = Path(__file__).parents[1] / "generate/templates/export"
FORMATS = {path.stem: path for path in sorted(_TEMPLATES.glob("*.jinja"))}


@click.command(cls=Command)
@click.option(
    "--format",
    "format_name",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="Default: json.",
)
@click.option(
    "--template",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Render your own Jinja2 template over the data of --format json.",
)
@click.option("--library", multiple=True, metavar="NAME", help="Only this one. May be repeated.")
@click.option("--cuda-major", multiple=True, metavar="N", help="Only this one. May be repeated.")
@click.option(
    "--platform",
    multiple=True,
    metavar="P",
    help="Only this one, like linux-x86_64, or linux for both. May be repeated.",
)
@click.option(
    "--out", type=click.Path(path_type=Path, dir_okay=False), help="Write it to this file."
)
@options.catalog
@options.check
def export(
    format_name: str | None,
    template: Path | None,
    library: tuple[str, ...],
    cuda_major: tuple[str, ...],
    platform: tuple[str, ...],
    out: Path | None,
    catalog: Path | None,
    check: bool,
) -> None:
    """Print the catalog's names, folders and dependencies for another language or tool.

    Outside a workspace, it prints the catalog that ships with this tool.
    """
    if format_name and template:
        raise click.UsageError("Give --format or --template, not both.")
    if out == Path("-"):
        out = None
    if check and not out:
        raise click.UsageError("--check needs --out, the file to compare.")
    if out and out.suffix.lower() != ".json" and not (format_name or template):
        raise click.UsageError("Give --format or --template, to say what --out is to hold.")
    from ..generate.export.selection import Narrowing
    from ..operations.export import Template, export

    chosen = Template(template or FORMATS[format_name or "json"], is_built_in=not template)
    exported = export(catalog, chosen, Narrowing(library, cuda_major, platform))
    if out:
        conclude(exported.save(out, check), check)
    else:
        warn(exported.warnings)
        click.echo(exported.content, nl=False)  # as bytes, so that it is the same as with --out
