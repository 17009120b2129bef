"""`ctk-catalog which`."""

from dataclasses import asdict
from pathlib import Path

import click

from . import options
from .command import Command
from .printing import show, show_json


@click.command(cls=Command)
@click.argument("name")
@options.catalog
@options.as_json
def which(name: str, catalog: Path | None, as_json: bool) -> None:
    """Tell which library a file name or symbol is, which releases have it, and what to install.

    It works offline and anywhere. A NAME that it does not know exits 1, with the nearest.
    """
    from ..model.exports import Exports
    from ..report.which import Index
    from ..workspace import Workspace

    workspace = Workspace.for_lookup(catalog)
    exports = {each: Exports(workspace.builds(each)) for each in workspace.catalog.by_name}
    index = Index(workspace.catalog, workspace.evidence, exports)
    answers = index.answers(name)
    nearest = [] if answers else index.nearest(name)
    if as_json:
        show_json({"name": name, "matches": list(map(asdict, answers)), "nearest": nearest})
    elif answers:
        for answer in answers:
            show(answer.lines())
    else:
        hint = f" The nearest: {', '.join(nearest)}." if nearest else ""
        show([f"{name} is no library, file or symbol that the catalog knows.{hint}"])
    raise SystemExit(0 if answers else 1)
