"""The `ctk-catalog` command, with one module for each subcommand.

A subcommand parses, calls and prints. It imports its machinery when it runs, so --help is quick.
"""

import click

from . import (
    add,
    arch,
    audit,
    check,
    diff,
    export,
    forget,
    generate,
    init,
    retire,
    scan,
    update,
    verify,
    which,
)
from .command import Group

update_catalog = update.update


@click.group(
    cls=Group,
    sections={
        "Bump the catalog": [update.update, add.add, check.check, verify.verify],
        "Set up, regenerate and undo": [init.init, generate.generate, forget.forget, retire.retire],
        "Ask the evidence": [which.which, diff.diff, scan.scan, export.export],
        "Build and ship your own binaries": [arch.arch, audit.audit],
    },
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
