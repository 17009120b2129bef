"""What the commands share: options, printing, and how an error ends the run."""

import atexit
import gc
import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import Error
from ..text import printable

if TYPE_CHECKING:
    from ..operations import Outcome

_MOST_FILES_NAMED = 8

catalog_option = click.option(
    "--catalog",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The catalog. Default: catalog/descriptor_catalog.py, or a cuda-python checkout's, here or above.",
)
check_option = click.option(
    "--check", is_flag=True, help="Write nothing; print the diff and exit 1 if there is one."
)
release_option = click.option(
    "--release", metavar="RELEASE", help="The inputs' release, where they do not tell it."
)
windows_option = click.option(
    "--windows", is_flag=True, help="The inputs are for Windows; refuse a Linux one."
)


class Command(click.Command):
    """Ends with a message and exit code 2 on bad input, and with 130 on Ctrl-C."""

    def invoke(self, ctx: click.Context) -> Any:
        # Imports and syntax trees live to the end. Searching them for cycles, then and at exit, is a fifth of a run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(
                errors="backslashreplace"
            )  # a redirected Windows console lacks most characters
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except Error as error:
            message = [f"Error: {error.args[0]}", *error.args[1:]]
        except OSError as error:
            message = [
                f"Error: {error.filename}: {error.strerror}."
                if error.filename
                else f"Error: {error}."
            ]
        except KeyboardInterrupt:
            show(["Interrupted."], err=True)
            raise SystemExit(130) from None
        show(message, err=True)
        raise SystemExit(2)


def show(lines: Iterable[str], err: bool = False) -> None:
    """Print each string as one line, whatever an input has put in it."""
    click.echo(
        "".join("\t".join(map(printable, line.split("\t"))) + "\n" for line in lines),
        nl=False,
        err=err,
    )


def warn(lines: Iterable[str]) -> None:
    show((f"Warning: {line}" for line in lines), err=True)


def conclude(outcome: "Outcome", check: bool) -> None:
    """Print the summary and what was written; with --check, what would be."""
    from ..report.sections import terminal

    warn(outcome.warnings)
    show(terminal(outcome.sections))
    files = sorted(change.path.relative_to(outcome.root).as_posix() for change in outcome.changes)
    named = (
        ", ".join(files)
        if len(files) <= _MOST_FILES_NAMED
        else f"{len(files)} files in {outcome.root}"
    )
    if not files:
        show(["Nothing to change."])
    elif check:
        show(line for change in outcome.changes for line in change.diff(outcome.root))
        show([f"Would change {named}."])
        raise SystemExit(1)
    else:
        show([f"Changed {named}."])
