"""`ctk-catalog which`."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from ..errors import Error
from ..text import decode
from . import options
from .command import Command
from .printing import show, show_json

_MOST_BYTES = 4 * 2**20


@click.command(cls=Command)
@click.argument("words", nargs=-1, metavar="[TEXT]...")
@options.catalog
@options.as_json
def which(words: tuple[str, ...], catalog: Path | None, as_json: bool) -> None:
    """Tell which releases and wheels have a library, file or symbol.

    TEXT is a name, a wheel's project or any pasted error. Without it, or with `-`, standard input
    is read. It works offline and anywhere, and exits 1 if it knows no name in the text.
    """
    text = _piped_text(is_asked_for=bool(words)) if words in ((), ("-",)) else " ".join(words)
    if not text.strip():
        raise click.UsageError("Give a name or a pasted error, as TEXT or on standard input.")
    from ..report.lookup import Lookup
    from ..workspace import Workspace

    found = Lookup(Workspace.for_lookup(catalog)).find(text)
    if as_json:
        matches = list(map(asdict, found.answers))
        unknown = list(found.unknown)
        show_json({"name": text, "matches": matches, "unknown": unknown, "nearest": found.nearest})
    else:
        show(found.lines())
    raise SystemExit(0 if found.answers else 1)


def _piped_text(is_asked_for: bool) -> str:
    if sys.stdin is None or (sys.stdin.isatty() and not is_asked_for):
        return ""
    data = sys.stdin.buffer.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        limit = f"{_MOST_BYTES >> 20} MB"
        raise Error(f"Standard input is longer than {limit}.", "Pass its end: `tail -n 1000`.")
    return decode(data)
