"""How every command starts, and how an error ends it."""

import io
import sys
from typing import Any

import click

from ..errors import Error
from .printing import show


class Command(click.Command):
    """Ends with a message and exit code 2 on bad input, and with 130 on Ctrl-C."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except KeyboardInterrupt:  # click would exit 1, which means that a check found something
            raise SystemExit(130) from None

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A redirected Windows console lacks most characters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except Error as error:
            cause, *advice = error.args
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
            advice = []
        except KeyboardInterrupt:
            show(["Interrupted."], err=True)
            raise SystemExit(130) from None
        show([f"Error: {cause}", *advice], err=True)
        raise SystemExit(2)
