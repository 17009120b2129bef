"""The `ctk-catalog` command, with one module for each subcommand.

A subcommand parses, calls and prints. It imports its machinery when it runs, so --help is quick.
"""

from collections import UserDict
from importlib import import_module
from itertools import chain

import click

from .command import Group

_SECTIONS = {
    "Bump the catalog": ["update", "add", "check", "verify"],
    "Set up, regenerate and undo": ["init", "generate", "forget", "retire"],
    "Ask the evidence": ["which", "diff", "scan", "export"],
    "Build and ship your own binaries": ["arch", "audit"],
}


class _Subcommands(UserDict[str, click.Command]):
    """Each subcommand is imported from the module of its name, when click asks for it."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in self:
            raise KeyError(name)
        command: click.Command = getattr(import_module(f".{name}", __name__), name)
        return command


def update_catalog() -> None:
    main.commands["update"]()


@click.group(
    cls=Group,
    commands=_Subcommands.fromkeys(chain(*_SECTIONS.values())),
    sections=_SECTIONS,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="ctk-catalog")
def main() -> None:
    """Keep a catalog of CUDA Toolkit library names true to what NVIDIA ships.

    `ctk-catalog update` is also installed as `update-catalog`. Debian's sgml-base has a program of
    that name too; where it comes first on PATH, use the longer form.

    Exit codes: 0 done or clean; 1 a check found something; 2 bad input or usage, with nothing
    written.
    """
