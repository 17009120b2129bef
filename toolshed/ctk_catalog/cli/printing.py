"""Print results to stdout, and warnings to stderr."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..text import printable

if TYPE_CHECKING:
    from ..operations.transaction import Outcome
    from ..workspace.disk import Change

_MOST_FILES_NAMED = 8


def show(lines: Iterable[str], err: bool = False) -> None:
    """Print each string as one line, whatever an input has put in it. Tabs are kept for diffs."""
    text = []
    for line in lines:
        text.append("\t".join(map(printable, line.split("\t"))) + "\n")
    click.echo("".join(text), nl=False, err=err)


def show_json(value: object) -> None:
    show(json.dumps(value, indent=2).splitlines())


def show_diff(changes: Iterable["Change"], root: Path) -> None:
    for change in changes:
        show(change.diff(root))


def warn(lines: Iterable[str]) -> None:
    show((f"Warning: {line}" for line in lines), err=True)


def conclude(outcome: "Outcome", check: bool) -> None:
    """Print the summary and what was written. With --check, exit 1 if anything would be."""
    from ..report.sections import terminal

    warn(outcome.warnings)
    show(terminal(outcome.sections))
    if not outcome.changes:
        show(["Nothing to change."])
    elif check:
        show_diff(outcome.changes, outcome.root)
        show([f"Would change {_changed_files(outcome)}."])
        raise SystemExit(1)
    else:
        show([f"Changed {_changed_files(outcome)}."])


def _changed_files(outcome: "Outcome") -> str:
    if len(outcome.changes) > _MOST_FILES_NAMED:
        return f"{len(outcome.changes)} files in {outcome.root}"
    paths = [change.path.relative_to(outcome.root).as_posix() for change in outcome.changes]
    return ", ".join(sorted(paths))
